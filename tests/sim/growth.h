#pragma once

#include "scenario.h"

/* growth-3, growth-30 and growth-90: counts the messages of that many storage nodes, each with 500
 * replicas and the same load, and prints them by method. */
extern const struct named_scenario growth_scenarios[];
