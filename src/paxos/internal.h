#pragma once

#include "stator/base/invariant.h"
#include "stator/paxos/paxos.h"

/* One call into the state machine. */
struct step {
    struct paxos *paxos;
    uint64_t now_ms;
    struct paxos_effects *effects;
};

typedef void handler_fn(struct step *step, struct paxos_member *from,
                        const struct paxos_message *message);

static inline size_t majority(const struct paxos *paxos)
{
    return paxos->member_count / 2 + 1;
}

static inline struct paxos_member *self_of(struct paxos *paxos)
{
    return &paxos->members[paxos->self];
}

static inline uint64_t last_ballot(const struct paxos *paxos)
{
    return paxos_log_ballot(&paxos->log, paxos->log.last_slot);
}

static inline bool may_campaign(const struct paxos *paxos)
{
    return !paxos->hollow && !paxos->reluctant;
}

/* paxos.c */
struct paxos_member *paxos_member(struct paxos *paxos, uint64_t node);
void paxos_send(struct step *step, uint64_t to, struct paxos_message message);
/* The highest value that a majority of `values`, one for each member, has reached. */
uint64_t paxos_majority_value(const struct paxos *paxos, const uint64_t *values);
/* Describes as many entries after `slot` as one message takes. */
struct paxos_message paxos_entries_after(const struct paxos *paxos, enum paxos_kind kind,
                                         uint64_t slot);

/* acceptor.c */
handler_fn acceptor_on_poll, acceptor_on_prepare, acceptor_on_fetch, acceptor_on_accept,
    acceptor_on_heartbeat;
void acceptor_promise(struct paxos *paxos, uint64_t ballot);
bool acceptor_is_bound(const struct step *step, uint64_t released);
/* Makes the log continue as `message` says. False if it lacks the message's prefix. */
bool acceptor_extend_log(struct paxos *paxos, const struct paxos_message *message);
void acceptor_flush(struct step *step);

/* candidate.c */
handler_fn candidate_on_willing, candidate_on_promise, candidate_on_entries, candidate_on_refuse,
    candidate_on_handover;
/* Becomes a follower that campaigns if it has heard from no leader by `from_ms`. */
void candidate_wait(struct paxos *paxos, uint64_t from_ms);
void candidate_outbid(struct step *step, uint64_t ballot);
void candidate_flush(struct step *step);

/* leader.c */
handler_fn leader_on_accepted, leader_on_mismatch, leader_on_grant;
void leader_begin(struct step *step);
void leader_flush(struct step *step);
