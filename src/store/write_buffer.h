/* An ordered set of puts and erasures in memory. A zeroed one is empty. Any number of threads may
 * read it while none writes. */
#pragma once

#include "stator/base/arena.h"

#define SPARE_CLASS_BYTES 64
#define SPARE_CLASSES 256

struct buffered {
    struct bytes key;
    struct bytes value;
    uint32_t capacity;
    bool erased;
};

struct write_buffer {
    struct buffer_node *root;
    size_t height;      /* Of branches above the leaves. */
    struct arena nodes; /* Apart from the entries, so that a search touches few pages. */
    struct arena entries;
    /* Lists of the room that erased values have left, by size. A feed erases all that it writes. */
    struct spare_room *spare[SPARE_CLASSES];
};

/* It lasts until the next write. */
struct buffer_cursor {
    const struct buffered *entry; /* NULL past either end. */
    const struct buffer_node *leaf;
    size_t index;
};

void write_buffer_set(struct write_buffer *buffer, struct bytes key, struct bytes value,
                      bool erased);
const struct buffered *write_buffer_find(const struct write_buffer *buffer, struct bytes key);
/* The first entry at or after `key`; when descending, the last before it. */
struct buffer_cursor write_buffer_seek(const struct write_buffer *buffer, struct bytes key,
                                       bool descending);
void write_buffer_step(struct buffer_cursor *cursor, bool descending);
size_t write_buffer_bytes(const struct write_buffer *buffer);
void write_buffer_free(struct write_buffer *buffer);
