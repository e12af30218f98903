#pragma once

#include "scenario.h"

/* Every partition gets its turn at the scrub, and a busy scrub does not keep replicas from being
 * compared. */
extern const struct named_scenario scrub_scenarios[];
