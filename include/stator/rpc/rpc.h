/* Calls and one-way messages between daemons. Connections are made on demand and remade after a
 * failure; each begins by checking the cluster's id and that the node is the one expected.
 * Messages may be lost, and across connections reordered. Nothing is retried here. */
#pragma once

#include "stator/base/message.h"
#include "stator/base/settings.h"
#include "stator/io/io.h"
#include "stator/rpc/methods.h"

/* A write is known by its id, so that a repeat of it does not run again. */
#define REQUEST_ID_BYTES 16
/* As text, in hexadecimal. */
#define NODE_ID_DIGITS 16

struct rpc;
/* A destination. It lives as long as its rpc. */
struct rpc_peer;

/* Whom to answer. Copy it to answer later. */
struct rpc_caller {
    uint64_t node;
    uint64_t connection;
    uint64_t call;
    enum rpc_method method;
};

/* Messages given to callbacks are valid during the call only. */
typedef void (*rpc_handler_fn)(void *context, const struct rpc_caller *caller, const void *request);
/* `reply` is NULL unless `rc` is 0. Only after ERR_UNREACHABLE is it sure that nothing was sent. */
typedef void (*rpc_done_fn)(void *context, uint64_t tag, int rc, const void *reply);

struct rpc_completion {
    rpc_done_fn done;
    void *context; /* Must outlive the rpc: a shorter-lived owner is found by `tag`. */
    uint64_t tag;
    uint64_t timeout_ms;
};

/* Bulk transfers have their own connection, so that they never hold up a heartbeat. */
enum rpc_lane {
    RPC_LANE_MAIN,
    RPC_LANE_BULK,
    RPC_LANE_COUNT
};

struct rpc *rpc_new(struct io *io, uint64_t node, Pb__Role role, const char *az);
/* Listens where the settings say. On failure, logs what to change. */
int rpc_listen(struct rpc *rpc, const struct settings *settings);
/* Drops calls in flight without completing them. */
void rpc_free(struct rpc *rpc);

const Pb__Node *rpc_self(const struct rpc *rpc);
uint64_t rpc_cluster(const struct rpc *rpc);
/* From now on, peers of any other cluster are refused. */
void rpc_join_cluster(struct rpc *rpc, uint64_t cluster);

struct rpc_peer *rpc_peer_at(struct rpc *rpc, const char *address);
struct rpc_peer *rpc_peer_of(struct rpc *rpc, uint64_t node, enum rpc_lane lane);
/* Starts connecting, unless there is a connection or one has just failed. */
void rpc_peer_dial(struct rpc_peer *peer);
/* When the peer last sent anything on its present connection; 0 if there is none. */
uint64_t rpc_peer_heard_ms(const struct rpc_peer *peer);
/* Says where a node is. Ignored while the address we have is known to work. */
void rpc_learn_address(struct rpc *rpc, uint64_t node, const char *address);
/* The empty string if it is not known. */
const char *rpc_address_of(struct rpc *rpc, uint64_t node);
/* Rises whenever an address changes. */
uint64_t rpc_address_changes(const struct rpc *rpc);

void rpc_handle(struct rpc *rpc, enum rpc_method method, rpc_handler_fn handler, void *context);
void rpc_send(struct rpc_peer *peer, enum rpc_method method, const ProtobufCMessage *message);
/* The completion runs exactly once, later. */
void rpc_call(struct rpc_peer *peer, enum rpc_method method, const ProtobufCMessage *request,
              struct rpc_completion completion);
/* Does nothing if the caller's connection has closed. */
void rpc_reply(struct rpc *rpc, const struct rpc_caller *caller, const ProtobufCMessage *reply);
void rpc_reply_status(struct rpc *rpc, const struct rpc_caller *caller, Pb__Status status);
bool rpc_caller_connected(const struct rpc *rpc, const struct rpc_caller *caller);
/* During a handler: the latest that our clock can have read when the caller's io_now_ms read
 * `their_ms`, judging by the promptest of its requests. So clocks need not agree. */
uint64_t rpc_latest_sent_ms(struct rpc *rpc, const struct rpc_caller *caller, uint64_t their_ms);

/* "router", "storage" and so on. */
const char *rpc_role_name(Pb__Role role);
