#pragma once

#include "scenario.h"
#include "table_damage.h"

/* Backups and restores under every fault. Returns how many operations were checked. */
size_t archive_run(struct world *world, struct damage_coverage *coverage);
extern const struct named_scenario archive_scenarios[];
