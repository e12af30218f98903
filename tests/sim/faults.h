#pragma once

#include "world.h"

/* Runs the world under faults. Each seed leaves out some kinds, so that the rest meet more often.
 */
void faults_run(struct world *world, uint64_t duration_ms);
/* Ends every fault, and starts whatever is down. */
void faults_heal(struct world *world);
/* Stops a storage node, flips a bit in its WAL, and checks that it sets its folder aside. */
void faults_rot_a_wal(struct world *world);
