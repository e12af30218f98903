/* Reading and writing single items. */
#include <inttypes.h>

#include "internal.h"
#include "stator/base/error.h"
#include "stator/item/value.h"

#define DAMAGE_LOG_EVERY_MS 10000

struct item_request {
    struct storage *storage;
    const Pb__ItemRequest *message;
    struct partition *partition;
    Pb__ItemReply reply;
};

static Pb__Status locate(struct item_request *request)
{
    const Pb__ItemRequest *message = request->message;
    struct partition *partition = map_find_id(&request->storage->partitions, message->partition);
    if (partition == NULL || partition->replica == NULL)
        return host_has_dropped(request->storage->host, message->partition)
                   ? PB__STATUS__STATUS_GONE
                   : PB__STATUS__STATUS_NOT_HERE;
    const Pb__Group *group = replica_group(partition->replica);
    if (message->key.len > STORE_KEY_BYTES_MAX ||
        message->table_version != partition->table->version ||
        !bytes_within(bytes_of_pb(message->key), bytes_of_pb(group->start),
                      bytes_of_pb(group->end)))
        return PB__STATUS__STATUS_NOT_HERE;
    request->partition = partition;
    return PB__STATUS__STATUS_OK;
}

static Pb__Status not_leader(struct item_request *request)
{
    request->reply.leader = replica_leader(request->partition->replica);
    return PB__STATUS__STATUS_NOT_LEADER;
}

static Pb__Status damaged(struct item_request *request)
{
    struct storage *storage = request->storage;
    uint64_t now_ms = io_now_ms(storage->io);
    if (storage->damage_logged_ms == 0 ||
        now_ms - storage->damage_logged_ms > DAMAGE_LOG_EVERY_MS) {
        storage->damage_logged_ms = now_ms;
        io_log(storage->io, LOG_ERROR, "partition %016" PRIx64 " holds a damaged item",
               request->partition->id);
    }
    /* The other replicas are probably sound, so let one of them serve it. */
    replica_hand_over(request->partition->replica, 0);
    return PB__STATUS__STATUS_DAMAGED;
}

static bool is_throttled(struct item_request *request, struct partition_buckets *buckets,
                         struct bucket *node)
{
    static const Pb__Throttle reasons[] = {
        [ADMITTED] = PB__THROTTLE__THROTTLE_NONE,
        [OVER_PROVISION] = PB__THROTTLE__THROTTLE_PROVISION,
        [OVER_PARTITION_LIMIT] = PB__THROTTLE__THROTTLE_PARTITION,
        [OVER_NODE_LIMIT] = PB__THROTTLE__THROTTLE_NODE,
    };
    request->reply.throttle =
        reasons[admission_check(buckets, node, io_now_ms(request->storage->io))];
    return request->reply.throttle != PB__THROTTLE__THROTTLE_NONE;
}

/* Leaves `item` empty if there is none. False if it is damaged. */
static bool load(struct item_request *request,
                 int (*get)(struct replica *, struct bytes, struct bytes *), struct bytes *item)
{
    struct bytes bytes;
    struct stored_item stored = {0};
    int rc = get(request->partition->replica, bytes_of_pb(request->message->key), &bytes);
    bool sound = rc == ERR_NOT_FOUND || (rc == 0 && stored_item_decode(bytes, &stored));
    *item = stored.item;
    return sound;
}

static Pb__Status read_item(struct item_request *request)
{
    struct storage *storage = request->storage;
    struct partition *partition = request->partition;
    bool consistent = request->message->consistent;
    struct bytes item;
    bool sound = load(request, replica_get, &item);
    /* After the read: the process may have been paused for longer than the lease meanwhile. */
    if (!(consistent ? replica_is_current(partition->replica)
                     : replica_is_recent(partition->replica, storage->settings->stale_read_ms)))
        return not_leader(request);
    if (!sound)
        return damaged(request);
    if (is_throttled(request, &partition->reads, &storage->reads))
        return PB__STATUS__STATUS_THROTTLED;
    request->reply.item = pb_of(item);
    request->reply.half_units = read_half_units(item_size(item), consistent);
    admission_charge(&partition->reads, &storage->reads, request->reply.half_units);
    return PB__STATUS__STATUS_OK;
}

void items_serve_read(void *context, const struct rpc_caller *caller, const void *message)
{
    struct item_request request = {
        .storage = context, .message = message, .reply = PB__ITEM_REPLY__INIT};
    request.reply.status = locate(&request);
    if (request.reply.status == PB__STATUS__STATUS_OK)
        request.reply.status = read_item(&request);
    rpc_reply(request.storage->rpc, caller, &request.reply.base);
}

static void propose(struct item_request *request)
{
    struct storage *storage = request->storage;
    struct replica *replica = request->partition->replica;
    Pb__Mutation mutation = PB__MUTATION__INIT;
    mutation.key = request->message->key;
    mutation.erase = request->message->item.len == 0;
    if (!mutation.erase) {
        buffer_clear(&storage->stored);
        stored_item_append(&storage->stored,
                           &(struct stored_item){.slot = replica_last_slot(replica) + 1,
                                                 .written_ms = io_wall_ms(storage->io),
                                                 .item = bytes_of_pb(request->message->item)});
        mutation.value = pb_of(buffer_bytes(&storage->stored));
    }
    Pb__Entry entry = PB__ENTRY__INIT;
    entry.n_mutations = 1;
    entry.mutations = (Pb__Mutation *[]){&mutation};
    entry.request_id = request->message->request_id;
    entry.outcome = pb_of(message_pack_in(&storage->scratch, &request->reply.base));
    replica_propose(replica, &entry);
}

static Pb__Status write_anew(struct item_request *request)
{
    struct storage *storage = request->storage;
    struct partition *partition = request->partition;
    const Pb__ItemRequest *message = request->message;
    /* An attempt this late may be a repeat whose outcome we no longer have. Half the window is
     * left for clocks that disagree. */
    if (io_wall_ms(storage->io) >
        message->started_wall_ms + storage->settings->request_window_s * 1000 / 2)
        return PB__STATUS__STATUS_EXPIRED;
    if (message->item.len > 0 && host_is_short_of_space(storage->host))
        return PB__STATUS__STATUS_NO_SPACE;
    /* A refusal would promise that nothing was written, which an earlier attempt may yet belie. */
    if (is_throttled(request, &partition->writes, &storage->writes) && !message->in_doubt)
        return PB__STATUS__STATUS_THROTTLED;
    struct bytes old;
    if (!load(request, replica_get_latest, &old))
        return damaged(request);
    request->reply.throttle = PB__THROTTLE__THROTTLE_NONE;
    request->reply.half_units =
        write_half_units(MAX(item_size(old), item_size(bytes_of_pb(message->item))));
    if (message->return_old)
        request->reply.item = pb_of(arena_copy(&storage->scratch, old));
    admission_charge(&partition->writes, &storage->writes, request->reply.half_units);
    propose(request);
    return PB__STATUS__STATUS_OK;
}

static Pb__Status write_item(struct item_request *request)
{
    struct replica *replica = request->partition->replica;
    if (request->message->request_id.len != REQUEST_ID_BYTES)
        return PB__STATUS__STATUS_INVALID;
    int rc = replica_check_write(replica);
    if (rc < 0)
        return rc == ERR_BUSY ? PB__STATUS__STATUS_BUSY : not_leader(request);
    struct bytes outcome;
    rc = replica_find_outcome(replica, bytes_of_pb(request->message->request_id), &outcome);
    if (rc == ERR_NOT_FOUND)
        return write_anew(request);
    const Pb__ItemReply *logged =
        rc == 0 ? message_unpack(&request->storage->scratch, &pb__item_reply__descriptor, outcome)
                : NULL;
    if (logged == NULL)
        return damaged(request);
    request->reply = *logged;
    return PB__STATUS__STATUS_OK;
}

void items_serve_write(void *context, const struct rpc_caller *caller, const void *message)
{
    static const Pb__ItemReply in_doubt = {.base =
                                               PROTOBUF_C_MESSAGE_INIT(&pb__item_reply__descriptor),
                                           .status = PB__STATUS__STATUS_IN_DOUBT};
    struct item_request request = {
        .storage = context, .message = message, .reply = PB__ITEM_REPLY__INIT};
    Pb__Status status = locate(&request);
    if (status == PB__STATUS__STATUS_OK)
        status = write_item(&request);
    if (status == PB__STATUS__STATUS_OK) {
        replica_reply_when_applied(request.partition->replica, caller, &request.reply.base,
                                   &in_doubt.base);
    } else {
        request.reply.status = status;
        rpc_reply(request.storage->rpc, caller, &request.reply.base);
    }
    arena_reset(&request.storage->scratch);
}
