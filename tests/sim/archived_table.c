/* Each write has a version of its own. The first keys are written in pairs, by transactions. */
#include "archived_table.h"

#include <inttypes.h>

#define WRITERS 4
#define PAIRED_KEYS 16
#define PAUSE_MS_MAX 120
#define FILLER_BYTES_MAX 900
/* A change's time may be pushed past a floor, or a transaction's past an item's. */
#define NUDGE_MS 10
#define ITEM_FORMAT                                                               \
    "{'p':{'S':'%zu'},'s':{'S':'%zu'},'v':{'N':'%" PRIu64 "'},'g':{'S':'%" PRIu64 \
    "'},'f':{'S':'%0*d'}}"
#define ITEM_ARGUMENTS(key, version, filler) \
    (key) / 2 + (key) % 2 * 100, key, version, (version) % 7, filler, 0
#define ATTRIBUTE_G ",{'AttributeName':'g','AttributeType':'S'}"
#define LOCAL_INDEX                                                                                \
    ",'LocalSecondaryIndexes':[{'IndexName':'by-g','Projection':{'ProjectionType':'KEYS_ONLY'},"   \
    "'KeySchema':[{'AttributeName':'p','KeyType':'HASH'},{'AttributeName':'g','KeyType':'RANGE'}]" \
    "}]"
#define GLOBAL_INDEX                                                                              \
    ",'GlobalSecondaryIndexes':[{'IndexName':'by-g','Projection':{'ProjectionType':'KEYS_ONLY'}," \
    "'KeySchema':[{'AttributeName':'g','KeyType':'HASH'}]}]"
/* With images, it would split faster than a fleet can settle at the smallest split size. */
#define KEYS_STREAM ",'StreamSpecification':{'StreamEnabled':true,'StreamViewType':'KEYS_ONLY'}"

struct write {
    uint64_t version; /* 0 for a delete. */
    uint64_t sent_ms;
    uint64_t answered_ms; /* UINT64_MAX while it may yet take effect. */
    uint64_t skew_ms;     /* The most that a clock had been off, when it was answered. */
    bool refused;
};

struct writer {
    struct archived_table *table;
    struct client *client;
    size_t key_count;
    size_t keys[2], positions[2];
};

struct archived_table {
    struct process *process;
    bool running;
    uint64_t last_version;
    uint64_t skew_ms;
    size_t answered;
    struct writer writers[WRITERS];
    struct buffer writes[ARCHIVED_KEYS];
};

static struct write *writes_of(const struct archived_table *table, size_t key, size_t *count)
{
    *count = table->writes[key].len / sizeof(struct write);
    return (struct write *)(void *)table->writes[key].data;
}

static uint64_t skew_ms(const struct archived_table *table)
{
    const struct world *world = table->process->world;
    uint64_t most = table->skew_ms;
    for (size_t i = 0; i < world->process_count; i++)
        most = MAX(most, (uint64_t)llabs(world->processes[i].wall_offset_ms -
                                         table->process->wall_offset_ms));
    return most;
}

static void send_next(struct writer *writer)
{
    struct archived_table *table = writer->table;
    struct world *world = table->process->world;
    size_t key = world_between(world, 0, ARCHIVED_KEYS - 1);
    bool deletes = key >= PAIRED_KEYS && world_one_in(world, 5);
    uint64_t delay_ms = world_between(world, 1, PAUSE_MS_MAX);
    int filler = (int)world_between(world, 1, FILLER_BYTES_MAX);
    struct write write = {.version = deletes ? 0 : ++table->last_version,
                          .sent_ms =
                              io_wall_ms(&table->process->io) + delay_ms / 2, /* Timers drift. */
                          .answered_ms = UINT64_MAX};
    writer->key_count = key < PAIRED_KEYS ? 2 : 1;
    for (size_t i = 0; i < writer->key_count; i++) {
        writer->keys[i] = key ^ i;
        writes_of(table, key ^ i, &writer->positions[i]);
        buffer_append(&table->writes[key ^ i], bytes_of(&write, sizeof write));
    }
    if (key < PAIRED_KEYS)
        client_call(writer->client, delay_ms, "TransactWriteItems",
                    "{'TransactItems':[{'Put':{'TableName':'" ARCHIVED_TABLE "','Item':" ITEM_FORMAT
                    "}},{'Put':{'TableName':'" ARCHIVED_TABLE "','Item':" ITEM_FORMAT "}}]}",
                    ITEM_ARGUMENTS(key, write.version, filler),
                    ITEM_ARGUMENTS(key ^ 1, write.version, filler));
    else if (deletes)
        client_call(writer->client, delay_ms, "DeleteItem",
                    "{'TableName':'" ARCHIVED_TABLE "','Key':{'p':{'S':'%zu'},'s':{'S':'%zu'}}}",
                    key / 2 + key % 2 * 100, key);
    else
        client_call(writer->client, delay_ms, "PutItem",
                    "{'TableName':'" ARCHIVED_TABLE "','Item':" ITEM_FORMAT "}",
                    ITEM_ARGUMENTS(key, write.version, filler));
}

/* A transaction has no token here, so an attempt in doubt may commit even after another has. */
static void on_written(void *context, const struct call_outcome *outcome)
{
    struct writer *writer = context;
    struct archived_table *table = writer->table;
    workload_check_error(table->process->world, outcome);
    table->skew_ms = skew_ms(table);
    table->answered += outcome->result == CALL_SUCCEEDED;
    for (size_t i = 0; i < writer->key_count; i++) {
        size_t count;
        struct write *write = &writes_of(table, writer->keys[i], &count)[writer->positions[i]];
        struct write doubted = *write;
        write->refused = outcome->result == CALL_REFUSED;
        write->skew_ms = table->skew_ms;
        if (outcome->result == CALL_SUCCEEDED)
            write->answered_ms = io_wall_ms(&table->process->io);
        if (outcome->result == CALL_SUCCEEDED && outcome->doubted && writer->key_count > 1)
            buffer_append(&table->writes[writer->keys[i]], bytes_of(&doubted, sizeof doubted));
    }
    if (table->running)
        send_next(writer);
}

struct archived_table *archived_table_new(struct process *process)
{
    struct archived_table *table = NEW(struct archived_table);
    table->process = process;
    static const char *const definitions[] = {
        ON_DEMAND_WITH_SORT_KEY(""),
        ON_DEMAND_WITH_SORT_KEY(ATTRIBUTE_G) LOCAL_INDEX,
        ON_DEMAND_WITH_SORT_KEY(ATTRIBUTE_G) GLOBAL_INDEX KEYS_STREAM,
    };
    workload_create_table(process, ARCHIVED_TABLE,
                          definitions[world_between(process->world, 0, COUNT_OF(definitions) - 1)]);
    for (size_t i = 0; i < WRITERS; i++)
        table->writers[i] = (struct writer){
            .table = table, .client = client_new(process, on_written, &table->writers[i])};
    for (size_t key = 0; key < ARCHIVED_KEYS; key++)
        buffer_append(&table->writes[key], bytes_of(&(struct write){0}, sizeof(struct write)));
    return table;
}

void archived_table_start(struct archived_table *table)
{
    table->running = true;
    for (size_t i = 0; i < WRITERS; i++)
        send_next(&table->writers[i]);
}

void archived_table_stop(struct archived_table *table)
{
    table->running = false;
    for (size_t i = 0; i < WRITERS; i++)
        client_wait(table->writers[i].client);
}

void archived_table_read_page(const struct archived_table *table, const struct json *page,
                              uint64_t *versions)
{
    JSON_FOREACH (item, json_member(page, "Items")) {
        uint64_t key = workload_number(json_member(item, "s"));
        if (key >= ARCHIVED_KEYS || versions[key] != 0)
            world_fail(table->process->world, "archive: a copy has key %" PRIu64 " once too often",
                       key);
        versions[key] = workload_number(json_member(item, "v"));
    }
}

static uint64_t blur_ms(const struct archived_table *table, const struct write *write,
                        struct moment moment)
{
    if (!moment.by_node_clocks)
        return 0;
    return NUDGE_MS + (write->answered_ms == UINT64_MAX ? skew_ms(table) : write->skew_ms);
}

/* Whether some write of the version can have been made by the moment, and not overwritten. */
static bool is_possible(const struct archived_table *table, size_t key, uint64_t version,
                        struct moment moment)
{
    size_t count;
    const struct write *writes = writes_of(table, key, &count);
    uint64_t overwritten_ms = 0; /* All that was answered before then is. */
    for (const struct write *write = writes; write < writes + count; write++)
        if (write->answered_ms < moment.from_ms - blur_ms(table, write, moment))
            overwritten_ms = MAX(overwritten_ms, write->sent_ms);
    for (const struct write *write = writes; write < writes + count; write++)
        if (write->version == version && !write->refused && write->answered_ms >= overwritten_ms &&
            write->sent_ms <= moment.to_ms + blur_ms(table, write, moment))
            return true;
    for (const struct write *write = writes; write < writes + count; write++)
        world_note(table->process->world, "version %" PRIu64 ": %" PRIu64 " to %" PRIu64 "%s",
                   write->version, write->sent_ms, write->answered_ms,
                   write->refused ? ", refused" : "");
    return false;
}

void archived_table_check(const struct archived_table *table, const uint64_t *versions,
                          struct moment moment, const char *copy)
{
    const struct world *world = table->process->world;
    for (size_t key = 0; key < ARCHIVED_KEYS; key++) {
        if (!is_possible(table, key, versions[key], moment))
            world_fail(world,
                       "archive: %s has version %" PRIu64 " of key %zu, which the table did not "
                       "have between %" PRIu64 " and %" PRIu64,
                       copy, versions[key], key, moment.from_ms, moment.to_ms);
        if (key < PAIRED_KEYS && versions[key] != versions[key ^ 1])
            world_fail(world, "archive: %s has half of a transaction, at key %zu", copy, key);
    }
}

size_t archived_table_free(struct archived_table *table)
{
    size_t answered = table->answered;
    for (size_t i = 0; i < WRITERS; i++)
        client_free(table->writers[i].client);
    for (size_t key = 0; key < ARCHIVED_KEYS; key++)
        buffer_free(&table->writes[key]);
    free(table);
    return answered;
}
