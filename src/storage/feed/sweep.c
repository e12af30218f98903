/* Every `ttl_scan_s`, the leader of a partition of an expiry table has the expired items deleted,
 * and that of a stream trims the records that are past their retention. Both read only what is due,
 * and the first key that is not. */
#include "expiry.h"
#include "state.h"
#include "stator/base/memory.h"
#include "stator/catalog/stream_keys.h"
#include "stator/item/value.h"

#define KEYS_PER_STEP_MAX 256
#define STEP_PAUSE_MS 1

struct sweep {
    struct storage *storage;
    struct partition *partition;
    struct io_timer timer;
    struct courier courier; /* Also gathers the writes of a stream's step. */
    struct buffer cursor;
    unsigned bucket;
    unsigned first_bucket; /* Of this step. */
    uint64_t horizon;      /* What is earlier is due. */
    size_t seen;
    bool stopped;
    struct bytes trimmed_key; /* The last of this step, which is to hold the mark. */
    bool needs_mark;
    uint64_t shard;
};

static void add_write(struct sweep *sweep, struct bytes key, struct bytes item)
{
    Pb__FeedWrite write = PB__FEED_WRITE__INIT;
    write.key = pb_of(arena_copy(&sweep->courier.arena, key));
    write.item = pb_of(item);
    courier_add(&sweep->courier, &write);
}

static bool pass(struct sweep *sweep, struct bytes key)
{
    buffer_assign(&sweep->cursor, key);
    buffer_append_byte(&sweep->cursor, 0);
    sweep->stopped = ++sweep->seen == KEYS_PER_STEP_MAX;
    return !sweep->stopped;
}

/* Reads from the cursor, within `range` and the partition. */
static bool scan_on(struct sweep *sweep, struct store_range range, store_visit_fn visit)
{
    struct replica *replica = sweep->partition->replica;
    range.start =
        arena_copy(&sweep->courier.arena, bytes_max(range.start, buffer_bytes(&sweep->cursor)));
    range.end = bytes_min(range.end, bytes_of_pb(replica_group(replica)->end));
    return replica_scan(replica, range, visit, sweep) == 0;
}

static bool take_expired(void *context, struct bytes key, struct bytes value)
{
    struct stored_item stored = {0};
    if (stored_item_decode(value, &stored))
        add_write(context, expiry_item_key(stored.item), BYTES(""));
    return pass(context, key);
}

/* These two return whether the sweep goes on. */
static bool step_expiry(struct sweep *sweep)
{
    const Pb__Table *table = sweep->partition->table;
    struct buffer bounds = {0};
    bool sound = true;
    sweep->first_bucket = sweep->bucket;
    for (; sweep->bucket < EXPIRY_BUCKETS && sound && !sweep->stopped;
         sweep->bucket += !sweep->stopped) {
        buffer_clear(&bounds);
        expiry_append_bound(&bounds, table->id, sweep->bucket,
                            sweep->horizon - MIN(sweep->horizon, EXPIRY_AGE_S_MAX));
        size_t len = bounds.len;
        expiry_append_bound(&bounds, table->id, sweep->bucket, sweep->horizon);
        sound = scan_on(sweep,
                        (struct store_range){bytes_of(bounds.data, len),
                                             bytes_of(bounds.data + len, len), false},
                        take_expired);
    }
    buffer_free(&bounds);
    if (sweep->seen > 0)
        courier_send(&sweep->courier,
                     &(struct consignment){
                         .account = table->account,
                         .table_name = arena_string(&sweep->courier.arena,
                                                    bytes_of_string(table->source->table_name)),
                         .table = table->source->table});
    return sweep->seen > 0;
}

/* A parent has no records left once its child is as old as the retention. */
static void unlist_parent(struct sweep *sweep, const struct stream_value *listed)
{
    const Pb__Shard *shard =
        message_unpack(&sweep->courier.arena, &pb__shard__descriptor, listed->message);
    struct buffer *key = &sweep->storage->key;
    struct bytes value;
    buffer_clear(key);
    stream_key_append(key, shard->stream, 0,
                      (struct stream_position){shard->parent_opened_ms, shard->parent});
    if (partition_owns(sweep->partition, buffer_bytes(key)) &&
        replica_get_latest(sweep->partition->replica, buffer_bytes(key), &value) == 0)
        add_write(sweep, buffer_bytes(key), BYTES(""));
}

static bool take_old_record(void *context, struct bytes key, struct bytes value)
{
    struct sweep *sweep = context;
    struct stored_item stored;
    struct stream_value record;
    if (sweep->seen == 0)
        sweep->shard = stream_key_shard(key);
    if (stream_key_shard(key) != sweep->shard) {
        sweep->stopped = true;
        return false;
    }
    if (!stored_item_decode(value, &stored) || !stream_value_decode(stored.item, &record) ||
        (record.kind != STREAM_TRIMMED && stored.written_ms >= sweep->horizon)) {
        buffer_assign(&sweep->cursor, bytes_of(key.data, KEY_COLLECTION_BYTES));
        key_skip_prefix(&sweep->cursor);
        sweep->stopped = true;
        return false;
    }
    if (sweep->shard == 0) {
        unlist_parent(sweep, &record);
    } else if (record.kind != STREAM_SHARD) {
        if (sweep->trimmed_key.len > 0)
            add_write(sweep, sweep->trimmed_key, BYTES(""));
        sweep->trimmed_key = arena_copy(&sweep->courier.arena, key);
        sweep->needs_mark = record.kind == STREAM_RECORD;
    }
    return pass(sweep, key);
}

/* It takes the record's own key, as a shard may lie in several partitions. */
static void mark_trimmed(struct sweep *sweep)
{
    struct stream_value mark = {STREAM_TRIMMED, stream_key_position(sweep->trimmed_key), BYTES("")};
    add_write(sweep, sweep->trimmed_key, stream_value_encode(&sweep->courier.arena, &mark));
}

static bool step_stream(struct sweep *sweep)
{
    const Pb__Group *group = replica_group(sweep->partition->replica);
    sweep->trimmed_key = BYTES("");
    sweep->needs_mark = false;
    if (!scan_on(sweep,
                 (struct store_range){bytes_of_pb(group->start), bytes_of_pb(group->end), false},
                 take_old_record))
        return false;
    if (sweep->needs_mark)
        mark_trimmed(sweep);
    size_t count = sweep->courier.writes.len / sizeof(Pb__FeedWrite *);
    if (count > 0)
        receiver_propose(sweep->storage, sweep->partition,
                         (Pb__FeedWrite **)(void *)sweep->courier.writes.data, count, NULL);
    io_timer_start(&sweep->timer, STEP_PAUSE_MS);
    return sweep->stopped;
}

static void step(void *context)
{
    struct sweep *sweep = context;
    struct storage *storage = sweep->storage;
    struct partition *partition = sweep->partition;
    sweep->seen = 0;
    sweep->stopped = false;
    courier_begin(&sweep->courier);
    bool is_stream = partition->table->source->reader_case == PB__SOURCE__READER_STREAM;
    if (replica_check_write(partition->replica) < 0 ||
        !(is_stream ? step_stream : step_expiry)(sweep))
        sweep_free(partition);
    arena_reset(&storage->scratch);
}

static void on_deleted(void *context)
{
    struct sweep *sweep = context;
    io_timer_soon(&sweep->timer);
}

/* Leaves a step that some partition will not take to the next sweep, so that the other partitions
 * need not wait. A bucket that filled the step would only fill the next with more of the same. */
static void step_past(struct sweep *sweep)
{
    courier_free(&sweep->courier);
    courier_init(&sweep->courier, sweep->storage, on_deleted, sweep);
    sweep->bucket += sweep->bucket == sweep->first_bucket;
    sweep->horizon = io_wall_ms(sweep->storage->io) / 1000;
    io_timer_soon(&sweep->timer);
}

void sweep_consider(struct storage *storage, struct partition *partition)
{
    const Pb__Source *source = partition->table->source;
    if (source == NULL || source->reader_case == PB__SOURCE__READER_INDEX ||
        source->reader_case == PB__SOURCE__READER_LINK)
        return;
    uint64_t now_ms = io_now_ms(storage->io);
    if (now_ms + SURVEY_MS / 2 < partition->sweep_after_ms)
        return;
    if (partition->sweep != NULL && courier_is_stuck(&partition->sweep->courier))
        step_past(partition->sweep);
    if (partition->sweep != NULL || replica_check_write(partition->replica) < 0)
        return;
    partition->sweep_after_ms = now_ms + storage->settings->ttl_scan_s * 1000;
    struct sweep *sweep = partition->sweep = NEW(struct sweep);
    *sweep = (struct sweep){.storage = storage, .partition = partition};
    uint64_t wall_ms = io_wall_ms(storage->io);
    sweep->horizon = source->reader_case == PB__SOURCE__READER_EXPIRY
                         ? wall_ms / 1000
                         : wall_ms - MIN(wall_ms, storage->settings->stream_retention_s * 1000);
    buffer_assign(&sweep->cursor, bytes_of_pb(replica_group(partition->replica)->start));
    courier_init(&sweep->courier, storage, on_deleted, sweep);
    io_timer_init(&sweep->timer, storage->io, step, sweep);
    io_timer_soon(&sweep->timer);
}

void sweep_free(struct partition *partition)
{
    struct sweep *sweep = partition->sweep;
    if (sweep == NULL)
        return;
    io_timer_cancel(&sweep->timer);
    courier_free(&sweep->courier);
    buffer_free(&sweep->cursor);
    free(sweep);
    partition->sweep = NULL;
}
