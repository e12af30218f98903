/* What `stator-sim --scenario` runs. Each file of scenarios exports a table of these, which ends
 * with a row of zeros, and main.c lists the tables. */
#pragma once

#include "world.h"

struct named_scenario {
    const char *name;
    void (*run)(struct world *world);
};
