/* Two or three regions with a global table, which are cut apart under every fault. */
#pragma once

#include "capacity.h"
#include "table_damage.h"

/* Takes a world of its own. Returns how many writes were acknowledged and checked. */
size_t regions_run(struct world *world, struct damage_coverage *coverage);
/* NULL if there is none of that name. */
scenario_fn *region_scenario(const char *name);
