/* A consumer that reads one stream from its start, each shard after its parent, while the faults go
 * on. It checks shards and sequence numbers, and gives the records to its sink. */
#pragma once

#include "workload.h"

#define SEQUENCE_DIGITS_MAX 40

/* Padded with zeros, so that strcmp orders them. Empty for none. */
struct sequence_number {
    char digits[SEQUENCE_DIGITS_MAX + 1];
};

/* What it points to must outlast the follower. */
struct stream_sink {
    void (*take)(void *context, const struct json *record);
    void *context;
    const bool *stopped; /* Once set, the follower rests when it has caught up. */
    size_t *answered;    /* Counts its calls. */
};

struct sequence_number sequence_number_in(const struct json *object, const char *member);

struct stream_follower *stream_follower_start(struct process *process, size_t region,
                                              struct bytes arn, struct stream_sink sink);
bool stream_follower_reads(const struct stream_follower *follower, struct bytes arn);
/* Runs the world until a whole round of the shards finds nothing new, and leaves it resting.
 * Returns whether the stream has that status, and exactly its closed shards have ended. */
bool stream_follower_catch_up(struct stream_follower *follower, const char *status);
void stream_follower_free(struct stream_follower *follower);
