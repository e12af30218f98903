/* Checkpoints: the write buffer and each changed group's state go into LMDB, and then the WAL
 * before them is needed only by members that lag.
 *
 * One large commit would hold up the WAL's syncs on the same disk. So what the log's entries wrote
 * goes first, in small commits spread over time, and the states last, all in one. After a crash in
 * between, some data is newer than the states. That is harmless: a replay depends on none of it,
 * and ends no earlier than the states that were lost, while copies and erasures go over their keys
 * again. Only the start of a repair is in no log, so the checkpoint after it is not sliced. */
#include "internal.h"

#define RETRY_MS 500
#define QUIET_MS 50
#define IDLE_MS 2000
/* Slices grow as they fall behind: a small one delays the WAL least, and a large one spends least
 * on branch pages and syncs. */
#define SLICE_PAGES_MIN 32
#define SLICE_PAGES_UNHINDERED 256
#define SLICE_PAGES_MAX 2048
/* So that a small checkpoint has several slices too. */
#define FROZEN_BYTES_PER_SLICE_PAGE (16 * KIB)
/* The share of a checkpoint by which they may fall behind before writers wait for them. */
#define ARREARS_MAX 0.25
#define SLICE_EVERY_MS_MAX 100
#define RESERVE_PER_WAL 8

static size_t usual_bytes(const struct host *host)
{
    return host->settings->checkpoint_kb * KIB;
}

/* Slices make room as they go. A replay or one large entry may have made the frozen buffer far
 * larger than usual, and an unsliced one makes no room until its end; writers wait for neither. */
bool checkpoint_is_behind(const struct host *host)
{
    size_t frozen = host->checkpoint.whole ? 0 : store_frozen_bytes(host->store);
    double unsliced =
        (double)MIN(frozen, usual_bytes(host)) * (1 - store_sliced_share(host->store));
    return (double)store_buffered_bytes(host->store) + unsliced >=
           (1 + ARREARS_MAX) * (double)usual_bytes(host);
}

/* Small batches fill the WAL faster than the buffer, and it is the WAL that a restart reads. */
uint64_t checkpoint_wal_bytes_max(const struct host *host)
{
    return 3 * usual_bytes(host);
}

static bool wal_has_grown_by(const struct host *host, uint64_t bytes)
{
    return wal_position_back(host->wal, bytes) > host->checkpoint.replay;
}

bool checkpoint_is_recent(const struct host *host)
{
    return host->checkpoint.state == CHECKPOINT_IDLE &&
           !wal_has_grown_by(host, host->config.segment_bytes);
}

static void save_state(struct replica *replica)
{
    struct host *host = replica->host;
    const struct paxos_log *log = &replica->paxos.log;
    Pb__GroupState *state = replica_describe(replica);
    state->unapplied =
        ARENA_ARRAY(&host->scratch, Pb__LogEntry *, log->last_slot - replica->applied);
    for (uint64_t slot = replica->applied + 1; slot <= log->last_slot; slot++) {
        const struct paxos_entry *entry = paxos_log_at(log, slot);
        Pb__LogEntry *saved = ARENA_NEW(&host->scratch, Pb__LogEntry);
        pb__log_entry__init(saved);
        saved->ballot = entry->ballot;
        saved->payload = pb_of(bytes_of(entry->payload, entry->len));
        state->unapplied[state->n_unapplied++] = saved;
    }
    host_put_message(host, group_key(KEY_GROUP_STATE, replica->id), &state->base);
    arena_reset(&host->scratch);
    replica->unsaved = false;
}

/* Where the oldest applied entry that some member may still need lies in the WAL. */
static uint64_t oldest_needed(const struct replica *replica)
{
    const struct paxos_log *log = &replica->paxos.log;
    for (uint64_t slot = log->base_slot + 1; slot <= replica->applied; slot++)
        if (paxos_log_at(log, slot)->position != 0)
            return paxos_log_at(log, slot)->position;
    return UINT64_MAX;
}

/* Ends the log's reliance on the WAL below `floor`. */
static void cut_below(struct replica *replica, uint64_t floor)
{
    struct paxos_log *log = &replica->paxos.log;
    for (uint64_t slot = log->base_slot + 1; slot <= log->last_slot; slot++) {
        struct paxos_entry *entry = paxos_log_at(log, slot);
        if (entry->position >= floor)
            return;
        if (slot <= replica->applied)
            paxos_log_trim(log, slot);
        else
            entry->position = 0; /* The checkpoint has it, and it stays in memory. */
    }
}

/* Has a replay apply all that we have. */
static void record_applied(struct host *host)
{
    MAP_FOREACH (struct replica, replica, &host->replicas)
        if (replica->unsaved)
            replica_record_commit(replica, replica->applied);
}

static bool is_state(struct bytes key)
{
    return key.data[0] < KEY_OUTCOME;
}

/* A split's replay copies its parent's inherited notes, so those must be no newer than it. */
static bool is_state_or_inherited(struct bytes key)
{
    return is_state(key) ||
           (key.data[0] == KEY_NOTE && key.data[group_key(KEY_NOTE, 0).len] == NOTES_INHERITED);
}

static void capture(struct host *host)
{
    record_applied(host);
    uint64_t replay = wal_end(host->wal);
    uint64_t floor = replay;
    MAP_FOREACH (struct replica, replica, &host->replicas)
        floor = MIN(floor, oldest_needed(replica));
    floor = MAX(floor, wal_position_back(host->wal, host->settings->wal_keep_kb * KIB));
    floor = wal_segment_start(MAX(floor, host->checkpoint.floor));
    MAP_FOREACH (struct replica, replica, &host->replicas) {
        cut_below(replica, floor);
        if (replica->unsaved)
            save_state(replica);
    }
    Pb__Checkpoint checkpoint = PB__CHECKPOINT__INIT;
    checkpoint.node = host->saved_node;
    checkpoint.wal_replay = host->checkpoint.replay = replay;
    checkpoint.wal_floor = host->checkpoint.floor = floor;
    host_put_message(host, group_key(KEY_CHECKPOINT, 0), &checkpoint.base);
    store_freeze(host->store);
    host->checkpoint.awaited = host->checkpoint.wanted;
    host->checkpoint.whole = host->checkpoint.wanted_whole;
    host->checkpoint.has_split = host->checkpoint.next_has_split;
    host->checkpoint.wanted = host->checkpoint.wanted_whole = false;
    host->checkpoint.next_has_split = false;
    host->checkpoint.started++;
    host->checkpoint.state = CHECKPOINT_WAITING;
    host_deliver_syncs(host);
}

static bool has_failed(struct host *host, int rc)
{
    if (rc == ERR_NO_SPACE) {
        /* LMDB is as it was. Reads go on, and writes stop as the buffer fills. */
        io_log(host->io, LOG_ERROR, "no space for a checkpoint in %s, or within store_size_mb",
               host->settings->dir);
        host->checkpoint.state = CHECKPOINT_WAITING;
        host->checkpoint.retry_ms = io_now_ms(host->io) + RETRY_MS;
    } else if (rc < 0) {
        host_fail(host, "a checkpoint", rc);
    }
    return rc < 0;
}

static void on_slice_written(void *context, int rc)
{
    struct host *host = context;
    if (has_failed(host, rc))
        return;
    host->checkpoint.state = CHECKPOINT_WAITING;
    host->checkpoint.sliced_ms = io_now_ms(host->io);
    host_deliver_syncs(host);
    io_timer_soon(&host->flush);
}

static void on_written(void *context, int rc)
{
    struct host *host = context;
    if (has_failed(host, rc))
        return;
    host->checkpoint.state = CHECKPOINT_IDLE;
    host->checkpoint.finished++;
    wal_release(host->wal, host->checkpoint.floor);
    host_deliver_syncs(host);
    io_timer_soon(&host->flush);
}

/* How far slices are behind the next checkpoint's approach, as a share of this one. */
static double arrears(const struct host *host)
{
    double buffered = (double)store_buffered_bytes(host->store) / (double)usual_bytes(host);
    double logged = (double)wal_bytes_since(host->wal, host->checkpoint.replay) /
                    (double)checkpoint_wal_bytes_max(host);
    return MAX(buffered, logged) - store_sliced_share(host->store);
}

static bool is_urgent(const struct host *host)
{
    return host->checkpoint.wanted || host->checkpoint.awaited || host->stop_by_ms != 0 ||
           map_count(&host->erasures) > 0 || checkpoint_is_behind(host) ||
           host_is_short_of_space(host);
}

/* A sync that a slice has held up must not pass for quiet. */
static bool is_quiet(const struct host *host, uint64_t now_ms)
{
    return wal_durable(host->wal) >= wal_end(host->wal) &&
           now_ms - MAX(host->synced_ms, host->checkpoint.read_ms) >= QUIET_MS;
}

/* 0 if none is due yet. */
static size_t next_slice_pages(const struct host *host, uint64_t now_ms)
{
    bool unhindered = is_quiet(host, now_ms) || is_urgent(host);
    double behind = arrears(host);
    if (!unhindered && behind < 0 && now_ms - host->checkpoint.sliced_ms < SLICE_EVERY_MS_MAX)
        return 0;
    double haste = MIN(MAX(behind, 0) / ARREARS_MAX, 1);
    size_t pages = (size_t)(haste * haste * haste * SLICE_PAGES_MAX);
    pages = MAX(pages, unhindered ? SLICE_PAGES_UNHINDERED : SLICE_PAGES_MIN);
    return MIN(pages, 1 + store_frozen_bytes(host->store) / FROZEN_BYTES_PER_SLICE_PAGE);
}

static void write_next(struct host *host, uint64_t now_ms)
{
    bool is_last = host->checkpoint.whole || store_is_sliced(host->store);
    size_t pages = is_last ? 0 : next_slice_pages(host, now_ms);
    if (!is_last && pages == 0)
        return;
    host->checkpoint.state = CHECKPOINT_WRITING;
    if (is_last)
        store_checkpoint(host->store, on_written, host);
    else
        store_write_slice(host->store, pages,
                          host->checkpoint.has_split ? is_state_or_inherited : is_state,
                          on_slice_written, host);
}

static bool is_due(const struct host *host)
{
    bool resting = host->stop_by_ms != 0 || io_now_ms(host->io) - host->synced_ms > IDLE_MS;
    /* Deletes free space only once they reach LMDB, and the WAL must not use up the reserve. */
    if (host_is_short_of_space(host) && store_buffered_bytes(host->store) > 0 &&
        (resting ||
         wal_has_grown_by(host, host->settings->disk_reserve_mb * MIB / RESERVE_PER_WAL)))
        return true;
    return host->checkpoint.wanted || store_buffered_bytes(host->store) >= usual_bytes(host) ||
           wal_has_grown_by(host, checkpoint_wal_bytes_max(host)) ||
           (resting && !checkpoint_is_recent(host));
}

/* Runs after every replica has been flushed, so all that is in memory is in the WAL too. */
void checkpoint_advance(struct host *host)
{
    if (host->checkpoint.state == CHECKPOINT_IDLE && is_due(host))
        capture(host);
    /* Were LMDB ahead of the WAL, records written after a crash would be taken for old ones. */
    if (host->checkpoint.state != CHECKPOINT_WAITING ||
        wal_durable(host->wal) < host->checkpoint.replay)
        return;
    uint64_t now_ms = io_now_ms(host->io);
    if (host->was_read)
        host->checkpoint.read_ms = now_ms;
    host->was_read = false;
    if (now_ms >= host->checkpoint.retry_ms)
        write_next(host, now_ms);
}
