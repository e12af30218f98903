/* Scenarios that hold admission control to its rates. */
#pragma once

#include "scenario.h"

extern const struct named_scenario capacity_scenarios[];
