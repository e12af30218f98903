/* Scenarios with the fed table alone, audited after each of several rounds of faults. They reach
 * what an ordinary seed seldom does, or covers up with later changes. */
#pragma once

#include "scenario.h"

extern const struct named_scenario feed_scenarios[];
