#include "courier.h"

#include <stdlib.h>

#include "internal.h"
#include "stator/catalog/internal_tables.h"
#include "stator/catalog/table.h"

#define CALL_TIMEOUT_MS 400
#define FAR_CALL_TIMEOUT_MS 1000
#define BACKOFF_MS_MAX 100
#define OUTAGE_BACKOFF_MS 1000
#define EAGER_FAILURES_MAX 40
#define REDIRECTIONS_MAX 3
/* A call's tag is its courier's id and then its number. */
#define CALL_NUMBER_BITS 20

struct call {
    size_t first, count; /* Of the writes. */
    uint64_t node;
    uint64_t sent_ms;
};

static Pb__FeedWrite **writes_of(const struct courier *courier)
{
    return (Pb__FeedWrite **)(void *)courier->writes.data;
}

static size_t write_count(const struct courier *courier)
{
    return courier->writes.len / sizeof(Pb__FeedWrite *);
}

static struct route_cache *routes_of(const struct courier *courier)
{
    struct region *region = courier->consignment.region;
    return region ? &region->routes : &courier->storage->couriers.routes;
}

static struct cached_table *table_of(const struct courier *courier)
{
    struct cached_table *table = routes_table(routes_of(courier), courier->consignment.account,
                                              bytes_of_string(courier->consignment.table_name));
    return table != NULL && table->table->id == courier->consignment.table ? table : NULL;
}

static uint64_t timeout_ms_of(const struct consignment *consignment)
{
    return consignment->region ? FAR_CALL_TIMEOUT_MS : CALL_TIMEOUT_MS;
}

static void on_lookup(void *context, uint64_t id, int rc, const void *message)
{
    struct storage *storage = context;
    const Pb__LookupReply *reply = message;
    if (rc < 0 || reply->status != PB__STATUS__STATUS_OK || reply->table == NULL ||
        !table_serves(reply->table))
        return;
    struct courier *courier = map_find_id(&storage->couriers.calling, id);
    if (courier != NULL || id == 0) /* Or we cannot tell which region has answered. */
        routes_learn(courier ? routes_of(courier) : &storage->couriers.routes, reply);
    if (courier != NULL && courier->awaited == 0 && courier->failures <= REDIRECTIONS_MAX)
        io_timer_soon(&courier->timer);
}

static void look_up(struct storage *storage, const struct consignment *wanted, struct bytes key,
                    uint64_t courier)
{
    Pb__LookupRequest lookup = PB__LOOKUP_REQUEST__INIT;
    lookup.account = wanted->account;
    lookup.table = (char *)wanted->table_name;
    lookup.key = pb_of(key);
    rpc_call(wanted->region ? region_metadata(wanted->region) : metadata_link_any(storage->link),
             RPC_LOOKUP, &lookup.base,
             (struct rpc_completion){on_lookup, storage, courier, timeout_ms_of(wanted)});
}

static void drop_acknowledged(struct courier *courier)
{
    Pb__FeedWrite **writes = writes_of(courier);
    size_t kept = 0;
    for (size_t i = 0; i < write_count(courier); i++)
        if (writes[i] != NULL)
            writes[kept++] = writes[i];
    courier->writes.len = kept * sizeof(Pb__FeedWrite *);
}

static void end_attempt(struct courier *courier)
{
    drop_acknowledged(courier);
    courier->refused |= write_count(courier) > 0;
    if (courier->consignment.ahead != NULL)
        return;
    if (write_count(courier) == 0) {
        io_timer_soon(&courier->timer);
        return;
    }
    uint32_t failures = courier->failures++;
    uint64_t backoff_ms = failures > EAGER_FAILURES_MAX && !courier->throttle
                              ? OUTAGE_BACKOFF_MS
                              : MIN((uint64_t)2 << MIN(failures, 8), BACKOFF_MS_MAX);
    io_timer_start(&courier->timer, io_jitter(courier->storage->io, backoff_ms));
    bool unrouted = table_of(courier) == NULL ||
                    routes_find(table_of(courier), bytes_of_pb(writes_of(courier)[0]->key)) == NULL;
    if (unrouted || (failures >= REDIRECTIONS_MAX && !courier->throttle))
        look_up(courier->storage, &courier->consignment, bytes_of_pb(writes_of(courier)[0]->key),
                courier->id);
}

static void note_refusal(struct courier *courier, const struct call *call,
                         const Pb__ItemReply *reply)
{
    struct route_cache *routes = routes_of(courier);
    Pb__Status status = reply ? reply->status : PB__STATUS__STATUS_IN_DOUBT;
    if (reply == NULL)
        routes_note_silence(routes, call->node, call->sent_ms);
    if (status == PB__STATUS__STATUS_THROTTLED)
        courier->throttle = reply->throttle;
    struct cached_table *table = table_of(courier);
    struct cached_route *route =
        table ? routes_find(table, bytes_of_pb(writes_of(courier)[call->first]->key)) : NULL;
    if (route != NULL && status != PB__STATUS__STATUS_THROTTLED &&
        status != PB__STATUS__STATUS_BUSY && (reply == NULL || reply->n_routes == 0))
        routes_redirect(routes, route, call->node, reply ? reply->leader : 0);
}

static void on_reply(void *context, uint64_t tag, int rc, const void *message)
{
    struct storage *storage = context;
    const Pb__ItemReply *reply = message;
    struct courier *courier = map_find_id(&storage->couriers.calling, tag >> CALL_NUMBER_BITS);
    if (courier == NULL)
        return;
    const struct call *call =
        (const struct call *)(void *)courier->calls.data + (tag & ((1U << CALL_NUMBER_BITS) - 1));
    if (rc == 0 && reply->n_routes > 0 && table_of(courier) != NULL) {
        routes_learn_nodes(routes_of(courier), reply->nodes, reply->n_nodes);
        routes_learn_routes(routes_of(courier), table_of(courier), reply->routes, reply->n_routes);
    }
    if (rc == 0 && reply->status == PB__STATUS__STATUS_OK)
        memset(writes_of(courier) + call->first, 0, call->count * sizeof(Pb__FeedWrite *));
    else
        note_refusal(courier, call, reply);
    if (--courier->awaited == 0)
        end_attempt(courier);
}

/* The last slot that the couriers ahead have yet to deliver there. Routes must come in order. */
static uint64_t last_slot_ahead(const struct courier *courier, const struct cached_route *route)
{
    uint64_t slot = 0;
    for (struct courier *ahead = courier->consignment.ahead; ahead != NULL;
         ahead = ahead->consignment.ahead) {
        for (; ahead->passed < write_count(ahead); ahead->passed++) {
            const Pb__FeedWrite *write = writes_of(ahead)[ahead->passed];
            if (write == NULL ||
                bytes_compare(bytes_of_pb(write->key), buffer_bytes(&route->start)) < 0)
                continue;
            if (bytes_compare(bytes_of_pb(write->key), buffer_bytes(&route->end)) >= 0)
                break;
            slot = MAX(slot, write->slot);
        }
    }
    return slot;
}

/* Returns how many of the writes it took. */
static size_t call_partition(struct courier *courier, struct cached_route *route, size_t first)
{
    struct storage *storage = courier->storage;
    Pb__FeedBatch batch = PB__FEED_BATCH__INIT;
    batch.partition = route->partition;
    batch.epoch = route->epoch;
    batch.source = courier->consignment.source;
    batch.through = courier->consignment.through;
    batch.after = last_slot_ahead(courier, route);
    batch.origin = courier->consignment.origin;
    batch.writes = writes_of(courier) + first;
    while (first + batch.n_writes < write_count(courier) &&
           bytes_compare(bytes_of_pb(batch.writes[batch.n_writes]->key),
                         buffer_bytes(&route->end)) < 0)
        batch.n_writes++;
    const struct storage_node *node = routes_choose(routes_of(courier), route, false);
    struct call call = {first, batch.n_writes, node->id, io_now_ms(storage->io)};
    buffer_append(&courier->calls, bytes_of(&call, sizeof call));
    uint64_t tag = courier->id << CALL_NUMBER_BITS | courier->awaited++;
    uint64_t timeout_ms =
        timeout_ms_of(&courier->consignment) * (uint64_t)(1 + MIN(courier->failures / 4, 4));
    rpc_call(node->peer, RPC_FEED, &batch.base,
             (struct rpc_completion){on_reply, storage, tag, timeout_ms});
    return batch.n_writes;
}

static void come_home(struct courier *courier)
{
    if (courier->out)
        map_remove(&courier->storage->couriers.calling, &courier->by_id);
    courier->out = courier->refused = false;
    courier->throttle = PB__THROTTLE__THROTTLE_NONE;
}

static void attempt(void *context)
{
    struct courier *courier = context;
    if (write_count(courier) == 0) {
        come_home(courier);
        courier->on_delivered(courier->context);
        return;
    }
    struct cached_table *table = table_of(courier);
    buffer_clear(&courier->calls);
    for (struct courier *ahead = courier->consignment.ahead; ahead != NULL;
         ahead = ahead->consignment.ahead)
        ahead->passed = 0;
    for (size_t i = 0; table != NULL && i < write_count(courier);) {
        struct cached_route *route = routes_find(table, bytes_of_pb(writes_of(courier)[i]->key));
        i += route ? call_partition(courier, route, i) : 1;
    }
    if (courier->awaited == 0)
        end_attempt(courier);
}

static int compare_writes(const void *a, const void *b)
{
    const Pb__FeedWrite *first = *(Pb__FeedWrite *const *)a;
    const Pb__FeedWrite *second = *(Pb__FeedWrite *const *)b;
    int order = bytes_compare(bytes_of_pb(first->key), bytes_of_pb(second->key));
    return order ? order : (first->slot > second->slot) - (first->slot < second->slot);
}

void courier_send(struct courier *courier, const struct consignment *consignment)
{
    struct couriers *couriers = &courier->storage->couriers;
    courier->consignment = *consignment;
    courier->id = ++couriers->last_id;
    courier->out = true;
    courier->failures = 0;
    map_add_id(&couriers->calling, &courier->by_id, &courier->id);
    if (write_count(courier) == 0) {
        end_attempt(courier);
        return;
    }
    qsort(writes_of(courier), write_count(courier), sizeof(Pb__FeedWrite *), compare_writes);
    attempt(courier);
}

void courier_go_first(struct courier *courier)
{
    courier->consignment.ahead = NULL;
    if (courier->awaited == 0)
        io_timer_soon(&courier->timer);
}

void courier_begin(struct courier *courier)
{
    arena_reset(&courier->arena);
    buffer_clear(&courier->writes);
}

void courier_add(struct courier *courier, const Pb__FeedWrite *write)
{
    Pb__FeedWrite *kept = ARENA_NEW(&courier->arena, Pb__FeedWrite);
    *kept = *write;
    buffer_append(&courier->writes, bytes_of(&kept, sizeof(Pb__FeedWrite *)));
}

bool courier_is_out(const struct courier *courier)
{
    return courier->out;
}

bool courier_is_stuck(const struct courier *courier)
{
    return courier->out && (courier->throttle || courier->failures > REDIRECTIONS_MAX);
}

void courier_init(struct courier *courier, struct storage *storage, void (*on_delivered)(void *),
                  void *context)
{
    *courier =
        (struct courier){.storage = storage, .on_delivered = on_delivered, .context = context};
    io_timer_init(&courier->timer, storage->io, attempt, courier);
}

void courier_free(struct courier *courier)
{
    come_home(courier);
    io_timer_cancel(&courier->timer);
    arena_free(&courier->arena);
    buffer_free(&courier->writes);
    buffer_free(&courier->calls);
}

static void prepare_one(struct storage *storage, const Pb__Table *sender, const char *name,
                        uint64_t id, bool forget)
{
    struct route_cache *routes = &storage->couriers.routes;
    const struct cached_table *cached =
        routes_table(routes, sender->account, bytes_of_string(name));
    bool known = cached != NULL && cached->table->id == id;
    if (known && forget)
        routes_forget(routes, sender->account, bytes_of_string(name));
    else if (!known && !forget)
        look_up(storage, &(struct consignment){.account = sender->account, .table_name = name},
                BYTES(""), 0);
}

void couriers_prepare(struct storage *storage, const Pb__Table *table, bool forget)
{
    struct arena arena = {0};
    for (size_t i = 0; i < table->n_global_indexes; i++)
        prepare_one(storage, table,
                    internal_name_of_index(&arena, table->name, table->global_indexes[i]->name),
                    table->global_indexes[i]->id, forget);
    if (table->stream != NULL)
        prepare_one(storage, table,
                    internal_name_of_stream(&arena, table->name, table->stream->label),
                    table->stream->id, forget);
    if (table->expiry != NULL)
        prepare_one(storage, table, internal_name_of_expiry(&arena, table->name, table->expiry->id),
                    table->expiry->id, forget);
    for (size_t i = 0; i < table->n_links; i++)
        prepare_one(storage, table, internal_name_of_outbox(&arena, table->name, table->links[i]),
                    table->links[i]->id, forget);
    if (table->source != NULL && table->source->reader_case == PB__SOURCE__READER_EXPIRY)
        prepare_one(storage, table, table->source->table_name, table->source->table, forget);
    arena_free(&arena);
}
