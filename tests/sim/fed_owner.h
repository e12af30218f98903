/* The client that creates the fed table and goes on redefining it: it adds and removes indexes, and
 * turns time to live and the stream on and off. It starts a replay for each stream that it sees.
 */
#pragma once

#include "stream_replay.h"

#define FED_STREAMS_MAX 16

/* The table as it was last described. */
struct fed_definition {
    bool settled; /* It and all its indexes are ACTIVE. */
    bool has_index[FED_INDEXES];
    struct stream_replay *stream; /* If one is enabled. */
};

struct fed_owner {
    struct fed_table *table;
    struct client *client;
    bool created_with_stream;
    bool describing;
    bool closing;          /* The request turns the stream off. */
    bool closing_may_come; /* An attempt at that may still arrive. */
    bool restless;         /* It also turns the stream and time to live off. */
    bool expires;
    struct fed_definition definition;
    bool backfilling[FED_INDEXES];
    size_t backfills; /* That it saw finish before the table was stopped. */
    size_t stream_count;
    struct stream_replay *streams[FED_STREAMS_MAX];
};

void fed_owner_create(struct fed_owner *owner, struct fed_table *table);
void fed_owner_start(struct fed_owner *owner);
/* Once the table is stopped: runs the world until it is settled, with time to live on. */
void fed_owner_settle(struct fed_owner *owner);
