#include "stator/store/store.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stator/base/error.h"
#include "stator/base/invariant.h"
#include "stator/base/memory.h"
#include "stator/io/disk.h"
#include "tree.h"
#include "write_buffer.h"

/* Address space only: the file grows as it is filled. */
#define MAP_BYTES ((size_t)1 << 40)
/* Well above what half-empty pages and links make of a buffered byte. */
#define FILE_BYTES_PER_BUFFERED_MAX 8
#define PAGE_BYTES (4 * KIB)
/* Hashed keys are strewn over the tree. Only those that agree this far, such as the slots of a
 * group or the items of a collection, are likely to share a leaf. */
#define NEIGHBOURS_PREFIX_BYTES 16

/* How far slices have got in the frozen buffer. */
struct progress {
    struct buffer_cursor next;
    size_t passed;
    struct bytes last_key; /* That was written. */
    size_t spent_bytes;    /* Of pages dirtied, by estimate. */
    size_t total_bytes;    /* Likewise, once the first slice has counted them. */
};

struct store {
    struct io *io;
    MDB_env *env;
    MDB_dbi dbi;
    uint8_t *map; /* NULL until found. */
    /* LMDB changes only in our jobs, so the loop keeps one snapshot from each to the next. */
    MDB_txn *snapshot;
    MDB_cursor *cursor;
    struct write_buffer active;
    struct write_buffer frozen;
    size_t frozen_bytes; /* Before any slice. */
    store_key_test_fn *must_go_last;
    struct progress sliced;
    uint64_t file_bytes; /* With the hole that a checkpoint adds; 0 between them. */
    uint64_t reusable_bytes;
    struct buffer last_damage;

    struct io_worker *worker;
    struct io_job job;
    size_t slice_pages;      /* 0 if the job is the last commit. */
    struct progress reached; /* By the job. */
    int job_rc;
    store_written_fn *done;
    void *context;
};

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

static int file_of(MDB_env *env)
{
    int file = -1;
    mdb_env_get_fd(env, &file);
    return file;
}

/* Where the last page ends, as of the last commit. */
static uint64_t committed_bytes(MDB_env *env)
{
    MDB_envinfo info = {0};
    MDB_stat tree = {0};
    mdb_env_info(env, &info);
    mdb_env_stat(env, &tree);
    return (info.me_last_pgno + 1) * tree.ms_psize;
}

/* Only while no checkpoint is being written. */
static void measure_reusable(struct store *store)
{
    MDB_stat tree = {0};
    mdb_env_stat(store->env, &tree);
    uint64_t used_pages = tree.ms_branch_pages + tree.ms_leaf_pages + tree.ms_overflow_pages;
    store->reusable_bytes = committed_bytes(store->env) - used_pages * tree.ms_psize;
}

/* Reading a page past the file's end would end the process with SIGBUS. */
static int check_not_cut_short(MDB_env *env)
{
    struct stat file;
    if (fstat(file_of(env), &file) != 0)
        return error_from_errno(errno);
    return (uint64_t)file.st_size < committed_bytes(env) ? ERR_CORRUPT : 0;
}

static int resize_file(MDB_env *env, uint64_t size)
{
    return ftruncate(file_of(env), (off_t)size) == 0 ? 0 : error_from_errno(errno);
}

static int open_environment(struct store *store, const char *path, bool create)
{
    int rc = create ? 0 : check_not_empty(io_disk(store->io), path);
    if (rc < 0)
        return rc;
    int code = mdb_env_create(&store->env);
    if (code == 0)
        code = mdb_env_set_mapsize(store->env, MAP_BYTES);
    /* Keys are hashes, so reading ahead would only crowd the page cache. */
    if (code == 0)
        code = mdb_env_open(store->env, path, MDB_NOSUBDIR | MDB_NOTLS | MDB_NORDAHEAD, 0600);
    if (code == 0 && create)
        code = mdb_env_sync(store->env, true);
    return code == 0 ? check_not_cut_short(store->env) : tree_error(code);
}

int store_open(struct io *io, const char *path, bool create, struct store **out)
{
    struct store *store = NEW(struct store);
    store->io = io;
    int rc = open_environment(store, path, create);
    if (rc == 0)
        rc = open_snapshot(store);
    if (rc < 0) {
        store_free(store);
        return rc;
    }
    measure_reusable(store);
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

size_t store_buffered_bytes(const struct store *store)
{
    return write_buffer_bytes(&store->active);
}

void store_freeze(struct store *store)
{
    INVARIANT(store->frozen.root == NULL);
    store->frozen = store->active;
    store->frozen_bytes = write_buffer_bytes(&store->frozen);
    store->active = (struct write_buffer){0};
    store->sliced = (struct progress){.next = write_buffer_seek(&store->frozen, BYTES(""), false)};
}

double store_sliced_share(const struct store *store)
{
    return (double)store->sliced.spent_bytes / (double)MAX(store->sliced.total_bytes, 1);
}

size_t store_frozen_bytes(const struct store *store)
{
    return store->frozen_bytes;
}

bool store_is_sliced(const struct store *store)
{
    return store->sliced.next.entry == NULL;
}

static int write_entry(MDB_cursor *cursor, const struct buffered *entry)
{
    return entry->erased ? tree_erase(cursor, entry->key)
                         : tree_put(cursor, entry->key, entry->value);
}

/* The next entry for a slice, or NULL. */
static const struct buffered *take_entry(const struct store *store, struct progress *at)
{
    const struct buffered *entry;
    do {
        if ((entry = at->next.entry) == NULL)
            return NULL;
        write_buffer_step(&at->next, false);
        at->passed++;
    } while (store->must_go_last(entry->key));
    bool shares_leaf =
        at->last_key.len >= NEIGHBOURS_PREFIX_BYTES &&
        bytes_has_prefix(entry->key, bytes_of(at->last_key.data, NEIGHBOURS_PREFIX_BYTES));
    at->spent_bytes += MAX(entry->key.len + entry->value.len, shares_leaf ? 0 : PAGE_BYTES);
    at->last_key = entry->key;
    return entry;
}

static int write_slice(struct store *store, MDB_cursor *cursor)
{
    struct progress *at = &store->reached;
    if (at->passed == 0)
        for (struct progress ahead = *at; take_entry(store, &ahead) != NULL;)
            at->total_bytes = ahead.spent_bytes;
    size_t until_bytes = at->spent_bytes + store->slice_pages * PAGE_BYTES;
    int rc = 0;
    for (const struct buffered *entry;
         rc == 0 && at->spent_bytes < until_bytes && (entry = take_entry(store, at)) != NULL;)
        rc = write_entry(cursor, entry);
    return rc;
}

static int write_rest(const struct store *store, MDB_cursor *cursor)
{
    struct buffer_cursor at = write_buffer_seek(&store->frozen, BYTES(""), false);
    int rc = 0;
    for (size_t i = 0; rc == 0 && at.entry != NULL; i++, write_buffer_step(&at, false))
        if (i >= store->sliced.passed || store->must_go_last(at.entry->key))
            rc = write_entry(cursor, at.entry);
    return rc;
}

static int commit(struct store *store)
{
    MDB_txn *txn;
    int rc = tree_error(mdb_txn_begin(store->env, NULL, 0, &txn));
    if (rc < 0)
        return rc;
    MDB_cursor *cursor;
    rc = tree_error(mdb_cursor_open(txn, store->dbi, &cursor));
    if (rc == 0)
        rc = store->slice_pages > 0 ? write_slice(store, cursor) : write_rest(store, cursor);
    if (rc < 0) {
        mdb_txn_abort(txn);
        return rc;
    }
    return tree_error(mdb_txn_commit(txn));
}

/* LMDB does not write a page that is freed in the transaction that made it, so a sound file could
 * end before its last page and pass for one cut short. Hence the file first grows, by a hole, past
 * all that a commit can need, even if it copies every page. A new size makes the next sync commit
 * the file system's journal, so it grows by enough for the slices to come. */
static int make_room(struct store *store)
{
    uint64_t room =
        2 * committed_bytes(store->env) + FILE_BYTES_PER_BUFFERED_MAX * store->frozen_bytes + MIB;
    if (room <= store->file_bytes)
        return 0;
    int rc = resize_file(store->env, room + room / 2);
    store->file_bytes = rc == 0 ? room + room / 2 : 0;
    return rc;
}

/* LMDB does not tell where its map is, but each page begins with its number. May be NULL. */
static uint8_t *find_map(struct store *store)
{
    MDB_val key, value;
    if (mdb_cursor_get(store->cursor, &key, &value, MDB_FIRST) != 0)
        return NULL;
    MDB_stat tree = {0};
    mdb_env_stat(store->env, &tree);
    uint8_t *page = (uint8_t *)key.mv_data - (uintptr_t)key.mv_data % tree.ms_psize;
    size_t number;
    memcpy(&number, page, sizeof number);
    bool is_sound = number < committed_bytes(store->env) / tree.ms_psize;
    return is_sound ? page - number * tree.ms_psize : NULL;
}

/* LMDB writes beside its map. Mapping the file's new pages spares the loop a fault for each, and
 * keeps a kernel that reclaims unmapped pages from taking the newest data first. Only advice. */
static void map_growth(const struct store *store, uint64_t bytes_before)
{
    if (store->map != NULL)
        madvise(store->map + bytes_before, committed_bytes(store->env) - bytes_before,
                MADV_POPULATE_READ);
}

static void write_work(struct io_job *job)
{
    struct store *store = CONTAINER_OF(job, struct store, job);
    uint64_t bytes_before = committed_bytes(store->env);
    store->job_rc = make_room(store);
    if (store->job_rc == 0)
        store->job_rc = commit(store);
    map_growth(store, bytes_before);
    /* If this fails, what is left of the hole does no harm. */
    if (store->job_rc == 0 && store->slice_pages == 0) {
        resize_file(store->env, committed_bytes(store->env));
        store->file_bytes = 0;
    }
}

static void note_written(struct store *store)
{
    /* After a slice too, so that the next can reuse the pages that earlier ones freed. */
    mdb_txn_reset(store->snapshot);
    bool renewed = mdb_txn_renew(store->snapshot) == 0 &&
                   mdb_cursor_renew(store->snapshot, store->cursor) == 0;
    INVARIANT(renewed);
    for (struct buffer_cursor *at = &store->sliced.next; at->entry != store->reached.next.entry;
         write_buffer_step(at, false))
        if (!store->must_go_last(at->entry->key))
            write_buffer_release(&store->frozen, at->entry);
    store->sliced = store->reached;
    if (store->slice_pages == 0) {
        measure_reusable(store);
        write_buffer_free(&store->frozen);
        store->frozen_bytes = 0;
    }
}

static void write_done(struct io_job *job)
{
    struct store *store = CONTAINER_OF(job, struct store, job);
    if (store->job_rc == 0)
        note_written(store);
    store->done(store->context, store->job_rc);
}

static void submit(struct store *store, size_t slice_pages, store_written_fn *done, void *context)
{
    if (store->worker == NULL)
        store->worker = io_worker_new_background(store->io);
    if (store->map == NULL)
        store->map = find_map(store);
    store->slice_pages = slice_pages;
    store->reached = store->sliced;
    store->done = done;
    store->context = context;
    store->job = (struct io_job){.work = write_work, .done = write_done};
    io_worker_submit(store->io, store->worker, &store->job);
}

void store_write_slice(struct store *store, size_t pages, store_key_test_fn *must_go_last,
                       store_written_fn *done, void *context)
{
    INVARIANT(pages > 0);
    store->must_go_last = must_go_last;
    submit(store, pages, done, context);
}

void store_checkpoint(struct store *store, store_written_fn *done, void *context)
{
    submit(store, 0, done, context);
}
