/* The entry points, and what the three roles share. */
#include "internal.h"

void paxos_init(struct paxos *paxos, const struct paxos_config *config)
{
    INVARIANT(config->member_count <= PAXOS_MEMBERS_MAX);
    *paxos = (struct paxos){
        .member_count = config->member_count, .lease_ms = config->lease_ms, .prng = {config->seed}};
    for (size_t i = 0; i < config->member_count; i++)
        paxos->members[i].node = config->members[i];
    const struct paxos_member *self = paxos_member(paxos, config->self);
    INVARIANT(self != NULL);
    paxos->self = (size_t)(self - paxos->members);
}

void paxos_start(struct paxos *paxos, uint64_t now_ms)
{
    paxos->written_promise = paxos->synced_promise = paxos->promised;
    paxos->written_slot = paxos->synced_slot = paxos->log.last_slot;
    /* We may have granted a lease just before the restart, and no longer know to whom. */
    paxos->grant.until_ms = paxos->grant.unknown_until_ms = now_ms + paxos->lease_ms;
    candidate_wait(paxos, paxos->grant.until_ms);
}

void paxos_start_new(struct paxos *paxos, uint64_t now_ms)
{
    candidate_wait(paxos, now_ms + paxos->lease_ms);
    if (paxos->self == 0)
        paxos->deadline_ms = now_ms;
}

void paxos_free(struct paxos *paxos)
{
    paxos_log_restart(&paxos->log, 0, 0);
}

struct paxos_member *paxos_member(struct paxos *paxos, uint64_t node)
{
    for (size_t i = 0; i < paxos->member_count; i++)
        if (paxos->members[i].node == node)
            return &paxos->members[i];
    return NULL;
}

void paxos_send(struct step *step, uint64_t to, struct paxos_message message)
{
    INVARIANT(step->effects->message_count < PAXOS_MESSAGES_MAX);
    message.peer = to;
    step->effects->messages[step->effects->message_count++] = message;
}

uint64_t paxos_majority_value(const struct paxos *paxos, const uint64_t *values)
{
    uint64_t best = 0;
    for (size_t i = 0; i < paxos->member_count; i++) {
        size_t reached = 0;
        for (size_t j = 0; j < paxos->member_count; j++)
            reached += values[j] >= values[i];
        if (reached >= majority(paxos))
            best = MAX(best, values[i]);
    }
    return best;
}

struct paxos_message paxos_entries_after(const struct paxos *paxos, enum paxos_kind kind,
                                         uint64_t slot)
{
    const struct paxos_log *log = &paxos->log;
    uint64_t end = slot;
    while (end < log->last_slot && paxos_log_bytes(log, slot, end) < PAXOS_MESSAGE_BYTES)
        end++;
    return (struct paxos_message){.kind = kind,
                                  .ballot = paxos->promised,
                                  .slot = slot,
                                  .slot_ballot = paxos_log_ballot(log, slot),
                                  .count = end - slot};
}

static struct step begin_step(struct paxos *paxos, uint64_t now_ms, struct paxos_effects *effects)
{
    memset(effects, 0, offsetof(struct paxos_effects, messages));
    return (struct step){paxos, now_ms, effects};
}

void paxos_receive(struct paxos *paxos, uint64_t now_ms, const struct paxos_message *message,
                   struct paxos_effects *effects)
{
    static handler_fn *const handlers[] = {
        [PAXOS_POLL] = acceptor_on_poll,          [PAXOS_WILLING] = candidate_on_willing,
        [PAXOS_PREPARE] = acceptor_on_prepare,    [PAXOS_PROMISE] = candidate_on_promise,
        [PAXOS_FETCH] = acceptor_on_fetch,        [PAXOS_ENTRIES] = candidate_on_entries,
        [PAXOS_ACCEPT] = acceptor_on_accept,      [PAXOS_ACCEPTED] = leader_on_accepted,
        [PAXOS_MISMATCH] = leader_on_mismatch,    [PAXOS_REFUSE] = candidate_on_refuse,
        [PAXOS_HANDOVER] = candidate_on_handover, [PAXOS_HEARTBEAT] = acceptor_on_heartbeat,
        [PAXOS_GRANT] = leader_on_grant,
    };
    struct step step = begin_step(paxos, now_ms, effects);
    struct paxos_member *from = paxos_member(paxos, message->peer);
    bool known = (size_t)message->kind < COUNT_OF(handlers) && handlers[message->kind] != NULL;
    if (known && from != NULL && from != self_of(paxos))
        handlers[message->kind](&step, from, message);
}

void paxos_synced(struct paxos *paxos, const struct paxos_mark *mark)
{
    paxos->synced_promise = MAX(paxos->synced_promise, mark->promised);
    /* Under a later promise the entry may have been overwritten and then written again, and the
     * disk may still be in between. That promise's own mark is on its way. */
    if (mark->promised == paxos->promised &&
        paxos_log_has(&paxos->log, mark->slot, mark->slot_ballot))
        paxos->synced_slot = MAX(paxos->synced_slot, mark->slot);
}

static bool has_unwritten(const struct paxos *paxos)
{
    return paxos->written_promise != paxos->promised || paxos->written_slot != paxos->log.last_slot;
}

static void request_write(struct step *step)
{
    struct paxos *paxos = step->paxos;
    struct paxos_effects *effects = step->effects;
    effects->write = true;
    effects->write_promise = paxos->written_promise != paxos->promised;
    effects->write_from = MAX(paxos->written_slot, paxos->log.base_slot) + 1;
    effects->mark = (struct paxos_mark){paxos->promised, paxos->log.last_slot, last_ballot(paxos)};
    paxos->written_promise = paxos->promised;
    paxos->written_slot = paxos->log.last_slot;
}

void paxos_flush(struct paxos *paxos, uint64_t now_ms, struct paxos_effects *effects)
{
    struct step step = begin_step(paxos, now_ms, effects);
    if (paxos->role != PAXOS_LEADER)
        candidate_flush(&step);
    if (paxos->role == PAXOS_LEADER)
        leader_flush(&step);
    else
        acceptor_flush(&step);
    if (has_unwritten(paxos))
        request_write(&step);
}

bool paxos_is_idle(const struct paxos *paxos)
{
    if (paxos->role == PAXOS_LEADER)
        return paxos->settled == paxos->log.last_slot && paxos->lead.successor == 0;
    return paxos->role == PAXOS_FOLLOWER && paxos->deadline_ms != 0 && !has_unwritten(paxos);
}
