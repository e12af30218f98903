/* Opening the store, and reading through its buffers and LMDB. */
#include <errno.h>
#include <sys/stat.h>

#include "internal.h"
#include "stator/base/error.h"
#include "stator/base/invariant.h"
#include "stator/base/memory.h"
#include "stator/io/disk.h"

static int open_snapshot(struct store *store)
{
    int code = mdb_txn_begin(store->env, NULL, MDB_RDONLY, &store->snapshot);
    if (code == 0)
        code = mdb_dbi_open(store->snapshot, NULL, 0, &store->dbi);
    if (code == 0)
        code = mdb_cursor_open(store->snapshot, store->dbi, &store->cursor);
    return tree_error(code);
}

/* LMDB would make a missing or empty file anew. */
static int check_not_empty(struct io_disk *disk, const char *path)
{
    int file;
    int rc = disk->open(disk, path, false, &file);
    if (rc < 0)
        return rc == ERR_NOT_FOUND ? ERR_CORRUPT : rc;
    uint64_t size = 0;
    rc = disk->size(disk, file, &size);
    disk->close(disk, file);
    return rc == 0 && size == 0 ? ERR_CORRUPT : rc;
}

int store_file_of(MDB_env *env)
{
    int file = -1;
    mdb_env_get_fd(env, &file);
    return file;
}

uint64_t store_committed_bytes(MDB_env *env)
{
    MDB_envinfo info = {0};
    MDB_stat tree = {0};
    mdb_env_info(env, &info);
    mdb_env_stat(env, &tree);
    return (info.me_last_pgno + 1) * tree.ms_psize;
}

void store_measure(struct store *store)
{
    MDB_stat tree = {0};
    mdb_env_stat(store->env, &tree);
    uint64_t used_pages = tree.ms_branch_pages + tree.ms_leaf_pages + tree.ms_overflow_pages;
    uint64_t committed = store_committed_bytes(store->env);
    store->reusable_bytes = committed - used_pages * tree.ms_psize;
    store->headroom_bytes = store->bytes_max - MIN(store->bytes_max, committed);
}

/* Reading a page past the file's end would end the process with SIGBUS. */
static int check_not_cut_short(MDB_env *env)
{
    struct stat file;
    if (fstat(store_file_of(env), &file) != 0)
        return error_from_errno(errno);
    return (uint64_t)file.st_size < store_committed_bytes(env) ? ERR_CORRUPT : 0;
}

static int open_environment(struct store *store, const char *path, bool create)
{
    int rc = create ? 0 : check_not_empty(io_disk(store->io), path);
    if (rc < 0)
        return rc;
    int code = mdb_env_create(&store->env);
    if (code == 0)
        code = mdb_env_set_mapsize(store->env, store->bytes_max);
    /* Keys are hashes, so reading ahead would only crowd the page cache. */
    if (code == 0)
        code = mdb_env_open(store->env, path, MDB_NOSUBDIR | MDB_NOTLS | MDB_NORDAHEAD, 0600);
    if (code == 0 && create)
        code = mdb_env_sync(store->env, true);
    return code == 0 ? check_not_cut_short(store->env) : tree_error(code);
}

int store_open(struct io *io, const char *path, uint64_t bytes_max, bool create, struct store **out)
{
    struct store *store = NEW(struct store);
    store->io = io;
    store->bytes_max = bytes_max;
    int rc = open_environment(store, path, create);
    if (rc == 0)
        rc = open_snapshot(store);
    if (rc < 0) {
        store_free(store);
        return rc;
    }
    store_measure(store);
    *out = store;
    return 0;
}

void store_free(struct store *store)
{
    if (store == NULL)
        return;
    io_worker_free(store->io, store->worker);
    mdb_cursor_close(store->cursor);
    mdb_txn_abort(store->snapshot);
    mdb_env_close(store->env);
    write_buffer_free(&store->active);
    write_buffer_free(&store->frozen);
    buffer_free(&store->last_damage);
    free(store);
}

static int note_damage(struct store *store, struct bytes key, int rc)
{
    if (rc == ERR_CORRUPT)
        buffer_assign(&store->last_damage, key);
    return rc;
}

struct bytes store_last_damage(const struct store *store)
{
    return buffer_bytes(&store->last_damage);
}

int store_get(struct store *store, struct bytes key, struct bytes *value)
{
    INVARIANT(key.len <= STORE_KEY_BYTES_MAX);
    const struct buffered *entry = write_buffer_find(&store->active, key);
    if (entry == NULL)
        entry = write_buffer_find(&store->frozen, key);
    if (entry == NULL || entry->released)
        return note_damage(store, key, tree_get(store->cursor, key, value));
    if (entry->erased)
        return ERR_NOT_FOUND;
    *value = entry->value;
    return 0;
}

void store_put(struct store *store, struct bytes key, struct bytes value)
{
    INVARIANT(key.len > 0 && key.len <= STORE_KEY_BYTES_MAX);
    write_buffer_set(&store->active, key, value, false);
}

void store_erase(struct store *store, struct bytes key)
{
    INVARIANT(key.len > 0 && key.len <= STORE_KEY_BYTES_MAX);
    write_buffer_set(&store->active, key, BYTES(""), true);
}

/* The three layers of a scan, newest first. */
struct merge {
    struct buffer_cursor buffers[2];
    struct tree_walk tree;
    bool descending;
};

/* The key that comes next in any layer. False when all have ended. */
static bool merge_next_key(const struct merge *merge, struct bytes *key)
{
    bool found = !merge->tree.ended;
    if (found)
        *key = merge->tree.key;
    for (size_t i = 0; i < COUNT_OF(merge->buffers); i++) {
        const struct buffered *entry = merge->buffers[i].entry;
        if (entry != NULL &&
            (!found || (bytes_compare(entry->key, *key) < 0) != merge->descending)) {
            *key = entry->key;
            found = true;
        }
    }
    return found;
}

/* Moves the buffers past `key`, and returns the newest entry that they had for it. */
static const struct buffered *merge_take_buffered(struct merge *merge, struct bytes key)
{
    const struct buffered *newest = NULL;
    for (size_t i = 0; i < COUNT_OF(merge->buffers); i++) {
        const struct buffered *entry = merge->buffers[i].entry;
        if (entry == NULL || !bytes_equal(entry->key, key))
            continue;
        newest = newest ? newest : entry;
        write_buffer_step(&merge->buffers[i], merge->descending);
    }
    return newest;
}

static int scan(struct store *store, struct store_range range, bool with_values,
                store_visit_fn visit, void *context)
{
    struct bytes from = range.descending ? range.end : range.start;
    INVARIANT(from.len <= STORE_KEY_BYTES_MAX + 1);
    struct merge merge;
    merge.descending = range.descending;
    merge.buffers[0] = write_buffer_seek(&store->active, from, range.descending);
    merge.buffers[1] = write_buffer_seek(&store->frozen, from, range.descending);
    /* A cursor of its own, so that the visitor may read too. */
    MDB_cursor *cursor;
    int rc = tree_error(mdb_cursor_open(store->snapshot, store->dbi, &cursor));
    if (rc < 0)
        return rc;
    rc = tree_walk_seek(&merge.tree, cursor, from, range.descending);
    struct bytes key = from;
    while (rc == 0 && merge_next_key(&merge, &key) && bytes_within(key, range.start, range.end)) {
        const struct buffered *entry = merge_take_buffered(&merge, key);
        bool is_in_tree = !merge.tree.ended && bytes_equal(merge.tree.key, key);
        struct bytes value = entry ? entry->value : BYTES("");
        if (with_values && (entry == NULL || entry->released) &&
            (rc = is_in_tree ? tree_walk_value(&merge.tree, &value) : ERR_CORRUPT) < 0)
            break;
        if ((entry == NULL || !entry->erased) && !visit(context, key, value))
            break;
        if (is_in_tree)
            rc = tree_walk_step(&merge.tree);
    }
    note_damage(store, key, rc);
    mdb_cursor_close(cursor);
    return rc;
}

int store_scan(struct store *store, struct store_range range, store_visit_fn visit, void *context)
{
    return scan(store, range, true, visit, context);
}

int store_scan_keys(struct store *store, struct store_range range, store_visit_fn visit,
                    void *context)
{
    return scan(store, range, false, visit, context);
}

/* Damage is left for the read that follows to report. */
void store_touch(struct store *store, struct store_range range, size_t keys_max, size_t bytes_max)
{
    MDB_txn *txn;
    MDB_cursor *cursor;
    if (mdb_txn_begin(store->env, NULL, MDB_RDONLY, &txn) != 0)
        return;
    if (mdb_cursor_open(txn, store->dbi, &cursor) == 0) {
        struct tree_walk walk;
        struct bytes value;
        int rc = tree_walk_seek(&walk, cursor, range.descending ? range.end : range.start,
                                range.descending);
        for (size_t keys = 1, bytes = 0;
             rc == 0 && !walk.ended && bytes_within(walk.key, range.start, range.end) &&
             tree_walk_value(&walk, &value) == 0 && keys < keys_max &&
             (bytes += value.len) < bytes_max;
             keys++)
            rc = tree_walk_step(&walk);
        mdb_cursor_close(cursor);
    }
    mdb_txn_abort(txn);
}

uint64_t store_reusable_bytes(const struct store *store)
{
    return store->reusable_bytes;
}

uint64_t store_headroom_bytes(const struct store *store)
{
    return store->headroom_bytes;
}

uint64_t store_expected_growth(const struct store *store)
{
    /* A value of just over half a page takes a whole one. */
    return 2 * (store_buffered_bytes(store) + store->frozen_bytes);
}

size_t store_buffered_bytes(const struct store *store)
{
    return write_buffer_bytes(&store->active);
}
