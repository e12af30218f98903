/* A host's life: opening, the flush at the end of each turn, the tick, and stopping. */
#include "folder.h"
#include "internal.h"
#include "stator/io/descriptors.h"
#include "stator/rpc/formats.h"

#define STOP_MS_MAX 3000
#define DOZE_MS_MAX 250

uint64_t host_append(struct host *host, uint64_t group, Pb__WalRecord *record)
{
    record->group = group;
    return wal_append(host->wal, &record->base);
}

void host_put_message(struct host *host, struct host_key key, const ProtobufCMessage *message)
{
    buffer_clear(&host->packed);
    message_pack(&host->packed, message);
    store_put(host->store, HOST_KEY(key), buffer_bytes(&host->packed));
}

void host_fail(struct host *host, const char *what, int rc)
{
    io_log(host->io, LOG_ERROR, "stopping, as %s failed: %s", what, error_text(rc));
    /* A restart would not come upon the damage until it failed here again. */
    if (rc == ERR_CORRUPT)
        folder_condemn(host->folder);
    io_exit(host->io, EXIT_FAILURE);
}

void host_reply_when_durable(struct host *host, const struct rpc_caller *caller,
                             const ProtobufCMessage *reply)
{
    held_replies_add(&host->replies, wal_end(host->wal), caller, reply, NULL);
    held_replies_send(&host->replies, host->rpc, wal_durable(host->wal));
}

void host_deliver_syncs(struct host *host)
{
    /* Holding back acknowledgements is how a full follower slows its leaders. */
    if (checkpoint_is_behind(host))
        return;
    const struct awaited_sync *syncs = (const void *)host->awaited_syncs.data;
    size_t count = host->awaited_syncs.len / sizeof *syncs;
    size_t done = 0;
    for (; done < count && syncs[done].position <= wal_durable(host->wal); done++) {
        struct replica *replica = host_find(host, syncs[done].group);
        if (replica != NULL) {
            paxos_synced(&replica->paxos, &syncs[done].mark);
            replica_touch(replica);
        }
    }
    buffer_consume(&host->awaited_syncs, done * sizeof *syncs);
}

static void on_durable(void *context)
{
    struct host *host = context;
    host->synced_ms = io_now_ms(host->io);
    host_deliver_syncs(host);
    held_replies_send(&host->replies, host->rpc, wal_durable(host->wal));
    io_timer_soon(&host->flush);
}

void host_flush(void *context)
{
    struct host *host = context;
    if (host->dozing && !TAILQ_EMPTY(&host->dirty)) {
        host->dozing = false;
        io_timer_start(&host->tick, TICK_MS);
    }
    for (struct replica *replica; (replica = TAILQ_FIRST(&host->dirty)) != NULL;) {
        TAILQ_REMOVE(&host->dirty, replica, dirty_link);
        replica->dirty = false;
        replica_flush(replica);
        arena_reset(&host->scratch);
    }
    checkpoint_advance(host);
}

/* Returns whether the replica still has a part to play in a handover. */
static bool give_up_leading(struct replica *replica, uint64_t now_ms)
{
    struct paxos *paxos = &replica->paxos;
    if (paxos->role == PAXOS_LEADER) {
        replica_touch(replica);
        /* A leader that has only just won knows of no successor yet. */
        return replica->sealed || paxos_hand_over(paxos, now_ms, 0) ||
               now_ms < paxos->lead.since_ms + paxos->lease_ms / 2;
    }
    /* The successor may need our promise, and then our vote for its first entry. */
    return paxos->leader != 0
               ? replica->led_ballot == 0 && paxos->campaign.released == paxos->promised
               : now_ms < paxos->acceptor.promised_ms + paxos->lease_ms / 2;
}

/* A router that we cannot accept cannot reach the groups that we lead. We still campaign, and lead
 * for a lease each time, since the other members may be no better off. */
static void yield_to_the_reachable(struct host *host, uint64_t now_ms)
{
    MAP_FOREACH (struct replica, replica, &host->replicas) {
        const struct paxos *paxos = &replica->paxos;
        if (paxos->role == PAXOS_LEADER && now_ms >= paxos->lead.since_ms + paxos->lease_ms)
            give_up_leading(replica, now_ms);
    }
}

void host_note_deadline(const struct replica *replica)
{
    struct host *host = replica->host;
    host->scan_due_ms =
        MIN(host->scan_due_ms, copy_is_wanted(replica) ? 0 : replica->paxos.deadline_ms);
}

/* Returns whether a handover is under way. */
static bool scan_replicas(struct host *host, uint64_t now_ms, bool reluctant)
{
    /* A flush notes its replica's deadline. One that is set without a flush is a lease away. */
    host->scan_due_ms = reluctant ? 0 : now_ms + host->settings->lease_ms;
    bool handing_over = false;
    MAP_FOREACH (struct replica, replica, &host->replicas) {
        replica->paxos.reluctant = reluctant;
        if (reluctant)
            handing_over |= give_up_leading(replica, now_ms);
        if (now_ms >= replica->paxos.deadline_ms || copy_is_wanted(replica))
            replica_touch(replica);
        else
            host_note_deadline(replica);
    }
    return handing_over;
}

/* Waking up is much of what an idle node costs. */
static void schedule_tick(struct host *host, uint64_t now_ms)
{
    host->dozing = host->scan_due_ms > now_ms + TICK_MS && outcomes_count(host) == 0 &&
                   map_count(&host->erasures) == 0 && host->awaited_syncs.len == 0 &&
                   host->checkpoint.state == CHECKPOINT_IDLE;
    io_timer_start(&host->tick,
                   host->dozing ? MIN(host->scan_due_ms - now_ms, DOZE_MS_MAX) : TICK_MS);
}

static bool is_ready_to_exit(struct host *host, uint64_t now_ms)
{
    /* Until the next heartbeat, leaders take us for a willing successor. */
    if (now_ms < host->stop_by_ms - STOP_MS_MAX + host->settings->lease_ms / 4)
        return false;
    /* Under load, the WAL would otherwise never come to an end. */
    rpc_handle(host->rpc, RPC_PAXOS, NULL, NULL);
    return checkpoint_is_recent(host) && wal_conclude(host->wal);
}

static void tick(void *context)
{
    struct host *host = context;
    uint64_t now_ms = io_now_ms(host->io);
    bool reluctant =
        host->stop_by_ms != 0 || wal_stalled_ms(host->wal) > host->settings->disk_stall_ms;
    bool handing_over =
        (reluctant || now_ms >= host->scan_due_ms) && scan_replicas(host, now_ms, reluctant);
    if (io_is_turning_away(host->io))
        yield_to_the_reachable(host, now_ms);
    outcomes_expire(host, now_ms);
    erasure_continue(host);
    node_record_note_peers(host);
    folder_measure(host->folder);
    if (host_free_bytes(host) >= host->settings->disk_reserve_mb * MIB)
        host->usual_reusable_bytes = store_reusable_bytes(host->store);
    host_deliver_syncs(host);
    io_timer_soon(&host->flush);
    if (host->stop_by_ms != 0 &&
        ((!handing_over && is_ready_to_exit(host, now_ms)) || now_ms >= host->stop_by_ms))
        io_exit(host->io, EXIT_SUCCESS);
    schedule_tick(host, now_ms);
}

void host_stop(struct host *host)
{
    host->stop_by_ms = io_now_ms(host->io) + STOP_MS_MAX;
    host->dozing = false;
    io_timer_soon(&host->tick);
}

static void close_data(struct host *host)
{
    MAP_FOREACH (struct replica, replica, &host->replicas)
        replica_free(replica);
    erasure_free_all(host);
    for (size_t i = 0; i < OUTCOME_SHARDS; i++)
        outcomes_free(&host->outcomes[i]);
    wal_free(host->wal);
    store_free(host->store);
    message_free(host->saved_node);
    host->wal = NULL;
    host->store = NULL;
    host->saved_node = NULL;
    host->cluster = 0;
    memset(&host->checkpoint, 0, sizeof host->checkpoint);
}

static int open_data(struct host *host)
{
    int rc =
        folder_identify(host->folder, host->config.role, host->settings->format_max, &host->node);
    if (rc == 0)
        rc = store_open(host->io, folder_store_path(host->folder),
                        host->settings->store_size_mb * MIB, false, &host->store);
    if (rc < 0)
        return rc;
    return recovery_run(host, &(struct wal_config){
                                  .folder = folder_wal_path(host->folder),
                                  .salt = host->node,
                                  .segment_bytes = host->config.segment_bytes,
                                  .spare_bytes = checkpoint_wal_bytes_max(host),
                                  .on_durable = on_durable,
                                  .context = host,
                              });
}

static int open_or_set_aside(struct host *host)
{
    int rc = open_data(host);
    if (rc == ERR_CORRUPT) {
        close_data(host);
        rc = folder_set_aside(host->folder);
        if (rc == 0)
            rc = open_data(host);
    }
    if (rc < 0)
        io_log(host->io, LOG_ERROR,
               "cannot open the data in %s: %s; this user must be able to write there, on a disk "
               "with room, or else change --dir",
               host->settings->dir, error_text(rc));
    return rc;
}

/* Blocks the loop, once in an upgrade: the very next message may be in the new format. */
static int keep_format(void *context, uint32_t format)
{
    struct host *host = context;
    int rc = folder_stamp(host->folder, format);
    if (rc < 0)
        host_fail(host, "recording the new format", rc);
    return rc;
}

static void start(struct host *host, uint64_t locked_ms)
{
    rpc_join_cluster(host->rpc, host->cluster);
    for (size_t i = 0; host->saved_node != NULL && i < host->saved_node->n_peers; i++)
        rpc_learn_address(host->rpc, host->saved_node->peers[i]->id,
                          host->saved_node->peers[i]->address);
    host->saved_address_changes = rpc_address_changes(host->rpc);
    transport_start(host);
    heartbeat_start(host);
    copy_start_serving(host);
    groups_start(host);
    scrub_start(host);
    repair_start(host);
    metrics_collector_add(host->io, &host->collector, gauges_collect_host, host);
    host->started = true;
    MAP_FOREACH (struct replica, replica, &host->replicas) {
        struct paxos_roster roster = reshape_roster_of(replica->group);
        paxos_adopt_roster(&replica->paxos, &roster);
        paxos_start(&replica->paxos, locked_ms);
        replica_announce(replica);
    }
    io_timer_start(&host->tick, TICK_MS);
}

int host_open(struct io *io, const struct host_config *config, struct host **out)
{
    if (config->settings->store_size_mb <= config->settings->disk_reserve_mb) {
        io_log(io, LOG_ERROR, "store_size_mb must be larger than disk_reserve_mb");
        return ERR_INVALID;
    }
    struct host *host = NEW(struct host);
    *host = (struct host){.io = io, .config = *config, .settings = config->settings};
    TAILQ_INIT(&host->dirty);
    TAILQ_INIT(&host->replies);
    io_timer_init(&host->flush, io, host_flush, host);
    io_timer_init(&host->tick, io, tick, host);
    int rc = folder_open(io, host->settings->dir, &host->folder);
    /* Our predecessor granted nothing once the lock was ours, so recovery counts towards the wait.
     */
    uint64_t locked_ms = io_now_ms(io);
    if (rc == 0)
        rc = open_or_set_aside(host);
    if (rc == 0) {
        host->rpc = rpc_new(io, host->node, config->role, host->settings->az);
        rpc_keep_format(host->rpc, folder_format(host->folder), keep_format, host);
        rc = rpc_listen(host->rpc, host->settings);
    }
    if (rc < 0) {
        host_free(host);
        return rc;
    }
    *out = host;
    start(host, locked_ms);
    return 0;
}

void host_free(struct host *host)
{
    if (host == NULL)
        return;
    metrics_collector_remove(&host->collector);
    close_data(host);
    rpc_free(host->rpc);
    folder_free(host->folder);
    transport_free(host);
    held_replies_abandon(&host->replies, NULL);
    io_timer_cancel(&host->flush);
    io_timer_cancel(&host->tick);
    heartbeat_free(host->heartbeats);
    io_timer_cancel(&host->scrub);
    io_timer_cancel(&host->repair);
    buffer_free(&host->awaited_syncs);
    buffer_free(&host->packed);
    arena_free(&host->scratch);
    free(host);
}

struct rpc *host_rpc(const struct host *host)
{
    return host->rpc;
}

struct store *host_store(const struct host *host)
{
    return host->store;
}

void host_join_cluster(struct host *host, uint64_t cluster)
{
    INVARIANT(host->cluster == 0);
    host->cluster = cluster;
    rpc_join_cluster(host->rpc, cluster);
    node_record_write(host);
}

struct replica *host_find(const struct host *host, uint64_t group)
{
    return map_find_id(&host->replicas, group);
}

uint64_t host_free_bytes(const struct host *host)
{
    return MIN(folder_free_bytes(host->folder), store_headroom_bytes(host->store));
}

bool host_is_short_of_space(const struct host *host)
{
    uint64_t reserve = host->settings->disk_reserve_mb * MIB;
    uint64_t reusable = store_reusable_bytes(host->store);
    /* What deletes have freed inside LMDB counts too, but neither the WAL nor an item that needs a
     * run of pages can rely on it. */
    uint64_t freed = reusable - MIN(reusable, host->usual_reusable_bytes);
    return folder_free_bytes(host->folder) < reserve / 2 ||
           store_headroom_bytes(host->store) < reserve / 2 + store_expected_growth(host->store) ||
           host_free_bytes(host) + freed < reserve;
}
