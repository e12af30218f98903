/* A feed's life at its leader: loading it, adding to it, trimming it, and emptying it. */
#include "state.h"
#include "stator/base/error.h"
#include "stator/base/memory.h"

#define TRIM_EVERY_MS 250
#define TRIM_EVERY_BYTES MIB
#define RETRY_MS 5
/* A drain holds writes back this long at first, and longer each time that was not enough. */
#define PAUSE_MS_MIN 25
#define PAUSE_MS_MAX 800

static Pb__FeedHead head_at(struct feed_position position)
{
    Pb__FeedHead head = PB__FEED_HEAD__INIT;
    head.time_ms = position.time_ms;
    head.offset = position.offset;
    return head;
}

Pb__Mutation *feed_append(struct feed *feed, Pb__FeedRecord *record)
{
    struct storage *storage = feed->storage;
    const struct replica *replica = feed->partition->replica;
    feed->head.slot = replica_last_slot(replica) + 1;
    feed->head.time_ms = MAX(feed->head.time_ms, io_wall_ms(storage->io));
    for (size_t i = 0; i < record->n_changes; i++)
        feed->head.offset += record->changes[i]->old_item.len + record->changes[i]->new_item.len;
    record->head = ARENA_NEW(&storage->scratch, Pb__FeedHead);
    *record->head = head_at(feed->head);
    return note_put(&storage->scratch, replica, NOTE_RECORD, feed->head.slot,
                    message_pack_in(&storage->scratch, &record->base));
}

void feed_propose(struct feed *feed, Pb__FeedRecord *record, Pb__Mutation *note)
{
    Pb__Entry entry = PB__ENTRY__INIT;
    entry.n_mutations = 2;
    entry.mutations = (Pb__Mutation *[]){feed_append(feed, record), note};
    replica_propose(feed->partition->replica, &entry);
}

/* Adds the readers that care about `change` to the record's, and returns whether any does. */
static bool address(const struct feed *feed, Pb__FeedRecord *record, const Pb__Change *change)
{
    bool wanted = false;
    MAP_FOREACH (const struct reader, reader, &feed->readers) {
        if (!reader_cares(reader, change))
            continue;
        wanted = true;
        if (!reader_is_addressed(reader, record))
            record->readers[record->n_readers++] = reader->id;
    }
    return wanted;
}

Pb__Mutation *feed_record(struct partition *partition, Pb__Change **changes, size_t count)
{
    struct feed *feed = partition->feed;
    uint64_t readers[TABLE_READERS_MAX];
    Pb__FeedRecord record = PB__FEED_RECORD__INIT;
    record.changes = changes;
    record.readers = readers;
    for (size_t i = 0; i < count; i++)
        if (address(feed, &record, changes[i]))
            changes[record.n_changes++] = changes[i];
    return record.n_changes > 0 ? feed_append(feed, &record) : NULL;
}

/* NULL if there is none, or with `*sound` cleared if it is damaged. */
static void *read_note(struct feed *feed, struct note_kind kind,
                       const ProtobufCMessageDescriptor *type, bool *sound)
{
    struct replica *replica = feed->partition->replica;
    struct note_key key = replica_note_key(replica, kind, 0);
    struct bytes value;
    int rc = replica_get_latest(replica, NOTE_KEY(key), &value);
    void *message = rc == 0 ? message_unpack(&feed->storage->scratch, type, value) : NULL;
    *sound &= message != NULL || rc == ERR_NOT_FOUND;
    return message;
}

/* Gives the stream our shard, unless it has it. False at damage. */
static bool open_shard(struct feed *feed)
{
    struct partition *partition = feed->partition;
    uint64_t stream = partition->table->stream ? partition->table->stream->id : 0;
    bool sound = true;
    const Pb__Shard *last = stream != 0 && stream != feed->opened_stream
                                ? read_note(feed, NOTE_SHARD, &pb__shard__descriptor, &sound)
                                : NULL;
    bool continues = last != NULL && last->stream == stream;
    bool is_open = stream == 0 || stream == feed->opened_stream ||
                   (continues && last->partition == partition->id);
    feed->opened_stream = sound ? stream : 0;
    if (is_open || !sound)
        return sound;
    Pb__Shard shard = PB__SHARD__INIT;
    shard.stream = stream;
    shard.partition = partition->id;
    shard.parent = continues ? last->partition : 0;
    shard.parent_opened_ms = continues ? last->opened_ms : 0;
    shard.first_slot = replica_last_slot(partition->replica) + 1;
    shard.opened_ms = feed->head.time_ms =
        MAX(MAX(feed->head.time_ms, shard.parent_opened_ms + 1), io_wall_ms(feed->storage->io));
    Pb__FeedRecord record = PB__FEED_RECORD__INIT;
    record.n_readers = 1;
    record.readers = &stream;
    record.opened = &shard;
    struct arena *arena = &feed->storage->scratch;
    feed_propose(
        feed, &record,
        note_put(arena, partition->replica, NOTE_SHARD, 0, message_pack_in(arena, &shard.base)));
    return true;
}

static struct feed_position delivered_to_all(const struct feed *feed)
{
    const struct reader *slowest = readers_slowest(feed, NULL);
    return slowest ? slowest->delivered : feed->head;
}

static void trim(struct feed *feed)
{
    struct replica *replica = feed->partition->replica;
    struct arena *arena = &feed->storage->scratch;
    struct feed_position through = delivered_to_all(feed);
    if (through.slot <= feed->trimmed.slot)
        return;
    struct note_key first = replica_note_key(replica, NOTE_RECORD, feed->trimmed.slot + 1);
    struct note_key end = replica_note_key(replica, NOTE_RECORD, through.slot + 1);
    Pb__KeyRange range = PB__KEY_RANGE__INIT;
    range.start = pb_of(NOTE_KEY(first));
    range.end = pb_of(NOTE_KEY(end));
    Pb__FeedHead head = head_at(through);
    Pb__Entry entry = PB__ENTRY__INIT;
    entry.n_mutations = 1;
    entry.mutations = (Pb__Mutation *[]){
        note_put(arena, replica, NOTE_HEAD, 0, message_pack_in(arena, &head.base))};
    entry.erased_notes = &range;
    replica_propose(replica, &entry);
    feed->trimmed = through;
    feed->trimmed_ms = io_now_ms(feed->storage->io);
}

bool feed_is_paused(const struct feed *feed)
{
    return feed->paused_until_ms != 0 && io_now_ms(feed->storage->io) < feed->paused_until_ms;
}

static void pause_writes(struct feed *feed)
{
    feed->pause_ms = MIN(MAX(2 * feed->pause_ms, PAUSE_MS_MIN), PAUSE_MS_MAX);
    feed->paused_until_ms = io_now_ms(feed->storage->io) + feed->pause_ms;
    io_timer_soon(&feed->timer);
}

int feed_drain(struct partition *partition)
{
    struct feed *feed = partition->feed;
    int rc = replica_check_write(partition->replica);
    if (rc < 0 || feed == NULL)
        return rc < 0 || !table_has_readers(partition->table) ? rc : ERR_TIMEOUT;
    if (open_shard(feed) && delivered_to_all(feed).slot >= feed->head.slot) {
        trim(feed);
        feed->paused_until_ms = 0;
        return 0;
    }
    const struct reader *slowest = readers_slowest(feed, NULL);
    bool pause_is_over = feed->paused_until_ms != 0 && !feed_is_paused(feed);
    if (pause_is_over || (slowest != NULL && reader_is_stuck(slowest))) {
        feed->paused_until_ms = 0;
        return ERR_TIMEOUT;
    }
    if (feed->paused_until_ms == 0)
        pause_writes(feed);
    return ERR_BUSY;
}

bool feed_defer_definition(struct partition *partition, const Pb__Table *next)
{
    struct feed *feed = partition->feed;
    const Pb__Stream *stream = partition->table->stream;
    if (stream == NULL || (next->stream != NULL && next->stream->id == stream->id))
        return false;
    if (feed != NULL && !feed_is_paused(feed)) {
        message_free(feed->deferred_definition);
        feed->deferred_definition = message_keep(&next->base);
        if (!reader_is_stuck(readers_slowest(feed, &(enum reader_kind){READER_STREAM})))
            pause_writes(feed);
        io_timer_soon(&feed->timer);
    }
    return true;
}

static void log_deferred_definition(struct feed *feed)
{
    const struct reader *stream = readers_slowest(feed, &(enum reader_kind){READER_STREAM});
    if (stream != NULL && stream->delivered.slot < feed->head.slot)
        return;
    Pb__Group group = *replica_group(feed->partition->replica);
    group.definition =
        pb_of(message_pack_in(&feed->storage->scratch, &feed->deferred_definition->base));
    if (feed->deferred_definition->version <= feed->table_version ||
        replica_change_group(feed->partition->replica, &group) == 0) {
        message_free(feed->deferred_definition);
        feed->deferred_definition = NULL;
        feed->paused_until_ms = feed->pause_ms = 0;
    }
}

static void note_backfills(struct feed *feed)
{
    bool backfilled = true;
    MAP_FOREACH (const struct reader, reader, &feed->readers)
        backfilled &= !reader->backfilling ||
                      (reader->all_items_read && reader->delivered.slot >= reader->backfill_slot);
    if (backfilled != feed->backfilled) {
        feed->backfilled = backfilled;
        reports_note_change(feed->storage, feed->partition);
    }
}

bool feed_is_backfilled(const struct partition *partition)
{
    return partition->feed != NULL && partition->feed->backfilled;
}

/* Returns whether there is something left to trim. */
static bool propose_upkeep(struct feed *feed)
{
    struct replica *replica = feed->partition->replica;
    if (!open_shard(feed))
        replica_hand_over(replica, 0);
    MAP_FOREACH (struct reader, reader, &feed->readers)
        backfill_advance(reader);
    struct feed_position delivered = delivered_to_all(feed);
    if (delivered.offset >= feed->trimmed.offset + TRIM_EVERY_BYTES ||
        io_now_ms(feed->storage->io) >= feed->trimmed_ms + TRIM_EVERY_MS)
        trim(feed);
    if (feed->deferred_definition != NULL)
        log_deferred_definition(feed);
    return delivered.slot > feed->trimmed.slot;
}

static void step(void *context)
{
    struct feed *feed = context;
    if (replica_check_write(feed->partition->replica) < 0)
        feed_wake_after(feed, RETRY_MS);
    else if (propose_upkeep(feed))
        feed_wake_after(feed, TRIM_EVERY_MS);
    MAP_FOREACH (struct reader, reader, &feed->readers)
        reader_advance(reader);
    note_backfills(feed);
    waiters_release(feed);
    arena_reset(&feed->storage->scratch);
}

void feed_wake_after(struct feed *feed, uint64_t delay_ms)
{
    if (!feed->timer.armed || feed->timer.due_ms > io_now_ms(feed->storage->io) + delay_ms)
        io_timer_start(&feed->timer, delay_ms);
}

void feed_wake(struct partition *partition)
{
    if (partition->feed != NULL)
        io_timer_soon(&partition->feed->timer);
}

Pb__Status feed_admit_promised(struct partition *partition)
{
    struct feed *feed = partition->feed;
    if (feed == NULL)
        return table_has_readers(partition->table) ? PB__STATUS__STATUS_DAMAGED
                                                   : PB__STATUS__STATUS_OK;
    if (feed_is_paused(feed))
        return PB__STATUS__STATUS_BUSY;
    return open_shard(feed) ? PB__STATUS__STATUS_OK : PB__STATUS__STATUS_DAMAGED;
}

Pb__Status feed_admit(struct storage *storage, struct partition *partition, bool may_throttle,
                      Pb__ItemReply *reply)
{
    struct feed *feed = partition->feed;
    Pb__Status status = feed_admit_promised(partition);
    if (feed == NULL || status != PB__STATUS__STATUS_OK)
        return status;
    const struct settings *settings = storage->settings;
    MAP_FOREACH (const struct reader, reader, &feed->readers) {
        const struct round *round = reader_oldest_round(reader);
        bool starved = round->courier.throttle != PB__THROTTLE__THROTTLE_NONE &&
                       io_now_ms(storage->io) > round->sent_ms + settings->index_lag_s * 1000;
        if (!starved &&
            feed->head.offset - reader->delivered.offset <= settings->feed_backlog_kb * KIB)
            continue;
        if (reader->kind != READER_INDEX || !may_throttle)
            return PB__STATUS__STATUS_BUSY;
        reply->throttled_index = reader->index->name;
        reply->throttle = round->courier.throttle == PB__THROTTLE__THROTTLE_NONE
                              ? PB__THROTTLE__THROTTLE_INDEX_LAG
                              : round->courier.throttle;
        return PB__STATUS__STATUS_THROTTLED;
    }
    return PB__STATUS__STATUS_OK;
}

static bool take_last_record(void *context, struct bytes key, struct bytes value)
{
    struct feed *feed = context;
    const Pb__FeedRecord *record =
        message_unpack(&feed->storage->scratch, &pb__feed_record__descriptor, value);
    feed->head =
        (struct feed_position){note_key_id(key), record->head->offset, record->head->time_ms};
    return false;
}

static bool load(struct feed *feed)
{
    struct replica *replica = feed->partition->replica;
    bool sound = true;
    const Pb__FeedHead *trimmed = read_note(feed, NOTE_HEAD, &pb__feed_head__descriptor, &sound);
    if (trimmed != NULL)
        feed->head = feed->trimmed = (struct feed_position){0, trimmed->offset, trimmed->time_ms};
    return notes_scan(replica, NOTE_RECORD, 0, true, take_last_record, feed) == 0 && sound;
}

void feed_update(struct storage *storage, struct partition *partition)
{
    struct replica_state state = replica_state(partition->replica);
    bool leads = state.leading && replica_group(partition->replica)->split == NULL;
    if (partition->feed != NULL && (!leads || partition->feed->ballot != state.ballot))
        feed_free(partition, true);
    if (!leads || (partition->feed == NULL && !table_has_readers(partition->table)))
        return;
    struct feed *feed = partition->feed;
    if (feed == NULL) {
        feed = partition->feed = NEW(struct feed);
        *feed = (struct feed){.storage = storage, .partition = partition, .ballot = state.ballot};
        TAILQ_INIT(&feed->waiters);
        io_timer_init(&feed->timer, storage->io, step, feed);
        if (!load(feed)) {
            feed_free(partition, true);
            return;
        }
    }
    readers_define(feed);
    if (feed->table_version != partition->table->version) {
        feed->table_version = partition->table->version;
        feed->backfilled = false;
        io_timer_soon(&feed->timer);
    }
}

void feed_free(struct partition *partition, bool answer_waiters)
{
    struct feed *feed = partition->feed;
    if (feed == NULL)
        return;
    waiters_abandon(feed, answer_waiters);
    readers_free(feed);
    io_timer_cancel(&feed->timer);
    message_free(feed->deferred_definition);
    free(feed);
    partition->feed = NULL;
}
