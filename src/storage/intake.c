/* The node's turnstile for item requests. It stands before they are evaluated, so nothing that it
 * drops or refuses has been proposed. */
#include "internal.h"
#include "prefetch.h"

/* In capacity units. */
#define SHARE 16
#define LONE_SHARE 1024
#define WAITING_MAX 16384
#define WAITING_BYTES_MAX (128 * MIB)
/* Of one table. A write in flight is not held, since its log bounds it. */
#define PREFETCHING_MAX 64

struct ticket {
    struct turnstile_lane *lane;
    struct rpc_caller caller;
    uint64_t deadline_ms;
    bool may_throttle;
    size_t len;
    uint8_t message[];
};

/* Throttling would promise that nothing was written, or would waste a page half read or a
 * transaction half done. */
static bool may_throttle(const Pb__ItemRequest *message)
{
    return !message->in_doubt && message->transaction == NULL &&
           !(message->range != NULL && message->range->admitted);
}

static void fill_ticket(struct ticket *ticket, const struct ticket *head,
                        const Pb__ItemRequest *message)
{
    *ticket = *head;
    ticket->len = protobuf_c_message_pack(&message->base, ticket->message);
}

static void refuse(struct storage *storage, const struct rpc_caller *caller, bool throttles)
{
    Pb__ItemReply reply = PB__ITEM_REPLY__INIT;
    reply.status = throttles ? PB__STATUS__STATUS_THROTTLED : PB__STATUS__STATUS_BUSY;
    reply.throttle = PB__THROTTLE__THROTTLE_OVERLOAD;
    rpc_reply(storage->rpc, caller, &reply.base);
}

static void serve(struct storage *storage, struct turnstile_lane *lane,
                  const struct rpc_caller *caller, const Pb__ItemRequest *message)
{
    uint64_t before = storage->half_units_served;
    (caller->method == RPC_ITEM_WRITE ? writes_serve : reads_serve)(storage, caller, message);
    turnstile_charge(lane, MAX(1, (storage->half_units_served - before) / 2));
}

/* Serves it, unless a prefetch has to come first. */
static void start(struct storage *storage, const struct ticket *head,
                  const Pb__ItemRequest *message)
{
    if (!prefetch_is_needed(storage->prefetcher)) {
        serve(storage, head->lane, &head->caller, message);
        return;
    }
    size_t len = protobuf_c_message_get_packed_size(&message->base);
    struct ticket *ticket = prefetch_start(storage->prefetcher, message, sizeof *head + len);
    if (ticket == NULL) {
        refuse(storage, &head->caller, head->may_throttle);
        return;
    }
    turnstile_hold(head->lane, 1);
    fill_ticket(ticket, head, message);
}

static void resume(struct storage *storage, const struct ticket *ticket, bool prefetched)
{
    if (io_now_ms(storage->io) > ticket->deadline_ms ||
        !rpc_caller_connected(storage->rpc, &ticket->caller)) {
        refuse(storage, &ticket->caller, false);
        return;
    }
    struct arena arena = {0};
    const Pb__ItemRequest *message = message_unpack(&arena, &pb__item_request__descriptor,
                                                    bytes_of(ticket->message, ticket->len));
    if (prefetched)
        serve(storage, ticket->lane, &ticket->caller, message);
    else
        start(storage, ticket, message);
    arena_free(&arena);
}

static void on_turn(void *context, struct turnstile_lane *lane, const void *ticket)
{
    resume(context, ticket, false);
}

static void on_prefetched(void *context, const void *data)
{
    const struct ticket *ticket = data;
    turnstile_release(ticket->lane, 1);
    resume(context, ticket, true);
}

static void on_waited_out(void *context, struct turnstile_lane *lane, const void *data)
{
    const struct ticket *ticket = data;
    refuse(context, &ticket->caller, ticket->may_throttle);
}

static void on_request(void *context, const struct rpc_caller *caller, const void *data)
{
    struct storage *storage = context;
    const Pb__ItemRequest *message = data;
    uint64_t deadline_ms =
        message->timeout_ms == 0
            ? UINT64_MAX
            : rpc_latest_sent_ms(storage->rpc, caller, message->sent_ms) + message->timeout_ms;
    if (io_now_ms(storage->io) > deadline_ms) {
        refuse(storage, caller, false);
        return;
    }
    uint64_t table = key_table(bytes_of_pb(message->range ? message->range->start : message->key));
    struct turnstile_lane *lane = turnstile_arrive(storage->turnstile, table);
    struct ticket head = {lane, *caller, deadline_ms, may_throttle(message), 0};
    if (turnstile_is_open(lane)) {
        start(storage, &head, message);
        return;
    }
    size_t len = protobuf_c_message_get_packed_size(&message->base);
    struct ticket *ticket = turnstile_wait(lane, sizeof head + len, len);
    if (ticket != NULL)
        fill_ticket(ticket, &head, message);
    else
        refuse(storage, caller, head.may_throttle);
}

void intake_start(struct storage *storage)
{
    struct turnstile_config config = {
        .share = SHARE,
        .lone_share = LONE_SHARE,
        .held_max = PREFETCHING_MAX,
        /* By default, well within the time for which a router listens to one attempt. */
        .wait_ms_max = howmany(storage->settings->queue_wait_ms, 3),
        .count_max = WAITING_MAX,
        .bytes_max = WAITING_BYTES_MAX,
        .on_turn = on_turn,
        .on_waited_out = on_waited_out,
        .context = storage,
    };
    storage->turnstile = turnstile_new(storage->io, config);
    storage->prefetcher = prefetcher_new(storage->io, storage->host, on_prefetched, storage);
    rpc_handle(storage->rpc, RPC_ITEM_READ, on_request, storage);
    rpc_handle(storage->rpc, RPC_ITEM_WRITE, on_request, storage);
}
