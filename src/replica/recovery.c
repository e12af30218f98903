/* Start-up: the last checkpoint, then the WAL. Records before the checkpoint only rebuild the index
 * of entries that a lagging member may ask for; those after it are replayed. */
#include "internal.h"

/* What the WAL before the checkpoint holds of one group's applied entries. */
struct history {
    struct map_node by_group;
    uint64_t group;
    struct paxos_log log;
};

struct recovery {
    struct host *host;
    struct arena arena;
    struct map histories;
    bool replaying;
    int rc;
};

static void restore(struct host *host, const Pb__GroupState *state)
{
    struct replica *replica = host_find(host, state->group->id);
    if (replica != NULL)
        replica_free(replica);
    replica = replica_new(host, state->group);
    struct paxos *paxos = &replica->paxos;
    buffer_assign(&replica->summary, bytes_of_pb(state->summary));
    paxos->promised = state->promised;
    paxos->commit = replica->applied = state->applied_slot;
    paxos_log_restart(&paxos->log, state->applied_slot, state->applied_ballot);
    for (size_t i = 0; i < state->n_unapplied; i++)
        paxos_log_append(&paxos->log, state->unapplied[i]->ballot,
                         bytes_of_pb(state->unapplied[i]->payload));
    if (state->copy != NULL) {
        paxos->hollow = true;
        buffer_assign(&replica->copy.next_key, bytes_of_pb(state->copy->next_key));
        buffer_assign(&replica->copy.end_key, bytes_of_pb(state->copy->end_key));
        buffer_assign(&replica->copy.next_note, bytes_of_pb(state->copy->next_note));
        buffer_assign(&replica->copy.next_outcome, bytes_of_pb(state->copy->next_outcome));
        replica->copy.began_slot = replica->applied;
        replica->copy.highest_slot = state->copy->highest_slot;
    }
}

static void restore_node(struct host *host, const Pb__NodeState *node)
{
    message_free(host->saved_node);
    host->saved_node = message_keep(&node->base);
    host->cluster = node->cluster;
}

static bool load_record(void *context, struct bytes key, struct bytes value)
{
    static const ProtobufCMessageDescriptor *const types[] = {
        [KEY_CHECKPOINT] = &pb__checkpoint__descriptor,
        [KEY_GROUP_STATE] = &pb__group_state__descriptor,
        [KEY_TOMBSTONE] = &pb__tombstone__descriptor,
    };
    struct recovery *recovery = context;
    struct host *host = recovery->host;
    arena_reset(&recovery->arena);
    const ProtobufCMessage *message = message_unpack(&recovery->arena, types[key.data[0]], value);
    if (message == NULL || message->n_unknown_fields > 0) {
        recovery->rc = ERR_VERSION;
    } else if (key.data[0] == KEY_GROUP_STATE) {
        restore(host, (const Pb__GroupState *)message);
    } else if (key.data[0] == KEY_TOMBSTONE) {
        erasure_schedule(host, ((const Pb__Tombstone *)message)->unerased);
    } else {
        const Pb__Checkpoint *checkpoint = (const Pb__Checkpoint *)message;
        host->checkpoint.replay = checkpoint->wal_replay;
        host->checkpoint.floor = checkpoint->wal_floor;
        if (checkpoint->node != NULL)
            restore_node(host, checkpoint->node);
    }
    return recovery->rc == 0;
}

static void index_record(struct recovery *recovery, uint64_t position, const Pb__WalRecord *record)
{
    const struct replica *replica = host_find(recovery->host, record->group);
    if (replica == NULL)
        return;
    struct history *history = map_find_id(&recovery->histories, record->group);
    if (history == NULL) {
        history = NEW(struct history);
        history->group = record->group;
        map_add_id(&recovery->histories, &history->by_group, &history->group);
    }
    struct paxos_log *log = &history->log;
    if (record->body_case == PB__WAL_RECORD__BODY_STATE)
        paxos_log_restart(log, record->state->applied_slot, record->state->applied_ballot);
    if (record->body_case != PB__WAL_RECORD__BODY_ENTRY || record->entry->slot > replica->applied)
        return;
    const Pb__WalEntry *entry = record->entry;
    if (entry->slot <= log->base_slot || entry->slot > log->last_slot + 1) {
        /* The ballot before this entry is unknown, so it can only serve as the base. */
        paxos_log_restart(log, entry->slot, entry->ballot);
    } else {
        paxos_log_truncate(log, entry->slot - 1);
        paxos_log_append_evicted(log, entry->ballot, entry->payload.len)->position = position;
    }
}

/* Puts each history in front of the entries that the checkpoint held. */
static void adopt_histories(struct recovery *recovery)
{
    for (struct history *history; (history = map_pop(&recovery->histories)) != NULL;) {
        struct paxos_log *log = &host_find(recovery->host, history->group)->paxos.log;
        struct paxos_log longer = history->log;
        if (longer.last_slot == log->base_slot &&
            paxos_log_has(&longer, log->base_slot, log->base_ballot)) {
            for (uint64_t slot = log->base_slot + 1; slot <= log->last_slot; slot++) {
                const struct paxos_entry *entry = paxos_log_at(log, slot);
                paxos_log_append(&longer, entry->ballot, bytes_of(entry->payload, entry->len));
            }
            history->log = *log;
            *log = longer;
        }
        paxos_log_restart(&history->log, 0, 0);
        free(history);
    }
    recovery->replaying = true;
}

static int replay_entry(struct replica *replica, uint64_t position, const Pb__WalEntry *entry)
{
    struct paxos *paxos = &replica->paxos;
    if (entry->slot <= replica->applied || entry->slot > paxos->log.last_slot + 1)
        return ERR_CORRUPT;
    paxos_log_truncate(&paxos->log, entry->slot - 1);
    paxos_log_append(&paxos->log, entry->ballot, bytes_of_pb(entry->payload))->position = position;
    paxos->commit = MAX(paxos->commit, entry->commit);
    return replica_apply(replica);
}

static int replay_record(struct host *host, uint64_t position, const Pb__WalRecord *record)
{
    if (record->body_case == PB__WAL_RECORD__BODY_NODE) {
        restore_node(host, record->node);
        return 0;
    }
    if (record->body_case == PB__WAL_RECORD__BODY_DROPPED) {
        groups_forget(host, record->group, record->dropped);
        return 0;
    }
    if (record->body_case == PB__WAL_RECORD__BODY_STATE)
        restore(host, record->state);
    struct replica *replica = host_find(host, record->group);
    if (replica == NULL)
        return ERR_CORRUPT;
    replica->unsaved = true;
    if (record->body_case == PB__WAL_RECORD__BODY_PROMISED)
        replica->paxos.promised = MAX(replica->paxos.promised, record->promised);
    if (record->body_case == PB__WAL_RECORD__BODY_COMMITTED) {
        if (record->committed > replica->paxos.log.last_slot)
            return ERR_CORRUPT;
        replica->paxos.commit = MAX(replica->paxos.commit, record->committed);
        return replica_apply(replica);
    }
    return record->body_case == PB__WAL_RECORD__BODY_ENTRY
               ? replay_entry(replica, position, record->entry)
               : 0;
}

static int on_record(void *context, uint64_t position, struct bytes bytes)
{
    struct recovery *recovery = context;
    arena_reset(&recovery->arena);
    const Pb__WalRecord *record =
        message_unpack(&recovery->arena, &pb__wal_record__descriptor, bytes);
    if (record == NULL || record->base.n_unknown_fields > 0)
        return ERR_VERSION;
    if (position < recovery->host->checkpoint.replay) {
        index_record(recovery, position, record);
        return 0;
    }
    if (!recovery->replaying)
        adopt_histories(recovery);
    return replay_record(recovery->host, position, record);
}

static int open_wal(struct recovery *recovery, struct wal_config *config)
{
    struct host *host = recovery->host;
    int rc = wal_open(host->io, config, &host->wal);
    uint64_t needed_from = wal_segment_start(host->checkpoint.replay);
    if (rc != ERR_CORRUPT || recovery->replaying || config->floor >= needed_from)
        return rc;
    /* What was kept only for lagging members is not worth the node: they can take a copy. */
    MAP_FOREACH (struct history, history, &recovery->histories)
        paxos_log_restart(&history->log, 0, 0);
    config->floor = host->checkpoint.floor = needed_from;
    return wal_open(host->io, config, &host->wal);
}

int recovery_run(struct host *host, const struct wal_config *wal_config)
{
    struct recovery recovery = {.host = host};
    static const uint8_t bounds[] = {KEY_CHECKPOINT, KEY_OUTCOME};
    int rc = store_scan(host->store,
                        (struct store_range){bytes_of(bounds, 1), bytes_of(bounds + 1, 1), false},
                        load_record, &recovery);
    if (rc == 0)
        rc = outcomes_load(host);
    struct wal_config config = *wal_config;
    config.floor = host->checkpoint.floor;
    config.known_durable = host->checkpoint.replay;
    config.on_record = on_record;
    config.record_context = &recovery;
    if (rc == 0)
        rc = recovery.rc < 0 ? recovery.rc : open_wal(&recovery, &config);
    adopt_histories(&recovery);
    arena_free(&recovery.arena);
    return rc;
}
