/* A node that holds replicas: its data folder, WAL, store and RPC endpoint, and everything done
 * once for all its groups (heartbeats, checkpoints, copies). Storage and metadata both are one. */
#pragma once

#include "stator/replica/replica.h"

struct host;

struct host_config {
    Pb__Role role;
    const struct settings *settings;
    uint64_t segment_bytes;
    /* The replica is new, or something in its `replica_state` has changed. */
    void (*on_change)(void *context, struct replica *replica);
    /* Optional. A replica that leads has applied more of its log. */
    void (*on_progress)(void *context, struct replica *replica);
    /* Optional. Whether to accept an invitation to this group. */
    bool (*admits)(void *context, const Pb__Group *group);
    /* Optional. The replica was dropped and is about to be freed. */
    void (*on_drop)(void *context, struct replica *replica);
    /* Optional. An entry is about to change `key`. */
    void (*on_overwrite)(void *context, struct replica *replica, struct bytes key);
    void *context;
};

/* Recovers from `settings->dir` and starts listening. A damaged folder is set aside, and the node
 * starts empty under a new id. On failure, logs what to change. */
int host_open(struct io *io, const struct host_config *config, struct host **out);
/* Hands over every group that it leads, concludes the WAL, and exits. */
void host_stop(struct host *host);
void host_free(struct host *host);

struct rpc *host_rpc(const struct host *host);
/* For store_touch alone: all else goes through a replica. */
struct store *host_store(const struct host *host);
/* Binds the folder to a cluster for good. Must precede any group. */
void host_join_cluster(struct host *host, uint64_t cluster);
struct replica *host_find(const struct host *host, uint64_t group);
/* The replica whose range holds `key`, or with `just_before` the last key before it; or NULL. */
struct replica *host_find_owner(struct host *host, struct bytes key, bool just_before);
/* For good, rather than by eviction. */
bool host_has_dropped(const struct host *host, uint64_t group);
/* Whether it is down to its reserve of space, as last measured. */
bool host_is_short_of_space(const struct host *host);

/* Makes an empty replica, unless there is one. ERR_DENIED if we have left the group or others own
 * its keys; ERR_INVALID if the group is malformed or we are no member. */
int host_create(struct host *host, const Pb__Group *group);
/* Erases a replica's data and leaves a tombstone, so that it never comes back. */
void host_drop(struct host *host, uint64_t group);
/* The same, but we may be invited again. As of the committed entry that `slot` and `ballot` name,
 * we were no member. ERR_DENIED if our log has gone past it. */
int host_evict(struct host *host, uint64_t group, uint64_t slot, uint64_t ballot);
/* Sends `reply` once every change so far is on disk. */
void host_reply_when_durable(struct host *host, const struct rpc_caller *caller,
                             const ProtobufCMessage *reply);
