#pragma once

#include "capacity.h"
#include "table_damage.h"

/* Backups and restores under every fault. Returns how many operations were checked. */
size_t archive_run(struct world *world, struct damage_coverage *coverage);
/* NULL if there is none of that name. */
scenario_fn *archive_scenario(const char *name);
