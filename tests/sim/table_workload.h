/* A client that creates, fills and deletes one table name over and over, through changing routers,
 * and checks that no answer comes from a table that is gone. */
#pragma once

#include "world.h"

struct table_workload;

struct table_workload *table_workload_start(struct process *process);
/* Waits for one more whole round, which must come in time, then frees the workload. */
void table_workload_finish(struct table_workload *workload);
