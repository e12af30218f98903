/* Long keys and checksummed values in LMDB, which has neither.
 *
 * A key is cut into pieces of TREE_PIECE_BYTES. Each piece but the last is a link to a numbered
 * sub-range, which holds the tails of all the keys that begin so. A link's LMDB key is its piece
 * and one more byte, so it sorts exactly where those keys belong. */
#pragma once

#include <lmdb.h>

#include "stator/store/store.h"

#define TREE_PIECE_BYTES 500
#define TREE_DEPTH_MAX (STORE_KEY_BYTES_MAX / TREE_PIECE_BYTES + 1)

int tree_error(int lmdb_code);

/* These take a cursor on the main database. */
int tree_get(MDB_cursor *cursor, struct bytes key, struct bytes *value);
int tree_put(MDB_cursor *cursor, struct bytes key, struct bytes value);
int tree_erase(MDB_cursor *cursor, struct bytes key);

struct tree_walk {
    MDB_cursor *cursor;
    bool descending;
    bool ended;
    size_t depth;
    uint64_t ranges[TREE_DEPTH_MAX];
    struct bytes key;
    struct bytes stored; /* The value and its checksum; see tree_walk_value. */
    uint8_t key_bytes[TREE_DEPTH_MAX * TREE_PIECE_BYTES];
};

/* Goes to the first key at or after `key`; when descending, to the last before it. */
int tree_walk_seek(struct tree_walk *walk, MDB_cursor *cursor, struct bytes key, bool descending);
int tree_walk_step(struct tree_walk *walk);
int tree_walk_value(const struct tree_walk *walk, struct bytes *value);
