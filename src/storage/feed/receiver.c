/* Taking in a batch from another partition's feed. The last slot taken from each source is logged
 * with the writes, so a repeat, or a deposed leader's late batch, changes nothing, and one that
 * would leave a gap is refused. */
#include "expiry.h"
#include "item_request.h"
#include "state.h"
#include "stator/base/error.h"
#include "stator/item/value.h"
#include "stator/rpc/mutation.h"

static Pb__Mutation *mutation_of(struct storage *storage, const struct replica *replica,
                                 const Pb__FeedWrite *write)
{
    struct arena *arena = &storage->scratch;
    struct bytes key = bytes_of_pb(write->key);
    if (write->item.len == 0)
        return mutation_erase(arena, key);
    buffer_clear(&storage->encoded);
    stored_item_append(&storage->encoded,
                       &(struct stored_item){.slot = replica_last_slot(replica) + 1,
                                             .written_ms = write->time_ms,
                                             .item = bytes_of_pb(write->item)});
    return mutation_put(arena, key, arena_copy(arena, buffer_bytes(&storage->encoded)));
}

static uint32_t account(struct tally *usage, struct bytes old, struct bytes new)
{
    size_t old_size = item_size(old);
    size_t new_size = item_size(new);
    usage->counts[KEY_KIND_ITEM] += (new.len > 0) - (old.len > 0);
    usage->bytes[KEY_KIND_ITEM] += new_size - old_size;
    return write_half_units(MAX(old_size, new_size));
}

bool receiver_propose(struct storage *storage, struct partition *partition,
                      Pb__FeedWrite *const *writes, size_t count, Pb__Mutation *mark)
{
    struct item_request request = {.storage = storage, .partition = partition};
    struct tally usage =
        tally_decode(&storage->scratch, replica_latest_summary(partition->replica));
    Pb__Entry entry = PB__ENTRY__INIT;
    entry.mutations = ARENA_ARRAY(&storage->scratch, Pb__Mutation *, count + 1);
    for (size_t i = 0; i < count; i++) {
        struct access access = {partition, true, bytes_of_pb(writes[i]->key)};
        bool superseded = i + 1 < count && bytes_equal(access.key, bytes_of_pb(writes[i + 1]->key));
        struct bytes old = {0};
        if (!superseded && !item_request_load(&request, replica_get_latest, access.key, &old))
            return false;
        uint32_t half_units =
            account(superseded ? &(struct tally){0} : &usage, old, bytes_of_pb(writes[i]->item));
        if (mark != NULL && !writes[i]->expired)
            throttle_charge(storage, &access, half_units);
        if (!superseded)
            entry.mutations[entry.n_mutations++] =
                mutation_of(storage, partition->replica, writes[i]);
    }
    entry.summary = pb_of(tally_encode(&storage->scratch, &usage));
    splitter_note_write(storage->splitter, partition, &entry);
    if (mark != NULL)
        entry.mutations[entry.n_mutations++] = mark;
    replica_propose(partition->replica, &entry);
    if (mark != NULL)
        shipper_note(partition, writes, count);
    splitter_consider(storage->splitter, partition, &usage);
    return true;
}

static bool any_is_charged(Pb__FeedWrite *const *writes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!writes[i]->expired)
            return true;
    return false;
}

static Pb__Status take_writes(struct item_request *request, const Pb__FeedBatch *batch)
{
    struct storage *storage = request->storage;
    struct replica *replica = request->partition->replica;
    uint64_t mark;
    if (!note_load_mark(replica, batch->source, &mark))
        return item_request_damaged(request);
    if (mark < batch->after)
        return PB__STATUS__STATUS_BUSY;
    Pb__FeedWrite **fresh = ARENA_ARRAY(&storage->scratch, Pb__FeedWrite *, batch->n_writes);
    size_t count = 0;
    for (size_t i = 0; i < batch->n_writes; i++)
        if (batch->writes[i]->slot > mark)
            fresh[count++] = batch->writes[i];
    if (count == 0)
        return PB__STATUS__STATUS_OK;
    if (any_is_charged(fresh, count) && item_request_is_throttled(request, true))
        return PB__STATUS__STATUS_THROTTLED;
    return receiver_propose(
               storage, request->partition, fresh, count,
               note_put_mark(&storage->scratch, replica, batch->source, batch->through))
               ? PB__STATUS__STATUS_OK
               : item_request_damaged(request);
}

static bool is_well_formed(const Pb__FeedBatch *batch, const struct partition *partition)
{
    for (size_t i = 0; i < batch->n_writes; i++) {
        struct bytes key = bytes_of_pb(batch->writes[i]->key);
        if (key.len <= KEY_COLLECTION_BYTES || key.len > STORE_KEY_BYTES_MAX ||
            !partition_owns(partition, key))
            return false;
    }
    return (batch->source != 0) == (partition->table->source != NULL);
}

static Pb__Status serve(struct item_request *request, const Pb__FeedBatch *batch)
{
    request->partition = partitions_find(request->storage, batch->partition);
    if (request->partition == NULL)
        return PB__STATUS__STATUS_NOT_HERE;
    if (!is_well_formed(batch, request->partition))
        return PB__STATUS__STATUS_INVALID;
    int rc = replica_check_write(request->partition->replica);
    if (rc < 0)
        return rc == ERR_BUSY ? PB__STATUS__STATUS_BUSY : item_request_not_leader(request);
    if (batch->source == 0 && batch->origin != 0)
        return arrivals_apply(request, batch);
    return batch->source != 0 ? take_writes(request, batch) : expiry_delete(request, batch);
}

void receiver_serve(void *context, const struct rpc_caller *caller, const void *message)
{
    const Pb__FeedBatch *batch = message;
    Pb__ItemRequest addressed = PB__ITEM_REQUEST__INIT;
    addressed.epoch = batch->epoch;
    if (batch->n_writes > 0)
        addressed.key = batch->writes[0]->key;
    struct item_request request = {
        .storage = context, .message = &addressed, .reply = PB__ITEM_REPLY__INIT};
    item_request_answer_write(&request, caller, serve(&request, batch));
}
