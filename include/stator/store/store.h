/* Ordered keys and their values: a write buffer in memory, over one LMDB environment.
 *
 * Writes land in the buffer, and reads see both. A checkpoint moves the buffer into LMDB in
 * durable transactions; a crash loses what came after it, which the WAL then replays.
 * Values and keys that reads return last until the next write or the end of the callback. */
#pragma once

#include "stator/base/buffer.h"
#include "stator/io/io.h"

#define STORE_KEY_BYTES_MAX 4000

struct store;

/* Opens the database file at `path`, or with `create` makes it. Blocks. `bytes_max` of address
 * space are mapped, and a checkpoint that needs more fails with ERR_NO_SPACE. */
int store_open(struct io *io, const char *path, uint64_t bytes_max, bool create,
               struct store **out);
void store_free(struct store *store);

/* 0, ERR_NOT_FOUND, or ERR_CORRUPT if the value fails its checksum or a damaged key may hide it. */
int store_get(struct store *store, struct bytes key, struct bytes *value);
void store_put(struct store *store, struct bytes key, struct bytes value);
void store_erase(struct store *store, struct bytes key);

/* Returns false to end the scan. It must not write to the store. */
typedef bool (*store_visit_fn)(void *context, struct bytes key, struct bytes value);

struct store_range {
    struct bytes start; /* Included. */
    struct bytes end;   /* Excluded. */
    bool descending;
};

/* Visits the keys of `range` in order. 0, or ERR_CORRUPT at the first damaged one. */
int store_scan(struct store *store, struct store_range range, store_visit_fn visit, void *context);

/* The same, for erasing: values are neither read nor checked, and the visitor must ignore them. */
int store_scan_keys(struct store *store, struct store_range range, store_visit_fn visit,
                    void *context);

/* Brings the first keys of `range` from the disk into memory. Blocks, and is the one call that any
 * thread may make. */
void store_touch(struct store *store, struct store_range range, size_t keys_max, size_t bytes_max);

/* The key at, or next to, which a read last failed with ERR_CORRUPT. */
struct bytes store_last_damage(const struct store *store);

/* Free space inside the file, which never shrinks, as of the last checkpoint. */
uint64_t store_reusable_bytes(const struct store *store);
/* How much the file may still grow, likewise. */
uint64_t store_headroom_bytes(const struct store *store);
/* How much of that the writes since then may take, if they reuse no page. */
uint64_t store_expected_growth(const struct store *store);
/* Memory taken by the writes since the last store_freeze. */
size_t store_buffered_bytes(const struct store *store);
/* What that was at the last store_freeze, until its checkpoint ends. */
size_t store_frozen_bytes(const struct store *store);
/* Sets the buffer aside for a checkpoint and starts a new one. One checkpoint runs at a time. */
void store_freeze(struct store *store);

typedef void store_written_fn(void *context, int rc);
/* Called on a worker. All the slices of a checkpoint take the same one. */
typedef bool store_key_test_fn(struct bytes key);

/* Writes the next frozen keys that need not go last, enough to dirty about `pages`, in a
 * transaction of their own, on a worker. Their values' memory is then freed. */
void store_write_slice(struct store *store, size_t pages, store_key_test_fn *must_go_last,
                       store_written_fn *done, void *context);
/* How much of their work slices have done, from 0 to 1. */
double store_sliced_share(const struct store *store);
bool store_is_sliced(const struct store *store);
/* Writes all that slices have not, in one transaction, on a worker. After a failure, here or in a
 * slice, those keys stay frozen, to be tried again. */
void store_checkpoint(struct store *store, store_written_fn *done, void *context);
