/* Which loads make a partition split, with split_heat_s at its true value. */
#pragma once

#include "scenario.h"

extern const struct named_scenario hot_partitions_scenarios[];
