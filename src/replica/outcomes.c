/* Exactly once: what each recent request was answered with, stored by (group, slot) as the
 * request's id and then the outcome, and indexed in memory by id.
 *
 * Each replica expires them by its own steady clock, counting from when it learnt of them. That is
 * never before they were proposed, so no wall clock can cut the window short. */
#include "internal.h"

#define EXPIRED_PER_TICK_MAX 4096

struct outcome {
    struct map_node by_request;
    uint8_t request_id[REQUEST_ID_BYTES];
    uint64_t slot;
    uint64_t expires_ms; /* 0 until it is applied. */
};

static void forget(struct replica *replica, struct outcome *outcome)
{
    map_remove(&replica->outcomes, &outcome->by_request);
    free(outcome);
}

static void remember(struct replica *replica, struct bytes request_id, uint64_t slot, bool applied)
{
    struct host *host = replica->host;
    struct outcome *outcome = map_find(&replica->outcomes, request_id);
    if (outcome != NULL && outcome->slot != slot) {
        /* The leader's window for this id ended before ours did. */
        struct host_key key = outcome_key(replica->id, outcome->slot);
        store_erase(host->store, HOST_KEY(key));
        forget(replica, outcome);
        outcome = NULL;
    }
    if (outcome == NULL) {
        outcome = memory_alloc(sizeof *outcome);
        memcpy(outcome->request_id, request_id.data, REQUEST_ID_BYTES);
        outcome->slot = slot;
        map_add(&replica->outcomes, &outcome->by_request,
                bytes_of(outcome->request_id, REQUEST_ID_BYTES));
    }
    outcome->expires_ms =
        applied ? io_now_ms(host->io) + host->settings->request_window_s * 1000 : 0;
}

void outcomes_propose(struct replica *replica, uint64_t slot, const Pb__Entry *entry)
{
    remember(replica, bytes_of_pb(entry->request_id), slot, false);
}

void outcomes_apply(struct replica *replica, uint64_t slot, const Pb__Entry *entry)
{
    struct host *host = replica->host;
    buffer_assign(&host->packed, bytes_of_pb(entry->request_id));
    buffer_append(&host->packed, bytes_of_pb(entry->outcome));
    struct host_key key = outcome_key(replica->id, slot);
    store_put(host->store, HOST_KEY(key), buffer_bytes(&host->packed));
    remember(replica, bytes_of_pb(entry->request_id), slot, true);
}

int replica_find_outcome(struct replica *replica, struct bytes request_id, struct bytes *outcome)
{
    const struct outcome *found = map_find(&replica->outcomes, request_id);
    if (found == NULL)
        return ERR_NOT_FOUND;
    if (found->slot > replica->applied) {
        const struct paxos_entry *logged = paxos_log_at(&replica->paxos.log, found->slot);
        const Pb__Entry *entry = message_unpack(&replica->host->scratch, &pb__entry__descriptor,
                                                bytes_of(logged->payload, logged->len));
        *outcome = bytes_of_pb(entry->outcome);
        return 0;
    }
    struct host_key key = outcome_key(replica->id, found->slot);
    struct bytes stored;
    if (store_get(replica->host->store, HOST_KEY(key), &stored) < 0)
        return ERR_CORRUPT;
    *outcome = bytes_skip(stored, REQUEST_ID_BYTES);
    return 0;
}

void outcomes_forget_unapplied(struct replica *replica)
{
    MAP_FOREACH (struct outcome, outcome, &replica->outcomes) {
        if (outcome->expires_ms == 0)
            forget(replica, outcome);
    }
}

static bool collect_id(void *context, struct bytes key, struct bytes value)
{
    buffer_append(context, bytes_skip(key, key.len - sizeof(uint64_t)));
    buffer_append(context, bytes_of(value.data, REQUEST_ID_BYTES));
    return true;
}

int outcomes_load(struct replica *replica)
{
    outcomes_free(replica);
    struct host_key first = outcome_key(replica->id, 0);
    struct host_key last = outcome_key(replica->id, UINT64_MAX);
    struct buffer found = {0};
    int rc = store_scan(replica->host->store,
                        (struct store_range){HOST_KEY(first), HOST_KEY(last), false}, collect_id,
                        &found);
    for (size_t at = 0; at < found.len; at += sizeof(uint64_t) + REQUEST_ID_BYTES)
        remember(replica, bytes_of(found.data + at + sizeof(uint64_t), REQUEST_ID_BYTES),
                 load_be64(found.data + at), true);
    buffer_free(&found);
    return rc;
}

void outcomes_expire(struct replica *replica, uint64_t now_ms)
{
    for (int i = 0; i < EXPIRED_PER_TICK_MAX; i++) {
        struct outcome *oldest = map_first(&replica->outcomes);
        if (oldest == NULL || oldest->expires_ms == 0 || oldest->expires_ms > now_ms)
            return;
        struct host_key key = outcome_key(replica->id, oldest->slot);
        store_erase(replica->host->store, HOST_KEY(key));
        forget(replica, oldest);
    }
}

void outcomes_free(struct replica *replica)
{
    for (struct outcome *outcome; (outcome = map_pop(&replica->outcomes)) != NULL;)
        free(outcome);
}
