/* A reader takes the feed in rounds: the records that follow its cursor become writes to its
 * internal table, and the cursor moves once every one of those is acknowledged. A few rounds may
 * be out at once, so that a change need not wait for the last one's Paxos round. */
#include "state.h"
#include "stator/base/memory.h"

#define ROUND_BYTES_MAX (256 * KIB)
#define DAMAGE_RETRY_MS 200

/* From the oldest that is out. */
static struct round *round_at(struct reader *reader, size_t place)
{
    return &reader->rounds[(reader->oldest + place) % ROUNDS_OUT_MAX];
}

const struct round *reader_oldest_round(const struct reader *reader)
{
    return &reader->rounds[reader->oldest];
}

bool reader_is_stuck(const struct reader *reader)
{
    return courier_is_stuck(&reader_oldest_round(reader)->courier);
}

static void on_delivered(void *context)
{
    struct reader *reader = context;
    reader->delivered = round_at(reader, 0)->through;
    arena_reset(&round_at(reader, 0)->courier.arena);
    /* A quiet reader stays with the first round, so the others never take memory. */
    reader->oldest = --reader->rounds_out > 0 ? (reader->oldest + 1) % ROUNDS_OUT_MAX : 0;
    if (reader->rounds_out > 0)
        courier_go_first(&round_at(reader, 0)->courier);
    feed_wake(reader->feed->partition);
}

static struct reader *enlist(struct feed *feed, enum reader_kind kind, uint64_t id,
                             bool backfilling)
{
    struct reader *reader = map_find_id(&feed->readers, id);
    if (reader == NULL) {
        reader = NEW(struct reader);
        *reader = (struct reader){.id = id,
                                  .feed = feed,
                                  .kind = kind,
                                  .delivered = feed->trimmed,
                                  .backfill_slot = feed->head.slot};
        for (size_t i = 0; i < ROUNDS_OUT_MAX; i++) {
            reader->rounds[i].reader = reader;
            courier_init(&reader->rounds[i].courier, feed->storage, on_delivered, reader);
        }
        map_add_id(&feed->readers, &reader->by_id, &reader->id);
    }
    reader->listed = true;
    reader->backfilling = backfilling;
    return reader;
}

static void reader_free(struct reader *reader)
{
    map_remove(&reader->feed->readers, &reader->by_id);
    for (size_t i = 0; i < ROUNDS_OUT_MAX; i++)
        courier_free(&reader->rounds[i].courier);
    free(reader);
}

void readers_define(struct feed *feed)
{
    const Pb__Table *table = feed->partition->table;
    for (size_t i = 0; i < table->n_global_indexes; i++) {
        const Pb__Index *index = table->global_indexes[i];
        enlist(feed, READER_INDEX, index->id, index->backfilling)->index = index;
    }
    if (table->stream != NULL)
        enlist(feed, READER_STREAM, table->stream->id, false);
    if (table->expiry != NULL)
        enlist(feed, READER_EXPIRY, table->expiry->id, table->expiry->backfilling);
    for (size_t i = 0; i < table->n_links; i++) {
        const Pb__Link *link = table->links[i];
        enlist(feed, READER_LINK, link->id, link->backfilling)->link = link;
    }
    MAP_FOREACH (struct reader, reader, &feed->readers) {
        if (reader->listed)
            reader->listed = false;
        else
            reader_free(reader);
    }
}

void readers_free(struct feed *feed)
{
    MAP_FOREACH (struct reader, reader, &feed->readers)
        reader_free(reader);
}

const struct reader *readers_slowest(const struct feed *feed, const enum reader_kind *kind)
{
    const struct reader *slowest = NULL;
    MAP_FOREACH (const struct reader, reader, &feed->readers) {
        if ((kind == NULL || reader->kind == *kind) &&
            (slowest == NULL || reader->delivered.slot < slowest->delivered.slot))
            slowest = reader;
    }
    return slowest;
}

/* For how long `added_lag_ms` still holds a record back. */
static uint64_t added_wait_ms(const struct reader *reader, const Pb__FeedRecord *record)
{
    const struct storage *storage = reader->feed->storage;
    uint64_t lag_ms = storage->settings->added_lag_ms;
    if (lag_ms == 0 || reader->kind != READER_INDEX || feed_is_paused(reader->feed))
        return 0;
    uint64_t due_ms = record->head->time_ms + lag_ms;
    return MIN(due_ms - MIN(due_ms, io_wall_ms(storage->io)), lag_ms);
}

static bool take_record(void *context, struct bytes key, struct bytes value)
{
    struct round *round = context;
    struct reader *reader = round->reader;
    const Pb__FeedRecord *record =
        message_unpack(&round->courier.arena, &pb__feed_record__descriptor, value);
    uint64_t wait_ms = added_wait_ms(reader, record);
    if (wait_ms > 0) {
        feed_wake_after(reader->feed, wait_ms);
        return false;
    }
    round->through =
        (struct feed_position){note_key_id(key), record->head->offset, record->head->time_ms};
    reader_translate(reader, &round->courier, round->through.slot, record);
    round->bytes += value.len;
    return round->bytes < ROUND_BYTES_MAX;
}

static const char *table_name_of(const struct reader *reader, struct arena *arena)
{
    const Pb__Table *table = reader->feed->partition->table;
    if (reader->kind == READER_INDEX)
        return internal_name_of_index(arena, table->name, reader->index->name);
    if (reader->kind == READER_LINK)
        return internal_name_of_outbox(arena, table->name, reader->link);
    return reader->kind == READER_STREAM
               ? internal_name_of_stream(arena, table->name, table->stream->label)
               : internal_name_of_expiry(arena, table->name, reader->id);
}

/* A round behind a refused one would be refused for the gap, and so would each one after it. */
static bool may_add_round(struct reader *reader)
{
    for (size_t i = 0; i < reader->rounds_out; i++)
        if (round_at(reader, i)->courier.refused)
            return false;
    return reader->rounds_out < ROUNDS_OUT_MAX;
}

void reader_advance(struct reader *reader)
{
    struct feed *feed = reader->feed;
    struct partition *partition = feed->partition;
    struct round *ahead = reader->rounds_out > 0 ? round_at(reader, reader->rounds_out - 1) : NULL;
    uint64_t sent_slot = ahead ? ahead->through.slot : reader->delivered.slot;
    if (!may_add_round(reader) || sent_slot >= feed->head.slot)
        return;
    struct round *round = round_at(reader, reader->rounds_out);
    round->through.slot = sent_slot;
    round->bytes = 0;
    courier_begin(&round->courier);
    if (notes_scan(partition->replica, NOTE_RECORD, sent_slot + 1, false, take_record, round) < 0)
        feed_wake_after(feed, DAMAGE_RETRY_MS);
    if (round->through.slot == sent_slot)
        return;
    round->sent_ms = io_now_ms(feed->storage->io);
    reader->rounds_out++;
    courier_send(&round->courier,
                 &(struct consignment){.account = partition->table->account,
                                       .table_name = table_name_of(reader, &round->courier.arena),
                                       .table = reader->id,
                                       .source = partition->id,
                                       .through = round->through.slot,
                                       .ahead = ahead ? &ahead->courier : NULL});
}
