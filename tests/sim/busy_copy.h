#pragma once

#include "scenario.h"

/* A partition records outcomes faster than they can be copied. A copy must still end, and whole. */
extern const struct named_scenario busy_copy_scenarios[];
