#pragma once

#include "scenario.h"

/* tenants  accounts, keys and policies: in calm, under faults, without metadata, and at a router
 *          that misses more changes than the journal keeps */
extern const struct named_scenario tenant_scenarios[];
