/* What a change means for each kind of reader's internal table. */
#include "expiry.h"
#include "state.h"
#include "stator/catalog/global_keys.h"
#include "stator/catalog/indexes.h"
#include "stator/catalog/stream_keys.h"

struct translation {
    struct reader *reader;
    struct courier *courier;
    const Pb__Table *table;
    struct arena *arena;
    struct buffer *key; /* Empty between writes. */
    uint64_t slot;
    uint64_t time_ms;
    bool expired; /* Of the change in hand. */
};

static void write_key(const struct translation *translation, struct bytes item)
{
    Pb__FeedWrite write = PB__FEED_WRITE__INIT;
    write.key = pb_of(arena_copy(translation->arena, buffer_bytes(translation->key)));
    write.item = pb_of(item);
    write.slot = translation->slot;
    write.time_ms = translation->time_ms;
    write.expired = translation->expired;
    courier_add(translation->courier, &write);
    buffer_clear(translation->key);
}

static void write_entry(const struct translation *translation, struct bytes entry, bool erase)
{
    global_key_append(translation->key, translation->reader->feed->storage->digester,
                      translation->table, translation->reader->index, entry);
    write_key(translation, erase ? BYTES("") : entry);
}

static void for_index(const struct translation *translation, const Pb__Change *change)
{
    struct index_change entries =
        index_change_of(translation->arena, translation->table, translation->reader->index,
                        bytes_of_pb(change->old_item), bytes_of_pb(change->new_item));
    if (entries.erases)
        write_entry(translation, entries.old, true);
    if (entries.puts)
        write_entry(translation, entries.new, false);
}

static void for_expiry(const struct translation *translation, const Pb__Change *change)
{
    const Pb__Expiry *expiry = translation->table->expiry;
    uint64_t old_s = expiry_of(expiry, bytes_of_pb(change->old_item));
    uint64_t new_s = expiry_of(expiry, bytes_of_pb(change->new_item));
    struct bytes item_key = bytes_of_pb(change->key);
    if (old_s != 0 && old_s != new_s) {
        expiry_append_key(translation->key, expiry->id, old_s, item_key);
        write_key(translation, BYTES(""));
    }
    if (new_s != 0 && old_s != new_s) {
        expiry_append_key(translation->key, expiry->id, new_s, item_key);
        write_key(translation, expiry_entry_of(translation->arena, item_key));
    }
}

static void for_link(const struct translation *translation, const Pb__Change *change)
{
    if (!reader_cares(translation->reader, change))
        return;
    Pb__FeedWrite write = PB__FEED_WRITE__INIT;
    write.key =
        pb_of(outbox_key_in(translation->arena, translation->reader->id, bytes_of_pb(change->key)));
    write.item = pb_of(outbox_entry_of(translation->arena, change));
    write.slot = translation->slot;
    write.time_ms = translation->time_ms;
    write.backfill = change->backfill;
    courier_add(translation->courier, &write);
}

static void write_to_stream(const struct translation *translation, uint64_t shard,
                            struct stream_position position, const ProtobufCMessage *message)
{
    struct stream_value value = {message->descriptor == &pb__shard__descriptor ? STREAM_SHARD
                                                                               : STREAM_RECORD,
                                 position, message_pack_in(translation->arena, message)};
    stream_key_append(translation->key, translation->reader->id, shard, position);
    write_key(translation, stream_value_encode(translation->arena, &value));
}

static void for_stream(const struct translation *translation, const Pb__Change *change,
                       size_t number)
{
    if (change->time_ms != 0 &&
        bytes_equal(bytes_of_pb(change->old_item), bytes_of_pb(change->new_item)))
        return; /* It is in the record for a link. */
    Pb__StreamView view = translation->table->stream->view;
    bool both = view == PB__STREAM_VIEW__STREAM_VIEW_NEW_AND_OLD_IMAGES;
    Pb__StreamRecord record = PB__STREAM_RECORD__INIT;
    record.time_ms = translation->time_ms;
    record.existed = change->old_item.len > 0;
    record.exists = change->new_item.len > 0;
    record.expired = change->expired;
    record.keys =
        pb_of(index_cursor_of(translation->arena, translation->table, NULL,
                              bytes_of_pb(record.exists ? change->new_item : change->old_item)));
    if (both || view == PB__STREAM_VIEW__STREAM_VIEW_OLD_IMAGE)
        record.old_item = change->old_item;
    if (both || view == PB__STREAM_VIEW__STREAM_VIEW_NEW_IMAGE)
        record.new_item = change->new_item;
    write_to_stream(translation, translation->reader->feed->partition->id,
                    (struct stream_position){translation->slot, number}, &record.base);
}

static void list_shard(const struct translation *translation, const Pb__Shard *shard)
{
    write_to_stream(translation, 0, (struct stream_position){shard->opened_ms, shard->partition},
                    &shard->base);
    if (shard->parent != 0)
        write_to_stream(translation, shard->parent,
                        (struct stream_position){shard->first_slot, shard->partition},
                        &shard->base);
}

bool reader_is_addressed(const struct reader *reader, const Pb__FeedRecord *record)
{
    for (size_t i = 0; i < record->n_readers; i++)
        if (record->readers[i] == reader->id)
            return true;
    return false;
}

void reader_translate(struct reader *reader, struct courier *courier, uint64_t slot,
                      const Pb__FeedRecord *record)
{
    bool is_stream = reader->kind == READER_STREAM;
    if (!reader_is_addressed(reader, record))
        return;
    struct translation translation = {.reader = reader,
                                      .courier = courier,
                                      .table = reader->feed->partition->table,
                                      .arena = &courier->arena,
                                      .key = &reader->feed->storage->key,
                                      .slot = slot,
                                      .time_ms = record->head->time_ms};
    buffer_clear(translation.key);
    if (is_stream && record->opened != NULL)
        list_shard(&translation, record->opened);
    for (size_t i = 0; i < record->n_changes; i++) {
        translation.expired = record->changes[i]->expired;
        if (is_stream)
            for_stream(&translation, record->changes[i], i);
        else if (reader->kind == READER_LINK)
            for_link(&translation, record->changes[i]);
        else
            (reader->kind == READER_INDEX ? for_index : for_expiry)(&translation,
                                                                    record->changes[i]);
    }
}

bool reader_cares(const struct reader *reader, const Pb__Change *change)
{
    const Pb__Table *table = reader->feed->partition->table;
    struct bytes old_item = bytes_of_pb(change->old_item);
    struct bytes new_item = bytes_of_pb(change->new_item);
    /* Even a write that changes nothing here may outdo one made elsewhere. */
    if (reader->kind == READER_LINK)
        return change->time_ms != 0;
    if (bytes_equal(old_item, new_item))
        return false;
    if (reader->kind == READER_EXPIRY)
        return expiry_of(table->expiry, old_item) != expiry_of(table->expiry, new_item);
    if (reader->kind == READER_STREAM)
        return reader->id == reader->feed->opened_stream;
    struct index_change entries =
        index_change_of(&reader->feed->storage->scratch, table, reader->index, old_item, new_item);
    return entries.erases || entries.puts;
}
