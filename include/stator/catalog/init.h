/* Creating a cluster: gives the metadata daemons a cluster id and an empty catalog. Running it
 * again finishes an interrupted attempt, and otherwise changes nothing. */
#pragma once

#include "stator/rpc/rpc.h"

struct initializer;

struct init_result {
    int rc; /* ERR_EXISTS if the daemons belong to different clusters. */
    uint64_t cluster;
    bool created;
    const char *problem; /* With an error. */
};

/* Retries until `timeout_ms`, then or earlier calls `done` once. NULL unless `addresses` lists
 * three daemons. */
struct initializer *initializer_start(struct io *io, const char *addresses, uint64_t timeout_ms,
                                      void (*done)(void *context, const struct init_result *result),
                                      void *context);
/* Not from within `done`. */
void initializer_free(struct initializer *initializer);
