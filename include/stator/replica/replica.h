/* One member of one replication group: a range of keys, changed only through the group's log.
 * A replica lives until its host drops it; values read last as long as the store's do. */
#pragma once

#include "disk.pb-c.h"
#include "stator/rpc/rpc.h"
#include "stator/store/store.h"

/* Stored keys that begin with a lower byte are the host's own. */
#define REPLICA_KEY_FIRST_BYTE_MIN 0x10

struct replica;

/* Besides its range, a group has notes: keys that only it can write, and that are copied with it.
 * When it splits, both children get those that are inherited. */
struct note_kind {
    uint8_t letter;
    bool inherited;
};

struct note_key {
    uint8_t bytes[19];
};

#define NOTE_KEY(key) bytes_of((key).bytes, sizeof(key).bytes)

/* Notes of one kind are in the order of their ids. */
struct note_key replica_note_key(const struct replica *replica, struct note_kind kind, uint64_t id);

static inline uint64_t note_key_id(struct bytes key)
{
    return load_be64(key.data + key.len - sizeof(uint64_t));
}

struct replica_state {
    uint64_t ballot;
    uint64_t epoch; /* Of its group. */
    bool leading;   /* And able to serve. */
    bool copying;
    uint32_t health; /* Changes whenever replica_member_health does. */
};

struct member_health {
    bool quiet;
    bool caught_up;
    bool whole;
};

/* NULL if `node` is no member. */
const Pb__Member *group_member_of(const Pb__Group *group, uint64_t node);

/* These two are as of the last entry applied, and last until the next. */
const Pb__Group *replica_group(const struct replica *replica);
struct bytes replica_summary(const struct replica *replica);
struct replica_state replica_state(const struct replica *replica);
/* The leader's view of one of replica_group's members. */
struct member_health replica_member_health(const struct replica *replica, size_t index);
/* Names a committed entry at which the group was as replica_group has it; zeros if we know none. */
void replica_last_applied(const struct replica *replica, uint64_t *slot, uint64_t *ballot);
/* The leader as far as this member knows, or 0. */
uint64_t replica_leader(const struct replica *replica);
/* Starts passing leadership to `node`. False if that cannot be done now. */
bool replica_hand_over(struct replica *replica, uint64_t node);

/* These read committed state. Afterwards, ask one of the next two whether it may be served. */
int replica_get(struct replica *replica, struct bytes key, struct bytes *value);
int replica_scan(struct replica *replica, struct store_range range, store_visit_fn visit,
                 void *context);
/* Whether what was just read reflects every acknowledged write. */
bool replica_is_current(const struct replica *replica);
/* Whether it reflects all that was committed `age_ms` ago. */
bool replica_is_recent(const struct replica *replica, uint64_t age_ms);

/* 0 if a write may be evaluated and proposed; otherwise ERR_NOT_LEADER or ERR_BUSY. */
int replica_check_write(const struct replica *replica);
/* The leader's view for evaluating a write: it includes entries that have not committed. */
int replica_get_latest(struct replica *replica, struct bytes key, struct bytes *value);
/* Visits, in no order, the keys that have a write not yet applied. An erasure has an empty value.
 */
void replica_visit_pending(struct replica *replica, struct store_range range, store_visit_fn visit,
                           void *context);
struct bytes replica_latest_summary(const struct replica *replica);
/* The slot of the last entry proposed. */
uint64_t replica_last_slot(const struct replica *replica);
/* Returns the entry's slot. */
uint64_t replica_propose(struct replica *replica, const Pb__Entry *entry);
/* Proposes what the group is to become. Members come in as learners, and at most one gains or
 * loses its vote, never the leader; otherwise ERR_INVALID. ERR_BUSY while an earlier change is not
 * applied or the new voters are not ready, or an error of replica_check_write. */
int replica_change_group(struct replica *replica, const Pb__Group *next);
/* Proposes the group's last entry, which gives its keys to two new groups. Fails likewise. */
int replica_split(struct replica *replica, struct bytes key, struct bytes left_summary,
                  struct bytes right_summary);
/* Finds what was logged for a request, committed or not. ERR_NOT_FOUND if nothing was. */
int replica_find_outcome(struct replica *replica, struct bytes request_id, struct bytes *outcome);
/* Sends `reply` once every entry proposed so far is applied, or `in_doubt` if leadership is lost
 * first. `reply` is copied; `in_doubt` must be static. */
void replica_reply_when_applied(struct replica *replica, const struct rpc_caller *caller,
                                const ProtobufCMessage *reply, const ProtobufCMessage *in_doubt);
