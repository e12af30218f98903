/* The global table as one region's stream rebuilds it. Each record must carry on from the last for
 * its item, be it of a client's write, another region's, a backfill or an expiry. */
#pragma once

#include "stream_follower.h"

#define GLOBAL_KEYS 96
/* Items that only a backfill can bring. */
#define FIXED_ITEMS 24

/* A digest of each item, or 0 if it is absent. */
struct region_items {
    uint64_t digests[GLOBAL_KEYS + FIXED_ITEMS];
};

struct region_stream {
    struct process *process;
    size_t region;
    struct stream_follower *follower; /* NULL until it is first read. */
    struct region_items items;
    size_t records, calls;
};

void region_items_note(struct region_items *items, const struct world *world,
                       const struct json *item);

/* With no faults: reads on to the stream's end. Returns what is wrong, or NULL if the stream has
 * rebuilt `table`. */
const char *region_stream_compare(struct region_stream *stream, const struct region_items *table);
void region_stream_free(struct region_stream *stream);
