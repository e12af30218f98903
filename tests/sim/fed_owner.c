#include "fed_owner.h"

#define PAUSE_MS_MAX 900
#define LOOK_MS 150
#define STREAMS_WANTED_MAX 3
#define THROUGHPUT "'ProvisionedThroughput':{'ReadCapacityUnits':500,'WriteCapacityUnits':%d}"
#define ONE_PARTITION_UNITS 500
#define TWO_PARTITIONS_UNITS 1500
#define SCARCE_UNITS 5
#define STREAM_OFF ",'StreamSpecification':{'StreamEnabled':false}"

static void append_attribute_definitions(struct buffer *out, const struct fed_index *index)
{
    unsigned defined = 1U << FED_P | 1U << FED_S;
    for (size_t i = 0; i < index->key_count; i++)
        defined |= 1U << index->keys[i];
    buffer_append_string(out, "'AttributeDefinitions':[");
    for (size_t i = 0; i < FED_ATTRIBUTES; i++) {
        if (!(defined >> i & 1))
            continue;
        json_append_separator(out);
        buffer_printf(out, "{'AttributeName':'%s','AttributeType':'%c'}", fed_attributes[i].name,
                      fed_attributes[i].type);
    }
    buffer_append_byte(out, ']');
}

static void append_index(struct buffer *out, const struct fed_index *index, int write_units)
{
    buffer_printf(out, "{'IndexName':'%s','Projection':{'ProjectionType':%s}," THROUGHPUT,
                  index->name, index->projection, write_units);
    buffer_append_string(out, ",'KeySchema':[");
    for (size_t i = 0; i < index->key_count; i++) {
        json_append_separator(out);
        buffer_printf(out, "{'AttributeName':'%s','KeyType':'%s'}",
                      fed_attributes[index->keys[i]].name, i < index->hash_keys ? "HASH" : "RANGE");
    }
    buffer_append_string(out, "]}");
}

static void create_table(const struct fed_owner *owner)
{
    struct world *world = owner->table->world;
    struct buffer members = {0};
    append_attribute_definitions(&members, fed_indexes);
    buffer_printf(&members,
                  ",'KeySchema':[{'AttributeName':'p','KeyType':'HASH'},{'AttributeName':'s',"
                  "'KeyType':'RANGE'}]," THROUGHPUT "%s,'GlobalSecondaryIndexes':[",
                  world_one_in(world, 4) ? TWO_PARTITIONS_UNITS : ONE_PARTITION_UNITS,
                  owner->created_with_stream ? STREAM_ON : "");
    append_index(&members, fed_indexes, ONE_PARTITION_UNITS);
    buffer_append_byte(&members, ']');
    workload_create_table(owner->table->process, "fed", buffer_string(&members));
    buffer_free(&members);
}

static void describe(struct fed_owner *owner, uint64_t delay_ms)
{
    owner->describing = true;
    client_call(owner->client, delay_ms, "DescribeTable", FED_TABLE "}");
}

static void switch_index(struct fed_owner *owner, uint64_t delay_ms, size_t number)
{
    struct buffer members = {0};
    if (owner->definition.has_index[number]) {
        buffer_printf(&members, "'GlobalSecondaryIndexUpdates':[{'Delete':{'IndexName':'%s'}",
                      fed_indexes[number].name);
    } else {
        append_attribute_definitions(&members, &fed_indexes[number]);
        buffer_append_string(&members, ",'GlobalSecondaryIndexUpdates':[{'Create':");
        append_index(&members, &fed_indexes[number],
                     world_one_in(owner->table->world, 4) ? SCARCE_UNITS : ONE_PARTITION_UNITS);
        owner->backfilling[number] = true;
    }
    client_call(owner->client, delay_ms, "UpdateTable", FED_TABLE ",%s}]}",
                buffer_string(&members));
    buffer_free(&members);
}

static void switch_expiry(struct fed_owner *owner, uint64_t delay_ms)
{
    client_call(owner->client, delay_ms, "UpdateTimeToLive",
                FED_TABLE ",'TimeToLiveSpecification':{'AttributeName':'t','Enabled':%s}}",
                owner->expires ? "false" : "true");
}

static void switch_stream(struct fed_owner *owner, uint64_t delay_ms)
{
    owner->closing = owner->definition.stream != NULL;
    client_call(owner->client, delay_ms, "UpdateTable", FED_TABLE "%s}",
                owner->closing ? STREAM_OFF : STREAM_ON);
}

static void change_something(struct fed_owner *owner)
{
    struct world *world = owner->table->world;
    const struct fed_definition *definition = &owner->definition;
    uint64_t delay_ms = world_between(world, 1, PAUSE_MS_MAX);
    size_t number = world_between(world, 1, FED_INDEXES - 1);
    owner->describing = false;
    if (owner->expires ? owner->restless && world_one_in(world, 8) : world_one_in(world, 2))
        switch_expiry(owner, delay_ms);
    else if (owner->restless && owner->stream_count < STREAMS_WANTED_MAX &&
             world_one_in(world, definition->stream ? 3 : 2))
        switch_stream(owner, delay_ms);
    else if (!definition->has_index[number] || world_one_in(world, 2))
        switch_index(owner, delay_ms, number);
    else
        describe(owner, delay_ms);
}

static struct stream_replay *follow(struct fed_owner *owner, struct bytes arn)
{
    struct world *world = owner->table->world;
    for (size_t i = 0; i < owner->stream_count; i++) {
        if (stream_follower_reads(owner->streams[i]->follower, arn)) {
            owner->streams[i]->enabled_until_us = client_sent_us(owner->client);
            return owner->streams[i];
        }
    }
    if (owner->stream_count == FED_STREAMS_MAX)
        world_fail(world, "streams: the table has had more than were asked for");
    struct stream_replay *replay = stream_replay_start(owner->table, arn);
    replay->from_creation = owner->created_with_stream && owner->stream_count == 0;
    replay->enabled_from_us = replay->from_creation ? 0 : world->now_us;
    return owner->streams[owner->stream_count++] = replay;
}

static void take_index(struct fed_owner *owner, const struct json *index)
{
    bool active = bytes_is(json_text(index, "IndexStatus"), "ACTIVE");
    owner->definition.settled &= active;
    for (size_t i = 0; i < FED_INDEXES; i++) {
        if (!bytes_is(json_text(index, "IndexName"), fed_indexes[i].name))
            continue;
        owner->definition.has_index[i] = true;
        owner->backfills += active && owner->backfilling[i] && !owner->table->stopped;
        owner->backfilling[i] &= !active;
    }
}

static void take_table(struct fed_owner *owner, const struct json *table)
{
    const struct json *indexes = json_member(table, "GlobalSecondaryIndexes");
    bool active = bytes_is(json_text(table, "TableStatus"), "ACTIVE");
    owner->definition = (struct fed_definition){.settled = active};
    JSON_FOREACH (index, indexes)
        take_index(owner, index);
    if (active && json_member(table, "StreamSpecification") != NULL)
        owner->definition.stream = follow(owner, json_text(table, "LatestStreamArn"));
}

/* Any change may be refused, since an earlier attempt at it may have got through. */
static void take_change(struct fed_owner *owner, const struct call_outcome *outcome)
{
    const struct json *reply = outcome->body;
    if (owner->closing && !owner->closing_may_come)
        owner->definition.stream->enabled_until_us = client_sent_us(owner->client);
    owner->closing_may_come |= owner->closing && (outcome->retried || outcome->doubted);
    owner->closing = false;
    const struct json *expiry = json_member(reply, "TimeToLiveSpecification");
    if (expiry != NULL)
        owner->expires = json_is_true(expiry, "Enabled");
    else if (bytes_has_prefix(json_text(reply, "message"), BYTES("TimeToLive is already")))
        owner->expires = bytes_is(json_text(reply, "message"), "TimeToLive is already enabled");
}

static void on_done(void *context, const struct call_outcome *outcome)
{
    struct fed_owner *owner = context;
    bool described = owner->describing && outcome->result == CALL_SUCCEEDED;
    if (owner->describing)
        workload_check_error(owner->table->world, outcome);
    else
        take_change(owner, outcome);
    if (described)
        take_table(owner, json_member(outcome->body, "Table"));
    if (!described || !owner->definition.settled)
        describe(owner, owner->describing ? LOOK_MS : 1);
    else if (!owner->table->stopped)
        change_something(owner);
}

void fed_owner_create(struct fed_owner *owner, struct fed_table *table)
{
    *owner = (struct fed_owner){.table = table,
                                .client = client_new(table->process, on_done, owner),
                                .restless = world_one_in(table->world, 2)};
    owner->created_with_stream = !owner->restless || world_one_in(table->world, 2);
    create_table(owner);
}

void fed_owner_start(struct fed_owner *owner)
{
    describe(owner, 1);
}

void fed_owner_settle(struct fed_owner *owner)
{
    client_wait(owner->client);
    /* Even if it is thought to be on: an attempt to turn it off may have arrived since. */
    owner->expires = owner->describing = false;
    switch_expiry(owner, 1);
    client_wait(owner->client);
}
