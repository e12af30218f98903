#include "region_workload.h"

#include <inttypes.h>

#include "workload.h"

#define BEAT_MS 150
#define OWNER_BEAT_MS 100
#define PADDING_MAX 900

#define DEFINE_G ",{'AttributeName':'g','AttributeType':'S'}"
#define PROJECT_ALL "'Projection':{'ProjectionType':'ALL'}"
#define LOCAL_INDEX                                                                                \
    ",'LocalSecondaryIndexes':[{'IndexName':'local'," PROJECT_ALL ",'KeySchema':[{'AttributeName'" \
    ":'p','KeyType':'HASH'},{'AttributeName':'g','KeyType':'RANGE'}]}]"

static void append_key(struct buffer *out, size_t key)
{
    buffer_printf(out, "'p':{'S':'%zu'},'s':{'S':'%zu'}", key % GLOBAL_COLLECTIONS, key);
}

static void append_write(struct region_writer *writer, struct buffer *out, size_t key, bool deletes)
{
    struct region_workload *workload = writer->workload;
    struct world *world = workload->process->world;
    bool expires = !deletes && world_one_in(world, 12);
    writer->last = region_history_add(&workload->history, key, writer->region, deletes || expires);
    buffer_printf(out, GLOBAL_TABLE ",'%s':{", deletes ? "Key" : "Item");
    append_key(out, key);
    if (!deletes)
        buffer_printf(out, ",'w':{'N':'%" PRIu64 "'},'g':{'S':'%d'},'pad':{'S':'%0*d'}",
                      writer->last, (int)world_between(world, 0, 3),
                      (int)world_between(world, 1, PADDING_MAX), 0);
    if (expires)
        buffer_printf(out, ",'until':{'N':'%" PRIu64 "'}",
                      io_wall_ms(&workload->process->io) / 1000);
    buffer_append_byte(out, '}');
}

/* The item remembers what this was evaluated against. */
static void append_update(struct region_writer *writer, struct buffer *out, size_t key)
{
    writer->last = region_history_add(&writer->workload->history, key, writer->region, false);
    buffer_append_string(out, GLOBAL_TABLE ",'Key':{");
    append_key(out, key);
    buffer_printf(
        out,
        "},'UpdateExpression':'SET was = if_not_exists(w, :none), w = :w, g = :g REMOVE #u',"
        "'ExpressionAttributeNames':{'#u':'until'},'ExpressionAttributeValues':{':none':{'N':'0'},"
        "':g':{'S':'0'},':w':{'N':'%" PRIu64 "'}}",
        writer->last);
}

/* A few items are fought over; the rest keep what a lost write would have left. */
static size_t draw_key(struct world *world)
{
    return world_between(world, 0, world_one_in(world, 3) ? WATCHED_KEY : GLOBAL_KEYS - 2);
}

static void write_next(struct region_writer *writer)
{
    struct world *world = writer->workload->process->world;
    struct buffer body = {0};
    size_t key = draw_key(world);
    bool deletes = world_one_in(world, 4);
    const char *operation = deletes ? "DeleteItem" : "PutItem";
    if (world_one_in(world, 5)) {
        operation = "TransactWriteItems";
        buffer_printf(&body, "{'TransactItems':[{'%s':", deletes ? "Delete" : "Put");
        append_write(writer, &body, key, deletes);
        writer->first = writer->last;
        buffer_append_string(&body, "}},{'Update':");
        append_update(writer, &body, key + 1);
        buffer_printf(&body, "}}],'ClientRequestToken':'%" PRIu64 "'}", writer->last);
    } else {
        append_write(writer, &body, key, deletes);
        writer->first = writer->last;
        buffer_append_string(&body, ",'ReturnValues':'ALL_OLD'}");
    }
    client_call(writer->client, world_between(world, 1, BEAT_MS), operation, "%s",
                buffer_string(&body));
    buffer_free(&body);
}

static void on_written(void *context, const struct call_outcome *outcome)
{
    struct region_writer *writer = context;
    struct region_workload *workload = writer->workload;
    for (uint64_t number = writer->first; number <= writer->last; number++) {
        struct region_write *write = region_history_find(&workload->history, number);
        write->result = outcome->result;
        write->sent_us = client_sent_us(writer->client);
        write->ended_us = workload->process->world->now_us;
    }
    const struct json *old = json_member(json_member(outcome->body, "Attributes"), "w");
    if (old != NULL)
        region_history_note_replaced(&workload->history, workload_number(old), writer->region);
    if (writer->region == 0)
        workload_check_error(workload->process->world, outcome);
    workload->answered += outcome->result == CALL_SUCCEEDED;
    if (!workload->stopped)
        write_next(writer);
}

/* The owner takes these for each new region in turn, and repeats each until it has had its effect.
 */
enum owner_step {
    OWNER_ADDS,
    OWNER_WAITS,
    OWNER_COUNTS,
    OWNER_STEPS
};

/* Two more follow, faster than the regions hear of them: time to live in the first region, and the
 * index in the last. */
static size_t replica_steps(const struct region_workload *workload)
{
    return (workload->region_count - 1) * OWNER_STEPS;
}

static void change_settings(struct region_workload *workload, uint64_t delay_ms)
{
    client_set_region(workload->owner, workload->owner_step == replica_steps(workload)
                                           ? 0
                                           : workload->region_count - 1);
    if (workload->owner_step == replica_steps(workload))
        client_call(workload->owner, delay_ms, "UpdateTimeToLive",
                    GLOBAL_TABLE
                    ",'TimeToLiveSpecification':{'Enabled':true,'AttributeName':'until'}}");
    else if (workload->owner_step == replica_steps(workload) + 1)
        client_call(workload->owner, delay_ms, "UpdateTable",
                    GLOBAL_TABLE
                    ",'AttributeDefinitions':[{'AttributeName':'g','AttributeType':'S'}],"
                    "'GlobalSecondaryIndexUpdates':[{'Create':{'IndexName':'by-g'," PROJECT_ALL
                    ",'KeySchema':[{'AttributeName':'g','KeyType':'HASH'}]}}]}");
}

static void own(struct region_workload *workload)
{
    struct client *owner = workload->owner;
    uint64_t delay_ms = world_between(workload->process->world, 1, OWNER_BEAT_MS);
    size_t region = 1 + workload->owner_step / OWNER_STEPS;
    enum owner_step step = workload->owner_step % OWNER_STEPS;
    client_set_region(owner, step == OWNER_ADDS ? region - 1 : region);
    if (workload->owner_step >= replica_steps(workload))
        change_settings(workload, delay_ms);
    else if (step == OWNER_ADDS)
        client_call(owner, delay_ms, "UpdateTable",
                    GLOBAL_TABLE ",'ReplicaUpdates':[{'Create':{'RegionName':'r%zu'}}]}", region);
    else if (step == OWNER_WAITS)
        client_call(owner, delay_ms, "DescribeTable", GLOBAL_TABLE "}");
    else
        client_call(owner, 1, "Query",
                    GLOBAL_TABLE ",'ConsistentRead':true,'Select':'COUNT','KeyConditionExpression':"
                                 "'p = :p','ExpressionAttributeValues':{':p':{'S':'fixed'}}}");
}

static void on_owned(void *context, const struct call_outcome *outcome)
{
    struct region_workload *workload = context;
    const struct json *table = json_member(outcome->body, "Table");
    const struct json *count = json_member(outcome->body, "Count");
    if (count != NULL && count->number != FIXED_ITEMS)
        world_fail(workload->process->world, "regions: a replica is ACTIVE before it is whole");
    /* After an attempt that was in doubt. */
    bool was_done =
        strcmp(outcome->error, "ValidationException") == 0 &&
        strstr((const char *)json_text(outcome->body, "message").data, "already") != NULL;
    workload->owner_step += table ? bytes_is(json_text(table, "TableStatus"), "ACTIVE")
                                  : outcome->result == CALL_SUCCEEDED || was_done;
    own(workload);
}

static void expect_success(void *world, const struct call_outcome *outcome)
{
    if (outcome->result != CALL_SUCCEEDED)
        world_fail(world, "progress: a request failed with '%s' and no fault to blame: %s",
                   outcome->error, (const char *)json_text(outcome->body, "message").data);
}

/* Every replica gets the stream. Without one, the feed has records only for the other readers. */
static void create_table(struct process *process, bool with_stream)
{
    struct buffer members = {0};
    buffer_printf(&members, "%s%s",
                  world_one_in(process->world, 3) ? ON_DEMAND_WITH_SORT_KEY(DEFINE_G) LOCAL_INDEX
                                                  : ON_DEMAND_WITH_SORT_KEY(""),
                  with_stream ? STREAM_ON : "");
    workload_create_table(process, GLOBAL_TABLE_NAME, buffer_string(&members));
    buffer_free(&members);
}

struct region_workload *region_workload_new(struct process *process, size_t region_count)
{
    struct world *world = process->world;
    struct region_workload *workload = NEW(struct region_workload);
    *workload = (struct region_workload){.process = process,
                                         .history = {.world = world},
                                         .region_count = region_count,
                                         .checks_streams = world_one_in(world, 2),
                                         .owner = client_new(process, on_owned, workload)};
    create_table(process, workload->checks_streams);
    struct client *client = client_new(process, expect_success, world);
    for (int i = 0; i < FIXED_ITEMS; i++) {
        client_call(client, OWNER_BEAT_MS / 2, "PutItem",
                    GLOBAL_TABLE ",'Item':{'p':{'S':'fixed'},'s':{'S':'%0*d'}}}", PADDING_MAX / 2,
                    i);
        client_wait(client);
    }
    client_free(client);
    for (size_t i = 0; i < region_count * WRITERS_PER_REGION; i++) {
        struct region_writer *writer = &workload->writers[i];
        *writer = (struct region_writer){workload, client_new(process, on_written, writer),
                                         .region = i / WRITERS_PER_REGION};
        client_set_region(writer->client, writer->region);
    }
    for (size_t i = 0; i < region_count; i++) {
        region_watcher_init(&workload->watchers[i], workload, i);
        workload->streams[i] = (struct region_stream){.process = process, .region = i};
    }
    own(workload);
    return workload;
}

void region_workload_start(struct region_workload *workload)
{
    workload->stopped = false;
    for (size_t i = 0; i < workload->region_count * WRITERS_PER_REGION; i++)
        write_next(&workload->writers[i]);
    for (size_t i = 0; i < workload->region_count; i++)
        region_watcher_read(&workload->watchers[i]);
}

void region_workload_stop(struct region_workload *workload)
{
    workload->stopped = true;
    for (size_t i = 0; i < workload->region_count * WRITERS_PER_REGION; i++)
        client_wait(workload->writers[i].client);
    for (size_t i = 0; i < workload->region_count; i++)
        client_wait(workload->watchers[i].client);
    client_wait(workload->owner);
}

static void note_removal(void *removed, const struct call_outcome *outcome)
{
    *(bool *)removed = outcome->result == CALL_SUCCEEDED;
}

void region_workload_remove(struct region_workload *workload, size_t asked, size_t region)
{
    bool removed = false;
    struct client *client = client_new(workload->process, note_removal, &removed);
    client_set_region(client, asked);
    for (int attempts = 0; !removed; attempts++) {
        if (attempts == 20)
            world_fail(workload->process->world, "progress: a replica cannot be deleted");
        client_call(client, OWNER_BEAT_MS, "UpdateTable",
                    GLOBAL_TABLE ",'ReplicaUpdates':[{'Delete':{'RegionName':'r%zu'}}]}", region);
        client_wait(client);
    }
    client_free(client);
}

void region_workload_free(struct region_workload *workload)
{
    for (size_t i = 0; i < COUNT_OF(workload->writers) && workload->writers[i].client != NULL; i++)
        client_free(workload->writers[i].client);
    for (size_t i = 0; i < SIM_REGIONS_MAX && workload->watchers[i].client != NULL; i++)
        client_free(workload->watchers[i].client);
    for (size_t i = 0; i < SIM_REGIONS_MAX; i++)
        region_stream_free(&workload->streams[i]);
    client_free(workload->owner);
    buffer_free(&workload->history.writes);
    free(workload);
}
