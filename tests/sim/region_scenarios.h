/* Two or three regions with a global table, which are cut apart under every fault. */
#pragma once

#include "scenario.h"
#include "table_damage.h"

/* Takes a world of its own. Returns how many writes were acknowledged and checked. */
size_t regions_run(struct world *world, struct damage_coverage *coverage);
extern const struct named_scenario region_scenarios[];
