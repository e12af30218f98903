#include "delivery.h"

#include "lookups.h"
#include "stator/base/error.h"
#include "throttling.h"

/* Just under a lease: by the time we give up on a frozen leader, another is about to be chosen. */
#define ATTEMPT_TIMEOUT_MS 400
#define REDIRECTS_MAX 2
/* How long to try confirming a cached key schema before refusing a key because of it. */
#define CONFIRM_RETRIES_MAX 4
#define NO_QUORUM "A majority of the partition's replicas cannot be reached"

static void deliver(struct request *request);

/* NULL if the table has since been forgotten or replaced. */
static struct cached_table *bound_table(const struct request *request)
{
    const struct delivery *delivery = request->state;
    struct cached_table *table = request_cached_table(request);
    return table != NULL && table->table->id == delivery->table_id ? table : NULL;
}

static struct cached_route *bound_route(const struct request *request)
{
    const struct delivery *delivery = request->state;
    const struct cached_table *table = bound_table(request);
    return table ? routes_find(table, delivery->key) : NULL;
}

static void on_lookup(struct request *request, int rc, bool first)
{
    struct delivery *delivery = request->state;
    if (rc == ERR_NOT_FOUND) {
        request_fail(request, FAILURE(API_NOT_FOUND, "Requested resource not found"));
        return;
    }
    if (rc < 0) {
        delivery->table_confirmed |= request->retries >= CONFIRM_RETRIES_MAX;
        request_retry(request, request_metadata_obstacle(request));
        return;
    }
    bool was_current = delivery->needs_current;
    delivery->table_confirmed |= was_current;
    delivery->needs_current = false;
    delivery->looked_up = first;
    if (was_current || bound_table(request) == NULL || bound_route(request) != NULL)
        deliver(request);
    else
        request_retry(request, "No replica of the item's partition can be reached");
}

static void try_elsewhere(struct request *request, uint64_t hint, const char *obstacle)
{
    struct delivery *delivery = request->state;
    struct cached_route *route = bound_route(request);
    delivery->hint = hint;
    if (route != NULL && routes_redirect(&request->router->routes, route, delivery->node, hint) &&
        delivery->attempts <= REDIRECTS_MAX)
        deliver(request);
    else
        request_retry(request, obstacle);
}

static void learn_from(struct request *request, const Pb__ItemReply *reply)
{
    struct cached_table *table = bound_table(request);
    routes_learn_nodes(&request->router->routes, reply->nodes, reply->n_nodes);
    if (table != NULL)
        routes_learn_routes(&request->router->routes, table, reply->routes, reply->n_routes);
}

/* Goes on at once if the route has changed since the attempt. Epochs only rise, so this ends. */
static bool follow_newer_route(struct request *request, const Pb__ItemReply *reply)
{
    struct delivery *delivery = request->state;
    struct cached_route *route = bound_route(request);
    if (route != NULL && reply->status == PB__STATUS__STATUS_NOT_HERE)
        repeats_hurry(route);
    if (route == NULL || route->epoch <= delivery->message.epoch)
        return false;
    if (reply->status == PB__STATUS__STATUS_NOT_LEADER && reply->leader != 0)
        routes_redirect(&request->router->routes, route, delivery->node, reply->leader);
    delivery->attempts = 1;
    deliver(request);
    return true;
}

static void settle(struct request *request, const Pb__ItemReply *reply)
{
    if (request->router->meters == NULL)
        return;
    const struct cached_table *table = bound_table(request);
    throttling_settle(request, table ? table->table : NULL, reply);
}

static void act_on(struct request *request, const Pb__ItemReply *reply)
{
    struct delivery *delivery = request->state;
    switch (reply->status) {
    case PB__STATUS__STATUS_OK:
        if (!delivery->unmetered)
            contributors_note_served(request, reply);
        request->in_doubt = false;
        retries_note_served(&request->router->retry_budget, &request->retrier,
                            request->retries > 0);
        settle(request, reply);
        delivery->hooks->on_served(request, reply);
        break;
    case PB__STATUS__STATUS_STALE:
        if (reply->table != NULL && routes_learn_definition(&request->router->routes, reply->table))
            deliver(request);
        else
            request_retry(request, "The table is being changed");
        break;
    case PB__STATUS__STATUS_INVALID:
        request_fail(request, FAILURE(API_INTERNAL, "A storage node found the request malformed"));
        break;
    case PB__STATUS__STATUS_THROTTLED:
        settle(request, reply);
        request_fail(request, throttling_refusal(request, reply->throttle, reply->throttled_index));
        break;
    case PB__STATUS__STATUS_NO_SPACE:
        request_fail(request,
                     FAILURE(API_UNAVAILABLE, "A node is full (disk_reserve_mb, "
                                              "store_size_mb); reads and deletes still work"));
        break;
    case PB__STATUS__STATUS_EXPIRED:
        request_fail(request, FAILURE(API_UNAVAILABLE,
                                      "The write was held for over half of request_window_s, or "
                                      "the router's clock is behind a storage node's"));
        break;
    case PB__STATUS__STATUS_GONE:
        routes_forget(&request->router->routes, request->account, request->table_name);
        delivery->needs_current = true;
        request_retry(request, "The table is being deleted");
        break;
    case PB__STATUS__STATUS_BUSY:
        request_retry(request, "The partition's leader is overloaded, or cannot reach a majority");
        break;
    default:
        try_elsewhere(request, reply->leader,
                      reply->status == PB__STATUS__STATUS_DAMAGED ? "The item is damaged"
                                                                  : NO_QUORUM);
    }
}

static void on_reply(struct request *request, int rc, const void *message)
{
    struct delivery *delivery = request->state;
    const Pb__ItemReply *reply = message;
    if (rc < 0) {
        request->in_doubt |= delivery->writes && rc != ERR_UNREACHABLE;
        delivery->timeouts += rc == ERR_TIMEOUT;
        routes_note_silence(&request->router->routes, delivery->node, delivery->sent_ms);
        try_elsewhere(request, 0, NO_QUORUM);
        return;
    }
    if (reply->n_routes > 0 || reply->n_nodes > 0)
        learn_from(request, reply);
    request->in_doubt |= reply->status == PB__STATUS__STATUS_IN_DOUBT;
    if (reply->status == PB__STATUS__STATUS_OK || !follow_newer_route(request, reply))
        act_on(request, reply);
}

static void send_attempt(struct request *request, struct cached_route *route)
{
    struct delivery *delivery = request->state;
    struct router *router = request->router;
    bool any_replica =
        !delivery->writes && !delivery->message.consistent && delivery->attempts == 0;
    const struct storage_node *node =
        route->members[route->leader]->id == delivery->hint
            ? routes_choose(&router->routes, route, any_replica)
            : routes_choose_connected(&router->routes, route, any_replica);
    if (request->retries > 0 && delivery->message.partition != route->partition &&
        request->retrier.line_id != CONTROL_LINE)
        retries_release_line(&router->retry_budget, request->retrier.line_id);
    request->retrier.line_id = route->partition;
    delivery->node = node->id;
    delivery->attempts++;
    delivery->message.partition = route->partition;
    delivery->message.epoch = route->epoch;
    delivery->message.in_doubt = request->in_doubt;
    uint64_t timeout_ms = ATTEMPT_TIMEOUT_MS * (uint64_t)(1 + delivery->timeouts / 2);
    delivery->message.sent_ms = delivery->sent_ms;
    delivery->message.timeout_ms = (uint32_t)MAX(1, MIN(timeout_ms, request_left_ms(request)));
    request_call(request, node->peer, delivery->writes ? RPC_ITEM_WRITE : RPC_ITEM_READ,
                 &delivery->message.base, timeout_ms, on_reply);
}

/* These two return whether to go on. If not, they have dealt with the request. */
static bool is_permitted(struct request *request, const Pb__Table *table)
{
    struct failure failure = item_access_check(request, table);
    if (failure.error == API_UNAVAILABLE) {
        /* Or the policy is gone, with its table. */
        lookups_confirm(request->router, request->account, request->table_name);
        request_retry(request, failure.message);
    } else if (failure.error) {
        request_fail(request, failure);
    }
    return !failure.error;
}

static bool bind_to_table(struct request *request, const Pb__Table *table)
{
    struct delivery *delivery = request->state;
    if (request->in_doubt) {
        request_fail(request, FAILURE(API_INTERNAL, "The table was deleted"));
        return false;
    }
    delivery->reach.collections = NULL;
    struct failure failure = delivery->hooks->bind(request, table);
    if (failure.error && !delivery->table_confirmed) {
        /* The table may have been made again with other keys since we cached it. */
        delivery->needs_current = true;
        lookups_ask(request, BYTES(""), true, on_lookup);
    } else if (failure.error) {
        request_fail(request, failure);
    }
    if (failure.error || (request->caller != NULL && !is_permitted(request, table)))
        return false;
    bool pauses = delivery->table_id == 0 && delivery->hooks->on_bound != NULL;
    delivery->table_id = table->id;
    if (pauses)
        delivery->hooks->on_bound(request);
    return !pauses;
}

static void deliver(struct request *request)
{
    struct delivery *delivery = request->state;
    struct cached_table *table = request_cached_table(request);
    if (table != NULL && table->table->id != delivery->table_id &&
        !bind_to_table(request, table->table))
        return;
    struct cached_route *route = table ? routes_find(table, delivery->key) : NULL;
    if (route == NULL) {
        lookups_ask(request, delivery->key, delivery->needs_current, on_lookup);
        return;
    }
    delivery->sent_ms = io_now_ms(request->router->io);
    if (delivery->sent_ms >= route->repeat_ms)
        repeats_note_hit(request->router, table, route, delivery->looked_up);
    delivery->looked_up = false;
    delivery->message.table_version = table->table->version;
    delivery->on_demand = table->table->on_demand;
    Pb__Throttle reason = request->router->meters && !delivery->unmetered
                              ? throttling_admit(request, table->table)
                              : PB__THROTTLE__THROTTLE_NONE;
    if (reason == PB__THROTTLE__THROTTLE_NONE)
        send_attempt(request, route);
    else
        request_fail(request, throttling_refusal(request, reason, ""));
}

void delivery_init(struct request *request, struct delivery *delivery,
                   const struct delivery_hooks *hooks)
{
    *delivery = (struct delivery){.hooks = hooks, .message = PB__ITEM_REQUEST__INIT};
    request->state = delivery;
}

void delivery_send(struct request *request)
{
    struct delivery *delivery = request->state;
    if (request->caller != NULL && !delivery->reach.screened) {
        struct failure failure = item_access_screen(request);
        if (failure.error) {
            request_fail(request, failure);
            return;
        }
        delivery->reach.screened = true;
    }
    if (delivery->writes && delivery->message.started_wall_ms == 0)
        delivery->message.started_wall_ms = io_wall_ms(request->router->io);
    delivery->attempts = request->retries = 0;
    request->retrier.had_last_try = false;
    request->step = deliver;
    deliver(request);
}

struct failure delivery_refusal(const Pb__ItemReply *reply)
{
    switch (reply->refusal) {
    case PB__REFUSAL__REFUSAL_NONE:
        return NO_FAILURE;
    case PB__REFUSAL__REFUSAL_CONDITION:
        return FAILURE(API_CONDITION_FAILED, "The conditional request failed");
    case PB__REFUSAL__REFUSAL_COLLECTION_SIZE:
        return FAILURE(API_COLLECTION_TOO_LARGE, "Collection size exceeded.");
    case PB__REFUSAL__REFUSAL_INVALID:
        return FAILURE(API_VALIDATION, reply->problem);
    default:
        return TRANSACTION_CONFLICT;
    }
}
