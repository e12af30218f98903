/* A feed, as its partition's leader holds it. */
#pragma once

#include "courier.h"
#include "internal.h"
#include "notes.h"
#include "stator/catalog/internal_tables.h"

enum reader_kind {
    READER_INDEX,
    READER_STREAM,
    READER_EXPIRY,
    READER_LINK
};

struct feed_position {
    uint64_t slot;
    uint64_t offset;
    uint64_t time_ms;
};

#define ROUNDS_OUT_MAX 4

struct round {
    struct reader *reader;
    struct courier courier;
    struct feed_position through;
    size_t bytes;
    uint64_t sent_ms;
};

struct reader {
    struct map_node by_id;
    uint64_t id;
    struct feed *feed;
    enum reader_kind kind;
    const Pb__Index *index; /* In the partition's table. */
    const Pb__Link *link;   /* Likewise. */
    bool listed;
    struct feed_position delivered;
    struct round rounds[ROUNDS_OUT_MAX]; /* A ring. */
    size_t oldest, rounds_out;

    bool backfilling;
    bool all_items_read;
    uint64_t backfill_slot; /* Of the last record that may be part of its backfill. */
};

struct feed {
    struct storage *storage;
    struct partition *partition;
    uint64_t ballot;
    uint64_t table_version;
    struct map readers;
    struct feed_position head; /* The last record proposed. */
    struct feed_position trimmed;
    uint64_t trimmed_ms;
    uint64_t opened_stream;
    bool backfilled;
    struct io_timer timer;

    uint64_t paused_until_ms; /* Writes wait, so that the feed can empty. */
    uint64_t pause_ms;
    Pb__Table *deferred_definition;
    TAILQ_HEAD(, waiter) waiters;
};

/* feed.c. The mutation is in the scratch arena, and for the very next entry. */
Pb__Mutation *feed_append(struct feed *feed, Pb__FeedRecord *record);
/* Proposes `record` in an entry of its own, with one more mutation. */
void feed_propose(struct feed *feed, Pb__FeedRecord *record, Pb__Mutation *note);
void feed_wake_after(struct feed *feed, uint64_t delay_ms);
bool feed_is_paused(const struct feed *feed);

/* reader.c */
void readers_define(struct feed *feed);
void readers_free(struct feed *feed);
/* Sends the next records, if it has a round to spare. */
void reader_advance(struct reader *reader);
/* The one that all others wait for. Its courier is not out if none is. */
const struct round *reader_oldest_round(const struct reader *reader);
bool reader_is_stuck(const struct reader *reader);
/* The reader that is furthest behind, of all or of one kind; NULL if there is none. */
const struct reader *readers_slowest(const struct feed *feed, const enum reader_kind *kind);

/* translate.c: what a record means for a reader's table. */
void reader_translate(struct reader *reader, struct courier *courier, uint64_t slot,
                      const Pb__FeedRecord *record);
bool reader_is_addressed(const struct reader *reader, const Pb__FeedRecord *record);
bool reader_cares(const struct reader *reader, const Pb__Change *change);

/* backfill.c */
void backfill_advance(struct reader *reader);

/* waiters.c */
void waiters_release(struct feed *feed);
void waiters_abandon(struct feed *feed, bool answer);
