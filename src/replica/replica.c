/* Drives one group's Paxos: writes what it asks for, and applies what it commits. */
#include "internal.h"
#include "stator/io/metrics.h"

struct replica *replica_new(struct host *host, const Pb__Group *group)
{
    struct replica *replica = NEW(struct replica);
    replica->id = group->id;
    replica->host = host;
    replica->group = message_keep(&group->base);
    TAILQ_INIT(&replica->replies);
    struct paxos_roster roster = reshape_roster_of(group);
    paxos_init(&replica->paxos, &(struct paxos_config){
                                    .self = host->node,
                                    .roster = &roster,
                                    .roster_in = reshape_roster_in,
                                    .lease_ms = host->settings->lease_ms,
                                    .stall_ms = host->settings->disk_stall_ms,
                                    .seed = io_random_id(host->io),
                                });
    map_add_id(&host->replicas, &replica->by_id, &replica->id);
    if (group->split == NULL)
        ranges_claim(replica);
    return replica;
}

void replica_free(struct replica *replica)
{
    struct host *host = replica->host;
    if (replica->dirty)
        TAILQ_REMOVE(&host->dirty, replica, dirty_link);
    map_remove(&host->replicas, &replica->by_id);
    host->replicas_freed++;
    if (replica->group->split == NULL)
        ranges_release(replica);
    leading_end(replica, NULL);
    paxos_free(&replica->paxos);
    copy_free(&replica->copy);
    scrub_free(&replica->scrub);
    repair_forget(&replica->damage);
    buffer_free(&replica->summary);
    message_free(replica->group);
    free(replica);
}

void replica_touch(struct replica *replica)
{
    if (replica->dirty)
        return;
    replica->dirty = true;
    TAILQ_INSERT_TAIL(&replica->host->dirty, replica, dirty_link);
    io_timer_soon(&replica->host->flush);
}

Pb__GroupState *replica_describe(struct replica *replica)
{
    struct arena *arena = &replica->host->scratch;
    const struct paxos_log *log = &replica->paxos.log;
    Pb__GroupState *state = ARENA_NEW(arena, Pb__GroupState);
    pb__group_state__init(state);
    state->group = replica->group;
    state->summary = pb_of(buffer_bytes(&replica->summary));
    state->promised = replica->paxos.promised;
    state->applied_slot = replica->applied;
    state->applied_ballot = paxos_log_ballot(log, replica->applied);
    if (replica->paxos.hollow) {
        state->copy = ARENA_NEW(arena, Pb__CopyProgress);
        pb__copy_progress__init(state->copy);
        state->copy->next_key = pb_of(buffer_bytes(&replica->copy.next_key));
        state->copy->end_key = pb_of(buffer_bytes(&replica->copy.end_key));
        state->copy->next_note = pb_of(buffer_bytes(&replica->copy.next_note));
        state->copy->next_outcome = pb_of(buffer_bytes(&replica->copy.next_outcome));
        state->copy->highest_slot = replica->copy.highest_slot;
    }
    return state;
}

void replica_record_state(struct replica *replica)
{
    Pb__WalRecord record = PB__WAL_RECORD__INIT;
    record.body_case = PB__WAL_RECORD__BODY_STATE;
    record.state = replica_describe(replica);
    host_append(replica->host, replica->id, &record);
    replica->unsaved = true;
}

void replica_record_commit(struct replica *replica, uint64_t slot)
{
    Pb__WalRecord record = PB__WAL_RECORD__INIT;
    record.body_case = PB__WAL_RECORD__BODY_COMMITTED;
    record.committed = slot;
    host_append(replica->host, replica->id, &record);
}

static bool is_understood(const Pb__Entry *entry)
{
    bool understood = entry != NULL && entry->base.n_unknown_fields == 0;
    for (size_t i = 0; understood && i < entry->n_mutations; i++)
        understood = entry->mutations[i]->base.n_unknown_fields == 0;
    return understood;
}

static int apply_entry(struct replica *replica, struct arena *arena, uint64_t slot)
{
    const struct host_config *config = &replica->host->config;
    struct store *store = replica->host->store;
    const struct paxos_entry *logged = paxos_log_at(&replica->paxos.log, slot);
    const Pb__Entry *entry =
        message_unpack(arena, &pb__entry__descriptor, bytes_of(logged->payload, logged->len));
    if (!is_understood(entry))
        return ERR_VERSION;
    for (size_t i = 0; i < entry->n_mutations; i++) {
        const Pb__Mutation *mutation = entry->mutations[i];
        if (copy_awaits_key(replica, bytes_of_pb(mutation->key)))
            continue;
        if (config->on_overwrite != NULL)
            config->on_overwrite(config->context, replica, bytes_of_pb(mutation->key));
        if (mutation->erase)
            store_erase(store, bytes_of_pb(mutation->key));
        else
            store_put(store, bytes_of_pb(mutation->key), bytes_of_pb(mutation->value));
        leading_applied(replica, bytes_of_pb(mutation->key), slot);
    }
    if (entry->request_id.len == REQUEST_ID_BYTES)
        outcomes_apply(replica, slot, entry);
    if (entry->summary.len > 0)
        buffer_assign(&replica->summary, bytes_of_pb(entry->summary));
    if (entry->scrub != NULL)
        scrub_apply(replica, slot, entry->scrub);
    if (entry->group != NULL)
        reshape_adopt(replica, entry->group);
    const Pb__KeyRange *erased = entry->erased_notes;
    return erased == NULL
               ? 0
               : erasure_erase_some(replica->host,
                                    (struct store_range){bytes_of_pb(erased->start),
                                                         bytes_of_pb(erased->end), false},
                                    &(size_t){SIZE_MAX}, NULL);
}

int replica_apply(struct replica *replica)
{
    struct arena arena = {0};
    int rc = 0;
    while (replica->applied < replica->paxos.commit && replica->copy.request == 0 && rc == 0) {
        rc = apply_entry(replica, &arena, replica->applied + 1);
        replica->applied += rc == 0;
        replica->unsaved = true;
        arena_reset(&arena);
    }
    arena_free(&arena);
    return rc;
}

/* Applies, answers the writes that this completes, and gives up on the rest if we lead no more. */
static void catch_up(struct replica *replica)
{
    struct host *host = replica->host;
    const struct paxos *paxos = &replica->paxos;
    /* Under a later ballot, the slots that we proposed may hold another leader's entries. */
    if (replica->led_ballot != 0 && replica->led_ballot != paxos->promised)
        leading_end(replica, host->rpc);
    uint64_t applied = replica->applied;
    int rc = replica_apply(replica);
    if (rc < 0)
        host_fail(host, "applying an entry", rc);
    if (replica->applied != applied && replica->led_ballot != 0 && host->config.on_progress != NULL)
        host->config.on_progress(host->config.context, replica);
    held_replies_send(&replica->replies, host->rpc, replica->applied);
    if (replica->led_ballot != 0 && paxos->role != PAXOS_LEADER)
        leading_end(replica, host->rpc);
    if (replica->led_ballot == 0 && paxos->role == PAXOS_LEADER) {
        replica->led_ballot = paxos->promised;
        heartbeat_note_leader(replica);
        metrics_count(host->io, METRIC_LEADERSHIPS, NULL, 1);
        io_log(host->io, LOG_DEBUG, "group %016" PRIx64 ": leading in ballot %" PRIu64, replica->id,
               paxos->promised);
    }
}

static void note_freshness(struct replica *replica)
{
    if (replica->freshness.target_ms != 0 && replica->applied >= replica->freshness.target_slot) {
        replica->freshness.as_of_ms = replica->freshness.target_ms;
        replica->freshness.target_ms = 0;
    }
}

static void go_hollow(struct replica *replica, const Pb__Group *description)
{
    struct host *host = replica->host;
    leading_end(replica, host->rpc);
    /* We have missed the group's end. Its children will invite us. */
    if (description->split != NULL || replica->group->split != NULL) {
        host_drop(host, replica->id);
        return;
    }
    io_log(host->io, LOG_INFO, "group %016" PRIx64 ": too far behind for the log", replica->id);
    replica->applied = replica->evicted = replica->paxos.log.base_slot;
    reshape_adopt(replica, description);
    repair_forget(&replica->damage);
    copy_begin(replica, bytes_of_pb(description->start), bytes_of_pb(description->end));
    replica_record_state(replica);
    replica_touch(replica);
}

void replica_receive(struct replica *replica, uint64_t now_ms, const struct paxos_message *message,
                     const Pb__Group *description, struct paxos_effects *effects)
{
    struct paxos *paxos = &replica->paxos;
    paxos_receive(paxos, now_ms, message, effects);
    if (effects->went_hollow) {
        go_hollow(replica, description);
        return;
    }
    bool from_leader = (message->kind == PAXOS_HEARTBEAT || message->kind == PAXOS_ACCEPT) &&
                       message->ballot == paxos->promised;
    if (from_leader && replica->freshness.target_ms == 0) {
        replica->freshness.target_slot = MAX(message->commit, 1);
        replica->freshness.target_ms = now_ms;
        note_freshness(replica);
    }
    /* Idle groups may be thousands, so their heartbeats cost no flush. */
    bool routine = message->kind == PAXOS_HEARTBEAT || message->kind == PAXOS_GRANT;
    bool unchanged = replica->applied == paxos->commit && paxos->log.base_slot == paxos->settled &&
                     replica->announced.leading == (paxos->role == PAXOS_LEADER);
    if (!routine || !unchanged || !paxos_is_idle(paxos))
        replica_touch(replica);
}

static void write_log(struct replica *replica, const struct paxos_effects *effects)
{
    struct host *host = replica->host;
    struct paxos *paxos = &replica->paxos;
    Pb__WalRecord record = PB__WAL_RECORD__INIT;
    if (effects->write_promise) {
        record.body_case = PB__WAL_RECORD__BODY_PROMISED;
        record.promised = paxos->promised;
        host_append(host, replica->id, &record);
    }
    Pb__WalEntry written = PB__WAL_ENTRY__INIT;
    record.body_case = PB__WAL_RECORD__BODY_ENTRY;
    record.entry = &written;
    for (written.slot = effects->write_from; written.slot <= paxos->log.last_slot; written.slot++) {
        struct paxos_entry *entry = paxos_log_at(&paxos->log, written.slot);
        written.ballot = entry->ballot;
        /* A replay must not get ahead of us: it could split where we never did. */
        written.commit =
            MIN(replica->copy.request ? replica->applied : paxos->commit, written.slot);
        written.payload = pb_of(bytes_of(entry->payload, entry->len));
        entry->position = host_append(host, replica->id, &record);
    }
    struct awaited_sync sync = {wal_end(host->wal), replica->id, effects->mark};
    buffer_append(&host->awaited_syncs, bytes_of(&sync, sizeof sync));
    replica->unsaved = true;
}

static void release_memory(struct replica *replica, uint64_t now_ms)
{
    struct paxos *paxos = &replica->paxos;
    paxos_log_trim(&paxos->log, MIN(MIN(paxos->settled, replica->applied), paxos->synced_slot));
    uint64_t evictable = MIN(paxos_evictable(paxos, now_ms), replica->applied);
    for (replica->evicted = MAX(replica->evicted, paxos->log.base_slot);
         replica->evicted < evictable; replica->evicted++)
        if (paxos_log_at(&paxos->log, replica->evicted + 1)->position != 0)
            paxos_log_evict(&paxos->log, replica->evicted + 1);
}

void replica_announce(struct replica *replica)
{
    if (replica->announced.epoch != replica->group->epoch || replica->announced.ballot == 0)
        node_record_note_members(replica->host, replica->group);
    replica->announced = replica_state(replica);
    replica->host->config.on_change(replica->host->config.context, replica);
}

void replica_flush(struct replica *replica)
{
    uint64_t now_ms = io_now_ms(replica->host->io);
    struct paxos_effects effects;
    paxos_flush(&replica->paxos, now_ms, &effects);
    if (effects.write)
        write_log(replica, &effects);
    transport_send(replica, &effects);
    catch_up(replica);
    note_freshness(replica);
    if (copy_is_wanted(replica))
        copy_advance(replica);
    if (replica->group->epoch != replica->announced.epoch || !replica->announced.leading)
        leading_check_health(replica, now_ms);
    release_memory(replica, now_ms);
    host_note_deadline(replica);
    struct replica_state state = replica_state(replica);
    const struct replica_state *old = &replica->announced;
    if (state.ballot != old->ballot || state.leading != old->leading ||
        state.copying != old->copying || state.epoch != old->epoch || state.health != old->health)
        replica_announce(replica);
}

const Pb__Group *replica_group(const struct replica *replica)
{
    return replica->group;
}

struct bytes replica_summary(const struct replica *replica)
{
    return buffer_bytes(&replica->summary);
}

struct replica_state replica_state(const struct replica *replica)
{
    const struct paxos *paxos = &replica->paxos;
    /* Until an entry of its own ballot is applied, a leader may lack acknowledged writes. */
    bool leading = paxos->role == PAXOS_LEADER && replica->applied >= paxos->lead.first_slot;
    return (struct replica_state){.ballot = paxos->promised,
                                  .epoch = replica->group->epoch,
                                  .leading = leading,
                                  .copying = paxos->hollow,
                                  .health = replica->health};
}

void replica_last_applied(const struct replica *replica, uint64_t *slot, uint64_t *ballot)
{
    bool known = replica->applied >= replica->group->epoch;
    *slot = known ? replica->applied : 0;
    *ballot = known ? paxos_log_ballot(&replica->paxos.log, replica->applied) : 0;
}

uint64_t replica_leader(const struct replica *replica)
{
    const struct paxos *paxos = &replica->paxos;
    return paxos->role == PAXOS_LEADER && paxos->lead.successor != 0 ? paxos->lead.successor
                                                                     : paxos->leader;
}

bool replica_hand_over(struct replica *replica, uint64_t node)
{
    replica_touch(replica);
    /* Only the leader that proposed a split can pass its lease to the children. */
    return !replica->sealed && paxos_hand_over(&replica->paxos, io_now_ms(replica->host->io), node);
}

int replica_get(struct replica *replica, struct bytes key, struct bytes *value)
{
    replica->host->was_read = true;
    return repair_forbids(replica, key, key)
               ? ERR_CORRUPT
               : repair_check_read(replica, store_get(replica->host->store, key, value));
}

int replica_scan(struct replica *replica, struct store_range range, store_visit_fn visit,
                 void *context)
{
    replica->host->was_read = true;
    return repair_forbids(replica, range.start, range.end)
               ? ERR_CORRUPT
               : repair_check_read(replica,
                                   store_scan(replica->host->store, range, visit, context));
}

bool replica_is_current(const struct replica *replica)
{
    return replica_state(replica).leading &&
           paxos_holds_lease(&replica->paxos, io_now_ms(replica->host->io));
}

bool replica_is_recent(const struct replica *replica, uint64_t age_ms)
{
    uint64_t as_of_ms = replica->freshness.as_of_ms;
    bool following_closely = as_of_ms != 0 && io_now_ms(replica->host->io) - as_of_ms <= age_ms;
    return !replica->paxos.hollow && (following_closely || replica_is_current(replica));
}
