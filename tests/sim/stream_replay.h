/* The fed table as a stream's records rebuild it. Each record must carry on from the one before it
 * for that item, which none can if any is lost, repeated or out of order. */
#pragma once

#include "fed_table.h"
#include "stream_follower.h"

struct stream_replay {
    const struct fed_table *table;
    struct stream_follower *follower;
    bool from_creation;
    /* It was enabled at both times, so it has every write in between. */
    uint64_t enabled_from_us, enabled_until_us;
    struct fed_item items[FED_KEYS];
    struct sequence_number sequences[FED_KEYS];
    struct buffer steps;
    size_t expiries;
};

struct stream_replay *stream_replay_start(struct fed_table *table, struct bytes arn);
/* Whether it agrees with the table about every item that it knows. */
bool stream_replay_matches(const struct stream_replay *replay, const struct fed_item *items);
/* Compares all its records with what the writers were told, then frees it. */
void stream_replay_finish(struct stream_replay *replay);
