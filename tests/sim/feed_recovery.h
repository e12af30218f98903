#pragma once

#include "scenario.h"

/* Leaders change under a steady load. The feed must then go back to sending each write once. */
extern const struct named_scenario feed_recovery_scenarios[];
