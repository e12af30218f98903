#pragma once

#include <inttypes.h>

#include "stator/base/error.h"
#include "stator/base/invariant.h"
#include "stator/base/map.h"
#include "stator/base/memory.h"
#include "stator/io/collector.h"
#include "stator/paxos/paxos.h"
#include "stator/replica/host.h"
#include "stator/wal/wal.h"

#define TICK_MS 20
/* A map stops the loop while it grows, for 13 ms at 130,000 entries. Shards grow one at a time. */
#define OUTCOME_SHARDS 64

/* The first byte of the host's own keys. A group's id follows, and for an outcome its slot. */
enum key_space {
    KEY_CHECKPOINT,
    KEY_GROUP_STATE,
    KEY_TOMBSTONE,
    KEY_OUTCOME,
    KEY_NOTE
};

/* What follows the group's id in a note's key. */
enum notes_part {
    NOTES_INHERITED,
    NOTES_OWN,
    NOTES_END
};

#define OUTCOMES_START BYTES("\3")
#define OUTCOMES_END BYTES("\4")
_Static_assert(KEY_OUTCOME == 3, "outcomes lie between their bounds");

struct host_key {
    uint8_t bytes[17];
    size_t len;
};

#define HOST_KEY(key) bytes_of((key).bytes, (key).len)

static inline struct host_key group_key(enum key_space space, uint64_t group)
{
    struct host_key key = {.bytes = {(uint8_t)space}, .len = 9};
    store_be64(key.bytes + 1, group);
    return key;
}

static inline struct host_key outcome_key(uint64_t group, uint64_t slot)
{
    struct host_key key = group_key(KEY_OUTCOME, group);
    store_be64(key.bytes + key.len, slot);
    key.len += sizeof slot;
    return key;
}

struct held_reply {
    TAILQ_ENTRY(held_reply) link;
    uint64_t until; /* A slot, or a WAL position. */
    struct rpc_caller caller;
    ProtobufCMessage *reply;
    const ProtobufCMessage *in_doubt;
};
TAILQ_HEAD(held_replies, held_reply);

struct copy {
    struct buffer next_outcome;
    struct buffer next_note;         /* Empty once all have come. */
    struct buffer next_key, end_key; /* The data that is still to come. */
    uint64_t began_slot;             /* We apply those after it, and so have their outcomes. */
    uint64_t highest_slot;
    uint64_t request; /* Of the chunk on its way, or 0. Nothing is applied meanwhile. */
    uint64_t retry_ms;
    size_t source;
    uint64_t checkpoint; /* The one that makes the finished copy durable, or 0. */
};

struct scrub {
    struct buffer start, end; /* Of the last slice applied. */
    uint64_t proposed;        /* The slot of the last slice that we proposed, */
    uint64_t ballot;          /* and its ballot. */
    uint64_t due_ms;
    uint64_t compare_after_ms;
    struct scrub_vote {
        uint64_t node, slot, digest;
    } own, votes[2];
};

struct damage {
    struct buffer start, end; /* Empty if none is known. */
    bool diverged;            /* No checksum would stop it being served. */
    uint64_t allow_after_ms;  /* The leader's: another member's repair. */
};

struct replica {
    struct map_node by_id;
    uint64_t id;
    RB_ENTRY(replica) by_start; /* Unless it has split. */
    struct host *host;
    Pb__Group *group;
    struct buffer summary;
    struct paxos paxos;
    uint64_t applied;
    uint64_t evicted;
    struct replica_state announced;
    bool unsaved; /* Changed since the last checkpoint. */
    bool dirty;   /* Waits for a flush. */
    TAILQ_ENTRY(replica) dirty_link;

    /* The leader's. */
    uint64_t led_ballot;
    struct map pending; /* Keys with unapplied writes. */
    struct buffer pending_summary;
    struct map proposed_outcomes;
    bool sealed; /* A split or a new definition has been proposed. */
    uint32_t health;
    struct held_replies replies;

    struct copy copy;
    struct scrub scrub;
    struct damage damage;
    struct {
        uint64_t as_of_ms; /* We have applied what the leader had committed then. */
        uint64_t target_slot;
        uint64_t target_ms;
    } freshness;
};

/* A flush's writes, on their way to disk. */
struct awaited_sync {
    uint64_t position;
    uint64_t group;
    struct paxos_mark mark;
};

struct host {
    struct io *io;
    struct host_config config;
    const struct settings *settings;
    uint64_t node;
    uint64_t cluster;
    struct folder *folder;
    struct store *store;
    struct wal *wal;
    struct rpc *rpc;
    bool started; /* Recovery is over. */
    struct map replicas;
    uint64_t replicas_freed; /* Pointers to replicas stay good while this does not change. */
    RB_HEAD(replica_tree, replica) ranges;
    struct map outcomes[OUTCOME_SHARDS];
    struct arena scratch;
    struct buffer packed;
    uint64_t last_tag;

    TAILQ_HEAD(, replica) dirty;
    struct io_timer flush;
    struct io_timer tick;
    bool dozing;          /* The next tick is further off than usual. */
    uint64_t scan_due_ms; /* No replica needs the tick before this. */
    struct heartbeats *heartbeats;
    struct metrics_collector collector;
    struct io_timer scrub;
    struct io_timer repair;
    uint64_t scrubbed; /* The group whose pass is under way. */
    struct buffer awaited_syncs;
    struct held_replies replies;
    struct map late_messages;
    struct map erasures;
    Pb__NodeState *saved_node;
    uint64_t saved_address_changes;
    uint64_t copy_after_ms;
    size_t copies_in_flight;
    uint64_t synced_ms;
    uint64_t usual_reusable_bytes; /* In LMDB, when the disk last had its whole reserve. */
    uint64_t stop_by_ms;           /* 0 unless stopping. */

    bool was_read; /* Since a checkpoint last looked. */
    struct {
        enum {
            CHECKPOINT_IDLE,
            CHECKPOINT_WAITING, /* For the WAL, for space, or for its next slice to be due. */
            CHECKPOINT_WRITING
        } state;
        bool wanted, awaited;     /* By a copy: the next one, and this one. */
        bool wanted_whole, whole; /* Not in slices: likewise. */
        bool next_has_split, has_split;
        uint64_t started, finished; /* Counts. */
        uint64_t replay, floor;
        uint64_t sliced_ms, read_ms;
        uint64_t retry_ms;
    } checkpoint;
};

/* host.c */
uint64_t host_append(struct host *host, uint64_t group, Pb__WalRecord *record);
void host_put_message(struct host *host, struct host_key key, const ProtobufCMessage *message);
void host_deliver_syncs(struct host *host);
void host_flush(void *context);
/* On the disk or below `store_size_mb`, whichever is less. */
uint64_t host_free_bytes(const struct host *host);
/* Has the tick come back to the replica when it needs that. */
void host_note_deadline(const struct replica *replica);
/* Logs why, and stops the process. */
void host_fail(struct host *host, const char *what, int rc);
void held_replies_add(struct held_replies *queue, uint64_t until, const struct rpc_caller *caller,
                      const ProtobufCMessage *reply, const ProtobufCMessage *in_doubt);
/* Sends the replies held until `reached` or earlier. */
void held_replies_send(struct held_replies *queue, struct rpc *rpc, uint64_t reached);
/* With an `rpc`, tells the callers that they are in doubt. */
void held_replies_abandon(struct held_replies *queue, struct rpc *rpc);

/* replica.c */
struct replica *replica_new(struct host *host, const Pb__Group *group);
void replica_free(struct replica *replica);
void replica_touch(struct replica *replica);
void replica_flush(struct replica *replica);
/* `now_ms` was read after the message came. `description` goes with a message that may make us
 * hollow. */
void replica_receive(struct replica *replica, uint64_t now_ms, const struct paxos_message *message,
                     const Pb__Group *description, struct paxos_effects *effects);
/* Applies what has committed. ERR_VERSION at an entry that this build cannot understand. */
int replica_apply(struct replica *replica);
/* The message points into the replica and the host's scratch arena. */
Pb__GroupState *replica_describe(struct replica *replica);
void replica_record_state(struct replica *replica);
void replica_record_commit(struct replica *replica, uint64_t slot);
void replica_announce(struct replica *replica);

/* gauges.c */
void gauges_collect_host(void *context);

/* leading.c */
void leading_applied(struct replica *replica, struct bytes key, uint64_t slot);
/* Looks at the members again, and has any change announced. */
void leading_check_health(struct replica *replica, uint64_t now_ms);
/* Forgets what was proposed and not applied. */
void leading_end(struct replica *replica, struct rpc *rpc);

/* outcomes.c */
void outcomes_propose(struct replica *replica, uint64_t slot, const Pb__Entry *entry);
void outcomes_apply(struct replica *replica, uint64_t slot, const Pb__Entry *entry);
bool outcomes_is_record(struct bytes key, struct bytes value);
void outcomes_install(struct host *host, struct bytes key, struct bytes value);
bool outcomes_remain_of(const struct host *host, uint64_t group);
/* Indexes what the store holds. */
int outcomes_load(struct host *host);
void outcomes_expire(struct host *host, uint64_t now_ms);
size_t outcomes_count(const struct host *host);
void outcomes_free(struct map *outcomes);

/* transport.c */
void transport_start(struct host *host);
void transport_send(struct replica *replica, const struct paxos_effects *effects);
bool transport_would_join(const struct host *host, uint64_t group);
void transport_free(struct host *host);

/* heartbeat.c */
void heartbeat_start(struct host *host);
/* The replica has begun to lead, and asks for its lease at the end of this turn. */
void heartbeat_note_leader(struct replica *replica);
void heartbeat_free(struct heartbeats *heartbeats);

/* checkpoint.c */
void checkpoint_advance(struct host *host);
/* The most WAL between two checkpoints, and so the most that is worth keeping for reuse. */
uint64_t checkpoint_wal_bytes_max(const struct host *host);
/* Whether writes come faster than checkpoints can take them. */
bool checkpoint_is_behind(const struct host *host);
/* Whether a restart would have little to replay. */
bool checkpoint_is_recent(const struct host *host);

/* node_record.c */
void node_record_note_peers(struct host *host);
/* Records where the members are, unless that is done. */
void node_record_note_members(struct host *host, const Pb__Group *group);
void node_record_write(struct host *host);

/* recovery.c */
int recovery_run(struct host *host, const struct wal_config *wal_config);

/* copy.c and copy_source.c */
void copy_start_serving(struct host *host);
/* Makes the replica hollow until its data in [start, end) has been replaced. */
void copy_begin(struct replica *replica, struct bytes start, struct bytes end);
bool copy_awaits_key(const struct replica *replica, struct bytes key);
bool copy_is_wanted(const struct replica *replica);
void copy_advance(struct replica *replica);
void copy_free(struct copy *copy);

/* groups.c */
void groups_start(struct host *host);
/* `node` says that it has no replica of the group. */
void groups_invite(struct replica *replica, uint64_t node);
void groups_forget(struct host *host, uint64_t id, const Pb__Tombstone *tombstone);
/* `out` never has a range. */
bool groups_find_tombstone(const struct host *host, uint64_t group, Pb__Tombstone *out);

/* reshape.c */
struct paxos_roster reshape_roster_of(const Pb__Group *group);
paxos_roster_fn reshape_roster_in;
/* Takes a committed description of the group, unless we have a later one. */
void reshape_adopt(struct replica *replica, const Pb__Group *group);

/* scrub.c */
void scrub_start(struct host *host);
void scrub_apply(struct replica *replica, uint64_t slot, const Pb__KeyRange *slice);
void scrub_free(struct scrub *scrub);

/* repair.c */
void repair_start(struct host *host);
/* Returns `rc`, the result of a read of the store, having noted any damage. */
int repair_check_read(struct replica *replica, int rc);
void repair_note_divergence(struct replica *replica, struct bytes start, struct bytes end);
bool repair_is_needed(const struct replica *replica);
/* Whether any key from `first` to `last` is known to be wrong. */
bool repair_forbids(const struct replica *replica, struct bytes first, struct bytes last);
void repair_inherit(struct replica *child, const struct replica *parent);
void repair_forget(struct damage *damage);

/* notes.c */
struct host_key notes_bound(uint64_t group, enum notes_part part);
int notes_inherit(struct replica *child, const struct replica *parent);

/* ranges.c */
void ranges_claim(struct replica *replica);
void ranges_release(struct replica *replica);
bool ranges_overlap(struct host *host, const Pb__Group *group);

/* erasure.c */
void erasure_schedule(struct host *host, const Pb__Group *group);
/* NULL unless the group's range has yet to be erased. */
const Pb__Group *erasure_of(const struct host *host, uint64_t group);
bool erasure_overlaps(const struct host *host, const Pb__Group *group);
void erasure_continue(struct host *host);
void erasure_free_all(struct host *host);
/* Erases keys of `range`, one for each of `budget`. Returns 1 if more remain, and sets `next`. */
int erasure_erase_some(struct host *host, struct store_range range, size_t *budget,
                       struct buffer *next);
