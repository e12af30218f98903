#include "stream_replay.h"

#include <inttypes.h>

struct step {
    size_t key;
    uint64_t from, to; /* Versions, or 0. */
    bool by_service;
};

static bool knows(const struct stream_replay *replay, size_t key)
{
    return replay->from_creation || replay->sequences[key].digits[0] != '\0';
}

static const char *event_name_of(const struct step *step)
{
    if (step->to == 0)
        return "REMOVE";
    return step->from == 0 ? "INSERT" : "MODIFY";
}

static void check_expiry(const struct stream_replay *replay, const struct step *step,
                         const struct fed_item *old, const struct json *change)
{
    uint64_t deleted_s = (uint64_t)json_member(change, "ApproximateCreationDateTime")->number;
    if (step->to != 0 ||
        !fed_item_is_due(old, MIN(deleted_s, fed_now_s(replay->table) + FED_SKEW_S)))
        world_fail(replay->table->world,
                   "expiry: version %" PRIu64 " of item %zu went although it was not due",
                   step->from, step->key);
}

static void take(void *context, const struct json *record)
{
    struct stream_replay *replay = context;
    const struct json *change = json_member(record, "dynamodb");
    struct fed_item keys = fed_item_parse(replay->table, json_member(change, "Keys"));
    struct fed_item old = fed_item_parse(replay->table, json_member(change, "OldImage"));
    struct fed_item new = fed_item_parse(replay->table, json_member(change, "NewImage"));
    struct sequence_number sequence = sequence_number_in(change, "SequenceNumber");
    struct step step = {
        fed_item_key(&keys), fed_item_version(&old), fed_item_version(&new),
        bytes_is(json_text(json_member(record, "userIdentity"), "Type"), "Service")};
    const char *problem = NULL;
    if (knows(replay, step.key) && !fed_item_equal(&old, &replay->items[step.key]))
        problem = "does not follow the last";
    else if (step.from == step.to)
        problem = "changes nothing";
    else if (strcmp(sequence.digits, replay->sequences[step.key].digits) <= 0)
        problem = "has no higher sequence number than the last";
    else if (!bytes_is(json_text(record, "eventName"), event_name_of(&step)))
        problem = "has the wrong event name";
    if (problem != NULL)
        world_fail(replay->table->world,
                   "streams: the record of item %zu from version %" PRIu64 " to %" PRIu64
                   " %s; that left version %" PRIu64,
                   step.key, step.from, step.to, problem,
                   fed_item_version(&replay->items[step.key]));
    if (step.by_service)
        check_expiry(replay, &step, &old, change);
    replay->expiries += step.by_service;
    replay->items[step.key] = new;
    replay->sequences[step.key] = sequence;
    buffer_append(&replay->steps, bytes_of(&step, sizeof step));
}

struct stream_replay *stream_replay_start(struct fed_table *table, struct bytes arn)
{
    struct stream_replay *replay = NEW(struct stream_replay);
    replay->table = table;
    replay->follower = stream_follower_start(
        table->process, 0, arn,
        (struct stream_sink){take, replay, &table->stopped, &table->answered});
    return replay;
}

bool stream_replay_matches(const struct stream_replay *replay, const struct fed_item *items)
{
    for (size_t key = 0; key < FED_KEYS; key++)
        if (knows(replay, key) && !fed_item_equal(&replay->items[key], &items[key]))
            return false;
    return true;
}

static const char *problem_of_removal(const struct fed_table *table, const struct step *step,
                                      unsigned *doubtful_deletes)
{
    bool by_client = fed_write_of(table, step->from)->deleted_by_client;
    if (step->by_service)
        return by_client ? "is a client's, but marked as the service's" : NULL;
    return by_client || ++doubtful_deletes[step->key] <= table->doubtful_deletes[step->key]
               ? NULL
               : "is no client's, and not marked as the service's";
}

static const char *problem_of_write(const struct fed_table *table, const struct step *step,
                                    bool *shown)
{
    const struct fed_write *write = fed_write_of(table, step->to);
    if (shown[step->to] || write->result == CALL_REFUSED)
        return "is of a write that was refused, or shown before";
    shown[step->to] = true;
    return write->result == CALL_SUCCEEDED && !write->blind && write->replaced != step->from
               ? "differs from the writer's reply"
               : NULL;
}

void stream_replay_finish(struct stream_replay *replay)
{
    const struct fed_table *table = replay->table;
    struct arena arena = {0};
    bool *shown = ARENA_ARRAY(&arena, bool, fed_last_version(table) + 1);
    unsigned doubtful_deletes[FED_KEYS] = {0};
    for (size_t i = 0; i < replay->steps.len / sizeof(struct step); i++) {
        const struct step *step = (const struct step *)(void *)replay->steps.data + i;
        const char *problem = step->to == 0 ? problem_of_removal(table, step, doubtful_deletes)
                                            : problem_of_write(table, step, shown);
        if (problem != NULL)
            world_fail(table->world,
                       "streams: the change of item %zu from version %" PRIu64 " to %" PRIu64 " %s",
                       step->key, step->from, step->to, problem);
    }
    for (uint64_t version = 1; version <= fed_last_version(table); version++) {
        const struct fed_write *write = fed_write_of(table, version);
        if (write->result == CALL_SUCCEEDED && !shown[version] &&
            write->sent_us >= replay->enabled_from_us &&
            write->answered_us <= replay->enabled_until_us)
            world_fail(table->world, "streams: version %" PRIu64 " has no record", version);
    }
    arena_free(&arena);
    buffer_free(&replay->steps);
    stream_follower_free(replay->follower);
    free(replay);
}
