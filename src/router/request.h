/* A request in flight: an arena, a deadline, and the step to take next.
 * Each request ends in exactly one request_succeed or request_fail, which frees it. */
#pragma once

#include "arn.h"
#include "contributors.h"
#include "gzip.h"
#include "repeats.h"
#include "retries.h"
#include "shape.h"
#include "sigv4.h"
#include "stator/catalog/link.h"
#include "stator/catalog/regions.h"
#include "stator/catalog/routes.h"
#include "stator/io/turnstile.h"

#define CONTROL_TIMEOUT_MS 1000
#define CLIENT_GONE "The client closed its side of the connection while the request waited"

struct router {
    struct io *io;
    const struct settings *settings;
    struct rpc *rpc;
    struct metadata_link *link;
    struct http_server *http;
    struct gate *gate;
    struct monitor *monitor;
    struct json_parser *parser;
    struct digester *digester;
    struct sigv4 sigv4;
    struct sigv4_secret root_secret;
    struct directory *directory;
    struct audit *audit;
    struct gzip gzip;
    struct route_cache routes;
    struct regions regions;
    struct map lookups; /* In flight. */
    struct repeats repeats;
    struct meters *meters; /* NULL under `hardware` limits. */
    struct contributors contributors;
    struct activity *activity;
    struct console *console;
    struct retry_budget retry_budget;
    struct map requests;
    uint64_t id_prefix;
    uint64_t last_request;
    struct buffer output; /* The body of the response being made. */
    struct buffer scratch;
    struct io_timer exit_timer;
};

struct request;
typedef void request_step_fn(struct request *request);
/* `reply` is NULL unless `rc` is 0. */
typedef void request_reply_fn(struct request *request, int rc, const void *reply);

typedef void request_end_fn(struct request *part, struct failure failure);

struct request {
    struct map_node by_id;
    uint64_t id;
    struct router *router;
    uint64_t connection;
    bool accepts_gzip;
    bool cross_origin; /* It comes from a web page that may read the response. */
    struct arena arena;
    const struct operation *operation; /* NULL until it is known. */
    uint64_t account;                  /* The caller's. Table names are looked up in it. */
    struct caller *caller;             /* NULL for the root key, which no policy binds. */
    struct audit_entry *audit_entry;   /* Written when the request is answered. */
    const struct json *input;
    struct bytes table_name;         /* Followed by a NUL. */
    const struct http_request *http; /* During the operation's start only. */
    void *state;                     /* The operation's own, in the arena. */

    struct contribution contribution;
    uint64_t arrived_us;
    uint64_t drill_id; /* Of the drill that counts it, or 0. */
    bool injected;     /* That drill has failed it. */
    bool retried;      /* It, or one of its parts. */

    request_step_fn *step; /* What a retry runs again. */
    request_reply_fn *on_reply;
    struct rpc_peer *metadata_asked;
    struct admin_call *admin_call;
    struct retrier retrier;
    uint64_t deadline_ms;
    uint32_t retries;
    uint32_t lookups_timed_out;
    bool awaits_metadata;
    bool in_doubt;                  /* Something was sent that may yet take effect. */
    const char *throttling_reasons; /* JSON objects between commas, or NULL. */

    struct turnstile_lane *lane; /* Where it holds `places` of table_in_flight, or NULL. */
    uint32_t places;
    bool outlives_client; /* Its retries go on though nobody waits for them. */

    struct request *parent; /* Of a part; see request_fork. */
    request_end_fn *on_part_failed;
};

/* A new request that can be answered as `http` asks. */
struct request *request_receive(struct router *router, const struct http_request *http);
/* Unique among all routers' requests. The response's header and the logs give it in hexadecimal. */
void request_unique_id(const struct request *request, uint8_t id[REQUEST_ID_BYTES]);
const char *request_unique_id_text(struct request *request);
void request_hold_place(struct request *request);
/* NULL if the router does not know the request's table. */
struct cached_table *request_cached_table(const struct request *request);
/* Of the table with that name in the request's account. */
const char *request_table_arn(struct request *request, const char *name);
uint64_t request_left_ms(const struct request *request);
/* A part of a request, with calls and retries of its own and the same deadline and table. It has
 * no response: request_fail calls `on_failed` instead, and its owner ends it with request_free,
 * before the parent. */
struct request *request_fork(struct request *parent, request_end_fn *on_failed);
/* The reply to a call still in flight is dropped. */
void request_free(struct request *request);

/* Empties and returns the buffer for the response's body. */
struct buffer *request_output(struct request *request);
void request_succeed(struct request *request);
/* Answers, and leaves the request to its operation, which ends it with request_free. */
void request_succeed_early(struct request *request);
void request_fail(struct request *request, struct failure failure);
/* `members` is JSON that is added to the error's object. */
void request_fail_with(struct request *request, struct failure failure, struct bytes members);

/* Runs `step` again after a growing, jittered pause and when the budget allows, or fails if the
 * deadline comes first. */
void request_retry(struct request *request, const char *obstacle);
void request_call(struct request *request, struct rpc_peer *peer, enum rpc_method method,
                  const ProtobufCMessage *message, uint64_t timeout_ms, request_reply_fn *on_reply);
void request_ask_metadata(struct request *request, enum rpc_method method,
                          const ProtobufCMessage *message, request_reply_fn *on_reply);
/* Asks the catalog's leader for a Pb__FleetReply that has the nodes only. */
void request_ask_for_nodes(struct request *request, request_reply_fn *on_fleet);
/* The metadata daemon that was asked did not serve: retries with another. */
void request_retry_metadata(struct request *request);
/* The reply to a catalog read, or NULL if the read failed and is being retried. */
const Pb__CatalogReadReply *request_catalog_page(struct request *request, int rc,
                                                 const void *reply);

/* For a call that is not the request's own: fails it at its deadline, unless it stops waiting. */
void request_wait_for_metadata(struct request *request);
void request_stop_waiting(struct request *request);
/* Why a request that needed metadata has failed. */
const char *request_metadata_obstacle(const struct request *request);
