#include "gate.h"

#include <ctype.h>
#include <xxhash.h>

#include "access/caller.h"
#include "items/throttling.h"
#include "operations.h"
#include "stator/base/memory.h"
#include "stator/io/metrics.h"

/* In requests of up to WORK_BYTES. */
#define SHARE 4
#define LONE_SHARE 256
#define WORK_BYTES (4 * KIB)
#define WAITING_MAX 8192
/* Past this, Linux acknowledges a request in a packet of its own, and the connection has left the
 * CPU's caches. Such a request costs half as much again. */
#define LONG_WAIT_MS 40
/* The longest ARN that DynamoDB takes for a table's name. */
#define NAME_BYTES_MAX 1024

struct gate {
    struct router *router;
    gate_serve_fn *serve;
    struct turnstile *turnstile;
};

struct ticket {
    uint64_t connection;
    uint64_t arrived_us;
};

/* One waiting request, while the HTTP server hands it over again. */
struct recall {
    struct gate *gate;
    struct turnstile_lane *lane; /* NULL if it is to be refused. */
    uint64_t arrived_us;
};

static bool is_one_of(uint8_t byte, const char *choices)
{
    return byte != 0 && strchr(choices, byte) != NULL;
}

/* The name in quotes that follows `member` and any of `punctuation`. */
static struct bytes name_after(struct bytes body, struct bytes member, const char *punctuation)
{
    for (const uint8_t *found; (found = memmem(body.data, body.len, member.data, member.len));) {
        body = bytes_skip(body, (size_t)(found - body.data) + member.len);
        while (body.len > 0 && is_one_of(body.data[0], punctuation))
            body = bytes_skip(body, 1);
        if (!bytes_has_prefix(body, BYTES("\"")))
            continue;
        size_t end = 1;
        while (end < MIN(body.len, NAME_BYTES_MAX) &&
               (isalnum(body.data[end]) || is_one_of(body.data[end], "_-.:/")))
            end++;
        return arn_table_name(bytes_of(body.data + 1, end - 1));
    }
    return BYTES("");
}

static const struct operation *operation_of(const struct http_request *http)
{
    return operation_find(http_header(http, "x-amz-target"));
}

/* A guess, which decides only when the request is served. A batch goes by its first table. Empty
 * for a statement or a compressed body. */
static struct bytes guess_table(const struct http_request *http)
{
    if (http->body.len == 0)
        return BYTES("");
    return bytes_has_prefix(http_header(http, "x-amz-target"), BYTES(DYNAMODB_TARGET "Batch"))
               ? name_after(http->body, BYTES("\"RequestItems\""), ":{ \t\r\n")
               : name_after(http->body, BYTES("\"TableName\""), ": \t\r\n");
}

/* Other calls have a lane apart, so that an overloaded table can still be described and changed.
 * Data calls whose table is not known share one too. */
static uint64_t lane_key(const struct gate *gate, const struct http_request *http)
{
    if (!operation_is_on_items(operation_of(http)))
        return TURNSTILE_COMMON_LANE;
    struct bytes table = guess_table(http);
    return XXH3_64bits_withSeed(table.data, table.len,
                                gate->router->id_prefix + caller_guess_account(gate->router, http));
}

static void refuse(struct gate *gate, const struct http_request *http, uint64_t arrived_us)
{
    struct request *request = request_receive(gate->router, http);
    request->arrived_us = arrived_us;
    request->operation = operation_of(http);
    request->account = caller_guess_account(gate->router, http);
    if (lane_key(gate, http) != TURNSTILE_COMMON_LANE)
        request->table_name = guess_table(http);
    bool reads_items = operation_is_on_items(request->operation) && request->operation->reads_only;
    request_fail(request, throttling_overloaded_router(request, !reads_items));
}

static void start(struct gate *gate, struct turnstile_lane *lane,
                  const struct http_request *received, uint64_t arrived_us)
{
    struct http_request http = *received;
    struct request *request = request_receive(gate->router, &http);
    request->arrived_us = arrived_us;
    request->deadline_ms = arrived_us / 1000 + gate->router->settings->request_timeout_ms;
    const struct operation *operation = operation_of(&http);
    /* A transaction left half done would hold its items until it was recovered. */
    request->outlives_client = operation != NULL && operation->transactional;
    request->lane = lane;
    request_hold_place(request);
    turnstile_charge(lane, 1 + http.body.len / WORK_BYTES);
    gate->serve(request, &http);
}

static void on_recalled(void *context, const struct http_request *http)
{
    const struct recall *recall = context;
    struct router *router = recall->gate->router;
    if (recall->lane == NULL)
        refuse(recall->gate, http, recall->arrived_us);
    else if (http_is_abandoned(router->http, http->connection))
        request_fail(request_receive(router, http), FAILURE(API_UNAVAILABLE, CLIENT_GONE));
    else
        start(recall->gate, recall->lane, http, recall->arrived_us);
}

static void on_turn(void *context, struct turnstile_lane *lane, const void *data)
{
    struct gate *gate = context;
    const struct ticket *ticket = data;
    http_recall(gate->router->http, ticket->connection, on_recalled,
                &(struct recall){gate, lane, ticket->arrived_us});
}

static void on_waited_out(void *context, struct turnstile_lane *lane, const void *ticket)
{
    on_turn(context, NULL, ticket);
}

void gate_enter(struct gate *gate, const struct http_request *http)
{
    struct router *router = gate->router;
    struct turnstile_lane *lane = turnstile_arrive(gate->turnstile, lane_key(gate, http));
    uint64_t now_us = io_now_us(router->io);
    if (turnstile_is_open(lane)) {
        start(gate, lane, http, now_us);
        return;
    }
    struct ticket *ticket = turnstile_wait(lane, sizeof *ticket, http->body.len);
    if (ticket == NULL) {
        refuse(gate, http, now_us);
        return;
    }
    *ticket = (struct ticket){http->connection, now_us};
    http_defer(router->http, http->connection);
}

struct gate *gate_new(struct router *router, gate_serve_fn *serve)
{
    const struct settings *settings = router->settings;
    struct gate *gate = NEW(struct gate);
    struct turnstile_config config = {
        .share = SHARE,
        .lone_share = LONE_SHARE,
        .held_max = settings->table_in_flight,
        .wait_ms_max = MIN(settings->queue_wait_ms, settings->request_timeout_ms),
        .long_wait_ms = LONG_WAIT_MS,
        .count_max = WAITING_MAX,
        .bytes_max = settings->http_buffer_mb * MIB / 2,
        .on_turn = on_turn,
        .on_waited_out = on_waited_out,
        .context = gate,
    };
    *gate = (struct gate){router, serve, turnstile_new(router->io, config)};
    return gate;
}

void gate_free(struct gate *gate)
{
    turnstile_free(gate->turnstile);
    free(gate);
}

size_t gate_waiting(const struct gate *gate)
{
    return turnstile_waiting(gate->turnstile);
}
