#pragma once

#include "world.h"

/* Starts three zones of all four daemons with settings drawn from the seed, and runs `init`.
 * Returns the clients' process. */
struct process *cluster_start(struct world *world);
/* Call it before the cluster starts. */
void cluster_require_keys(struct world *world, struct settings *settings);
/* The same with one storage node to a zone, clocks that keep true time, and the settings given. */
struct process *cluster_start_exact(struct world *world, struct settings settings);
/* The same with as many storage nodes as given, and no quotas. */
struct process *cluster_start_large(struct world *world, int storage_per_zone);
/* Several peered clusters with settings drawn from the seed: r0 in zones a to c, r1 in d to f, and
 * so on. */
struct process *cluster_start_regions(struct world *world, size_t count);
size_t cluster_region_of(const struct process *daemon);
/* Whether a region's partitions neither split nor have anywhere to move. */
bool cluster_is_static(const struct world *world, size_t region);
