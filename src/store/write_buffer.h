/* An ordered set of puts and erasures in memory. A zeroed one is empty. Any number of threads may
 * read it while none writes. */
#pragma once

#include "stator/base/arena.h"

struct buffered {
    struct bytes key;
    struct bytes value;
    uint32_t capacity;
    bool owns_value; /* Or it lies in the arena. */
    bool erased;
    bool released; /* Its value is gone, and must be read from elsewhere. */
};

struct write_buffer {
    struct buffer_node *root;
    size_t height;      /* Of branches above the leaves. */
    struct arena nodes; /* Apart from the entries, so that a search touches few pages. */
    struct arena entries;
    size_t owned_bytes;
};

/* It lasts until the next write. */
struct buffer_cursor {
    struct buffered *entry; /* NULL past either end. */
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
/* Frees its value, if that is large enough to have memory of its own. */
void write_buffer_release(struct write_buffer *buffer, struct buffered *entry);
size_t write_buffer_bytes(const struct write_buffer *buffer);
void write_buffer_free(struct write_buffer *buffer);
