/* Clients that put, delete and read a few hot keys and many cold ones. Every write asks for the old
 * item, so a write that is lost or runs twice shows in the history. */
#pragma once

#include "world.h"

struct item_workload;

/* Creates the table, and starts the clients. */
struct item_workload *item_workload_start(struct process *process);
/* Stops the clients. Then every key must take a read and the hot ones a write, in time. If the
 * replicas have `converged` there are only eventual reads, held to the standard of strong ones. */
void item_workload_finish(struct item_workload *workload, bool converged);
/* Checks each key's history. Returns the number of operations that were answered. */
size_t item_workload_check(struct item_workload *workload);
void item_workload_free(struct item_workload *workload);
