/* Exactly once: what each recent request was answered with, stored by (group, slot) as the
 * request's id, the wall time at which it was applied, and the outcome.
 *
 * An applied outcome is a fact whichever group logged it, so the host has one index of them all. A
 * split or a drop then has nothing to move or erase.
 *
 * Each host expires them by its own steady clock, counting from when it learnt of them. That is
 * never before they were proposed. But a restart or a copy begins the count again, and a run of
 * those would keep them for ever; so both leave out what is two windows old by the wall clock. */
#include <xxhash.h>

#include "internal.h"

#define EXPIRED_PER_TICK_MAX 8192
#define HEADER_BYTES (REQUEST_ID_BYTES + sizeof(uint64_t))

struct outcome {
    struct map_node by_request;
    uint8_t request_id[REQUEST_ID_BYTES];
    uint64_t group;
    uint64_t slot;
    uint64_t expires_ms;
};

static struct bytes id_of(const struct outcome *outcome)
{
    return bytes_of(outcome->request_id, REQUEST_ID_BYTES);
}

/* By the half of the hash that the maps do not use. */
static struct map *shard_for(struct host *host, struct bytes request_id)
{
    return &host->outcomes[(XXH3_64bits(request_id.data, request_id.len) >> 32) % OUTCOME_SHARDS];
}

static void add(struct map *map, struct outcome *outcome)
{
    map_add(map, &outcome->by_request, id_of(outcome));
}

static struct outcome *outcome_new(const uint8_t *request_id, uint64_t group, uint64_t slot)
{
    struct outcome *outcome = memory_alloc(sizeof *outcome);
    memcpy(outcome->request_id, request_id, REQUEST_ID_BYTES);
    outcome->group = group;
    outcome->slot = slot;
    return outcome;
}

static void erase(struct host *host, struct outcome *outcome)
{
    struct host_key key = outcome_key(outcome->group, outcome->slot);
    store_erase(host->store, HOST_KEY(key));
    map_remove(shard_for(host, id_of(outcome)), &outcome->by_request);
    free(outcome);
}

/* Takes `outcome`, which is in the store. */
static void index_stored(struct host *host, struct outcome *outcome)
{
    struct map *shard = shard_for(host, id_of(outcome));
    struct outcome *known = map_find(shard, id_of(outcome));
    if (known != NULL && known->group == outcome->group && known->slot == outcome->slot) {
        free(outcome);
        return;
    }
    /* The leader's window for this id ended before ours did. */
    if (known != NULL)
        erase(host, known);
    outcome->expires_ms = io_now_ms(host->io) + host->settings->request_window_s * 1000;
    add(shard, outcome);
}

void outcomes_propose(struct replica *replica, uint64_t slot, const Pb__Entry *entry)
{
    add(&replica->proposed_outcomes, outcome_new(entry->request_id.data, replica->id, slot));
}

void outcomes_apply(struct replica *replica, uint64_t slot, const Pb__Entry *entry)
{
    struct host *host = replica->host;
    buffer_assign(&host->packed, bytes_of_pb(entry->request_id));
    buffer_append_be64(&host->packed, io_wall_ms(host->io));
    buffer_append(&host->packed, bytes_of_pb(entry->outcome));
    struct host_key key = outcome_key(replica->id, slot);
    store_put(host->store, HOST_KEY(key), buffer_bytes(&host->packed));
    struct outcome *oldest = map_first(&replica->proposed_outcomes);
    index_stored(host, oldest != NULL && oldest->slot == slot
                           ? map_pop(&replica->proposed_outcomes)
                           : outcome_new(entry->request_id.data, replica->id, slot));
}

bool outcomes_is_record(struct bytes key, struct bytes value)
{
    return key.len == outcome_key(0, 0).len && value.len >= HEADER_BYTES;
}

static struct outcome *outcome_of_record(struct bytes key, struct bytes value)
{
    return outcome_new(value.data, load_be64(key.data + 1),
                       load_be64(key.data + 1 + sizeof(uint64_t)));
}

static bool is_stale(const struct host *host, struct bytes value)
{
    uint64_t applied_ms = load_be64(value.data + REQUEST_ID_BYTES);
    return io_wall_ms(host->io) > applied_ms + 2 * host->settings->request_window_s * 1000;
}

void outcomes_install(struct host *host, struct bytes key, struct bytes value)
{
    if (is_stale(host, value))
        return;
    store_put(host->store, key, value);
    index_stored(host, outcome_of_record(key, value));
}

int replica_find_outcome(struct replica *replica, struct bytes request_id, struct bytes *outcome)
{
    const struct outcome *found = map_find(&replica->proposed_outcomes, request_id);
    if (found != NULL) {
        const struct paxos_entry *logged = paxos_log_at(&replica->paxos.log, found->slot);
        const Pb__Entry *entry = message_unpack(&replica->host->scratch, &pb__entry__descriptor,
                                                bytes_of(logged->payload, logged->len));
        *outcome = bytes_of_pb(entry->outcome);
        return 0;
    }
    found = map_find(shard_for(replica->host, request_id), request_id);
    if (found == NULL)
        return ERR_NOT_FOUND;
    struct host_key key = outcome_key(found->group, found->slot);
    struct bytes stored;
    if (store_get(replica->host->store, HOST_KEY(key), &stored) < 0)
        return ERR_CORRUPT;
    *outcome = bytes_skip(stored, HEADER_BYTES);
    return 0;
}

static bool note_any(void *context, struct bytes key, struct bytes value)
{
    *(bool *)context = true;
    return false;
}

bool outcomes_remain_of(const struct host *host, uint64_t group)
{
    struct host_key first = outcome_key(group, 0);
    struct host_key last = outcome_key(group, UINT64_MAX);
    bool any = false;
    int rc = store_scan_keys(
        host->store, (struct store_range){HOST_KEY(first), HOST_KEY(last), false}, note_any, &any);
    return any || rc < 0;
}

struct loading {
    const struct host *host;
    struct buffer fresh; /* Of `struct outcome *`. */
    struct buffer stale; /* Of `struct host_key`. */
    bool damaged;
};

static bool collect(void *context, struct bytes key, struct bytes value)
{
    struct loading *loading = context;
    loading->damaged = !outcomes_is_record(key, value);
    if (loading->damaged)
        return false;
    bool stale = is_stale(loading->host, value);
    struct outcome *outcome = outcome_of_record(key, value);
    if (stale) {
        struct host_key kept = outcome_key(outcome->group, outcome->slot);
        buffer_append(&loading->stale, bytes_of(&kept, sizeof kept));
        free(outcome);
    } else {
        buffer_append(&loading->fresh, bytes_of(&outcome, sizeof(struct outcome *)));
    }
    return true;
}

int outcomes_load(struct host *host)
{
    struct loading loading = {.host = host};
    int rc = store_scan(host->store, (struct store_range){OUTCOMES_START, OUTCOMES_END, false},
                        collect, &loading);
    struct outcome **fresh = (void *)loading.fresh.data;
    for (size_t i = 0; i < loading.fresh.len / sizeof(struct outcome *); i++)
        index_stored(host, fresh[i]);
    const struct host_key *stale = (const void *)loading.stale.data;
    for (size_t i = 0; i < loading.stale.len / sizeof *stale; i++)
        store_erase(host->store, HOST_KEY(stale[i]));
    buffer_free(&loading.fresh);
    buffer_free(&loading.stale);
    return loading.damaged ? ERR_CORRUPT : rc;
}

static void expire_in(struct host *host, const struct map *shard, uint64_t now_ms)
{
    for (int i = 0; i < EXPIRED_PER_TICK_MAX / OUTCOME_SHARDS; i++) {
        struct outcome *oldest = map_first(shard);
        if (oldest == NULL || oldest->expires_ms > now_ms)
            return;
        erase(host, oldest);
    }
}

void outcomes_expire(struct host *host, uint64_t now_ms)
{
    for (size_t i = 0; i < OUTCOME_SHARDS; i++)
        expire_in(host, &host->outcomes[i], now_ms);
}

size_t outcomes_count(const struct host *host)
{
    size_t count = 0;
    for (size_t i = 0; i < OUTCOME_SHARDS; i++)
        count += map_count(&host->outcomes[i]);
    return count;
}

void outcomes_free(struct map *outcomes)
{
    for (struct outcome *outcome; (outcome = map_pop(outcomes)) != NULL;)
        free(outcome);
}
