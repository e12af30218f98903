/* Moving the frozen buffer into LMDB, slice by slice, on a worker. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "internal.h"
#include "stator/base/error.h"
#include "stator/base/invariant.h"

/* Well above what half-empty pages and links make of a buffered byte. */
#define FILE_BYTES_PER_BUFFERED_MAX 8
#define PAGE_BYTES (4 * KIB)
/* Hashed keys are strewn over the tree. Only those that agree this far, such as the slots of a
 * group or the items of a collection, are likely to share a leaf. */
#define NEIGHBOURS_PREFIX_BYTES 16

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

static int resize_file(MDB_env *env, uint64_t size)
{
    return ftruncate(store_file_of(env), (off_t)size) == 0 ? 0 : error_from_errno(errno);
}

/* LMDB does not write a page that is freed in the transaction that made it, so a sound file could
 * end before its last page and pass for one cut short. Hence the file first grows, by a hole, past
 * all that a commit can need, even if it copies every page. A new size makes the next sync commit
 * the file system's journal, so it grows by enough for the slices to come. */
static int make_room(struct store *store)
{
    uint64_t room = 2 * store_committed_bytes(store->env) +
                    FILE_BYTES_PER_BUFFERED_MAX * store->frozen_bytes + MIB;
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
    bool is_sound = number < store_committed_bytes(store->env) / tree.ms_psize;
    return is_sound ? page - number * tree.ms_psize : NULL;
}

/* LMDB writes beside its map. Mapping the file's new pages spares the loop a fault for each, and
 * keeps a kernel that reclaims unmapped pages from taking the newest data first. Only advice. */
static void map_growth(const struct store *store, uint64_t bytes_before)
{
    if (store->map != NULL)
        madvise(store->map + bytes_before, store_committed_bytes(store->env) - bytes_before,
                MADV_POPULATE_READ);
}

static void write_work(struct io_job *job)
{
    struct store *store = CONTAINER_OF(job, struct store, job);
    uint64_t bytes_before = store_committed_bytes(store->env);
    store->job_rc = make_room(store);
    if (store->job_rc == 0)
        store->job_rc = commit(store);
    map_growth(store, bytes_before);
    /* If this fails, what is left of the hole does no harm. */
    if (store->job_rc == 0 && store->slice_pages == 0) {
        resize_file(store->env, store_committed_bytes(store->env));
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
        store_measure(store);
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
