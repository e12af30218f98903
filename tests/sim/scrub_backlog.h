#pragma once

#include "scenario.h"

/* Nodes hold more than they can scrub within the period, and every partition must get its turn. */
extern const struct named_scenario scrub_backlog_scenarios[];
