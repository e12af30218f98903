/* A client that restores the archived table, checks the copy against the model, and deletes it. */
#pragma once

#include "archived_table.h"

enum errand {
    ERRAND_ENABLE,
    ERRAND_RANDOM_SECOND,
    ERRAND_EARLIEST,
    ERRAND_PRESENT, /* Restores to the second in which restorer_do was called, or later. */
    ERRAND_BACK_UP,
    ERRAND_RESTORE_BACKUP, /* Any that this restorer has. */
    ERRAND_RESTORE_LAST_BACKUP,
    ERRAND_DELETE_BACKUP,
    ERRAND_VERIFY,
    ERRAND_COUNT
};

struct restorer *restorer_new(struct process *process, struct archived_table *table, char name);
/* Takes errands at random, one after another. Those that a fault defeats are given up. */
void restorer_start(struct restorer *restorer, const enum errand *errands, size_t count);
/* Runs the world until the errand in hand has ended. */
void restorer_stop(struct restorer *restorer);
/* Runs the world until the errand has succeeded, which it soon must. */
void restorer_do(struct restorer *restorer, enum errand errand);
/* How long before the present the window began and ended, when it last asked. */
void restorer_window(const struct restorer *restorer, uint64_t *length_ms, uint64_t *lag_ms);
/* Returns how many copies it checked. */
size_t restorer_free(struct restorer *restorer);
