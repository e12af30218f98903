/* Imports and exports under every fault, the object store's included. The files write each key
 * several times, so a batch that is lost, repeated or late leaves a wrong value. A table must be
 * whole when a client first reads it, and keep what is written to it afterwards. One whose last
 * line is bad must never be read at all. One is exported, and its export imported in turn. */
#include "import_scenario.h"

#include <inttypes.h>

#include "cluster.h"
#include "fake_objects.h"
#include "faults.h"
#include "network.h"
#include "stator/autoadmin/autoadmin.h"
#include "stator/rpc/frame.h"
#include "stator/rpc/methods.h"
#include "stator/storage/storage.h"
#include "workload.h"

#define IMPORTS 5
#define KEYS 150
#define FILES 3
#define ROWS_PER_FILE 200
#define COLLECTIONS 20
#define FAULT_ROUNDS 6
#define FAULTS_MS 4000
#define LATE_ROUNDS 16
#define LOADS_AWAITED_MAX 200
#define LATE_MS 2500
#define PROGRESS_MS_MAX 120000
#define SETTLE_MS 5000
#define OVERWRITTEN 999999
#define INDEX(name, keys) \
    "[{'IndexName':'" name "','Projection':{'ProjectionType':'ALL'},'KeySchema':[" keys "]}]"

enum phase {
    STARTING,
    READING, /* Until it can be read, and then to its end. */
    WRITING,
    ENABLING_RECOVERY,
    EXPORTING,
    AWAITING_EXPORT,
    AWAITING_FAILURE,
    AWAITING_REMOVAL,
    RESTING,
};

struct import {
    struct world *world;
    struct client *client;
    int number;
    bool is_bad;
    bool rereads;
    bool is_exported; /* And then followed by the import with `number` IMPORTS. */
    enum phase phase;
    const char *index; /* The members of a Scan that name it. */
    struct buffer arn, cursor;
    uint64_t expected[KEYS], seen[KEYS]; /* The row that wrote each key last, or 0. */
};

static void write_files(struct import *import)
{
    struct object_store *bucket = fake_objects_open(import->world, "buckets/bucket");
    struct buffer text = {0};
    for (uint64_t file = 0, row = 1; file < FILES; file++) {
        buffer_assign(&text, BYTES("p,s,row\n"));
        for (; row <= (file + 1) * ROWS_PER_FILE; row++) {
            uint64_t key = world_between(import->world, 0, KEYS - 1);
            buffer_printf(&text, "%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n", key % COLLECTIONS, key,
                          row);
            import->expected[key] = row;
        }
        if (import->is_bad && file == FILES - 1)
            buffer_append_string(&text, "1,1,not a number\n");
        char key[32];
        snprintf(key, sizeof key, "%d/%" PRIu64 ".csv", import->number, file);
        object_put(bucket, key, buffer_bytes(&text));
    }
    buffer_free(&text);
    object_store_free(bucket);
}

static void send_next(struct import *import, uint64_t delay_ms)
{
    struct client *client = import->client;
    int number = import->number;
    switch (import->phase) {
    case STARTING:
        client_call(
            client, delay_ms, "ImportTable",
            "{'ClientToken':'%d','InputFormat':'%s','S3BucketSource':{'S3Bucket':'bucket',"
            "'S3KeyPrefix':'%d/'},'TableCreationParameters':{'TableName':'import-%d',%s,%s}}",
            number, number < IMPORTS ? "CSV" : "DYNAMODB_JSON", number, number,
            ON_DEMAND_WITH_SORT_KEY(",{'AttributeName':'row','AttributeType':'N'}"),
            "'GlobalSecondaryIndexes':" INDEX(
                "global", "{'AttributeName':'row','KeyType':'HASH'}") ",'LocalSecondaryIndexes'"
                                                                      ":" INDEX("local",
                                                                                "{'AttributeName':'"
                                                                                "p','KeyType':'"
                                                                                "HASH'},{'"
                                                                                "AttributeName':'"
                                                                                "row','KeyType':'"
                                                                                "RANGE'}"));
        break;
    case READING:
    case AWAITING_REMOVAL:
        client_call(client, delay_ms, import->phase == READING ? "Scan" : "DescribeTable",
                    "{'TableName':'import-%d',%s%s}", number, import->index,
                    buffer_string(&import->cursor));
        break;
    case WRITING:
        client_call(
            client, delay_ms, "PutItem",
            "{'TableName':'import-%d','Item':{'p':{'S':'0'},'s':{'S':'0'},'row':{'N':'%d'}}}",
            number, OVERWRITTEN);
        break;
    case ENABLING_RECOVERY:
        client_call(client, delay_ms, "UpdateContinuousBackups",
                    "{'TableName':'import-%d','PointInTimeRecoverySpecification':{'"
                    "PointInTimeRecoveryEnabled':true}}",
                    number);
        break;
    case EXPORTING:
        client_call(
            client, delay_ms, "ExportTableToPointInTime",
            "{'ClientToken':'once','TableArn':'import-%d','S3Bucket':'bucket','S3Prefix':'%d'}",
            number, IMPORTS);
        break;
    case AWAITING_EXPORT:
        client_call(client, delay_ms, "DescribeExport", "{'ExportArn':'%s'}",
                    buffer_string(&import->arn));
        break;
    case AWAITING_FAILURE:
        client_call(client, delay_ms, "DescribeImport", "{'ImportArn':'%s'}",
                    buffer_string(&import->arn));
        break;
    case RESTING:
        break;
    }
}

static void take_page(struct import *import, const struct json *page)
{
    JSON_FOREACH (item, json_member(page, "Items")) {
        uint64_t key = workload_number(json_member(item, "s"));
        if (key >= KEYS || import->seen[key] != 0)
            world_fail(import->world, "import %d has key %" PRIu64 " too often (%s)",
                       import->number, key, import->index);
        import->seen[key] = workload_number(json_member(item, "row"));
    }
    workload_keep_cursor(&import->cursor, page);
    if (import->cursor.len > 0)
        return;
    for (size_t key = 0; key < KEYS; key++)
        if (import->seen[key] != import->expected[key])
            world_fail(
                import->world, "import %d has row %" PRIu64 " at key %zu, not %" PRIu64 " (%s)",
                import->number, import->seen[key], key, import->expected[key], import->index);
    memset(import->seen, 0, sizeof import->seen);
    import->phase = import->rereads ? RESTING : WRITING;
}

static void take_export(struct import *import, const struct json *description)
{
    struct bytes status = json_text(description, "ExportStatus");
    if (bytes_is(status, "FAILED"))
        world_fail(import->world, "the export failed: %.*s",
                   BYTES_ARG(json_text(description, "FailureMessage")));
    buffer_assign(&import->arn, json_text(description, "ExportArn"));
    import->phase = AWAITING_EXPORT;
    if (!bytes_is(status, "COMPLETED"))
        return;
    import->number = IMPORTS;
    import->is_exported = false;
    import->phase = STARTING;
}

static void take_reply(struct import *import, const struct json *body)
{
    const struct json *description = json_member(body, "ImportTableDescription");
    if (import->phase == STARTING) {
        buffer_assign(&import->arn, json_text(description, "ImportArn"));
        import->phase = import->is_bad ? AWAITING_FAILURE : READING;
    } else if (import->phase == READING) {
        take_page(import, body);
    } else if (import->phase == WRITING) {
        import->expected[0] = OVERWRITTEN;
        import->phase = import->is_exported ? ENABLING_RECOVERY : RESTING;
    } else if (import->phase == ENABLING_RECOVERY) {
        import->phase = EXPORTING;
    } else if (import->phase == EXPORTING || import->phase == AWAITING_EXPORT) {
        take_export(import, json_member(body, "ExportDescription"));
    } else if (bytes_is(json_text(description, "FailureCode"), "ItemValidationError")) {
        import->phase = AWAITING_REMOVAL;
    } else if (bytes_is(json_text(description, "ImportStatus"), "COMPLETED") ||
               bytes_is(json_text(json_member(body, "Table"), "TableStatus"), "ACTIVE")) {
        world_fail(import->world, "import %d made a table of a bad file", import->number);
    }
}

static void on_done(void *context, const struct call_outcome *outcome)
{
    struct import *import = context;
    bool absent = strcmp(outcome->error, "ResourceNotFoundException") == 0;
    if (outcome->result == CALL_SUCCEEDED)
        take_reply(import, outcome->body);
    else if (absent && import->phase == AWAITING_REMOVAL)
        import->phase = RESTING;
    else if (!absent || import->phase != READING || import->rereads)
        workload_check_error(import->world, outcome);
    send_next(import, world_between(import->world, 1, 150));
}

static bool all_rest(void *context)
{
    const struct import *imports = context;
    for (size_t i = 0; i < IMPORTS; i++)
        if (imports[i].phase != RESTING)
            return false;
    return true;
}

static void await(struct import *imports)
{
    if (!world_run(imports->world, PROGRESS_MS_MAX, all_rest, imports))
        world_fail(imports->world, "progress: an import has not ended, long after the last fault");
}

static void run_any_faults(struct world *world)
{
    for (int round = 0; round < FAULT_ROUNDS; round++) {
        world->objects->faults =
            (struct object_faults){.unreachable = world_one_in(world, 6),
                                   .error_odds = world_one_in(world, 2) ? 8 : 0,
                                   .delay_ms_max = world_between(world, 0, 400)};
        faults_run(world, FAULTS_MS);
    }
}

static void count_down_loads(void *context, struct bytes frames)
{
    uint64_t *left = context;
    for (struct frame frame; frame_take(&frames, &frame) > 0;)
        *left -= frame.method == RPC_LOAD && *left > 0;
}

static bool is_zero(void *count)
{
    return *(uint64_t *)count == 0;
}

/* Runs the world until an autoadmin is in the middle of a job, or for a while. */
static struct process *await_loader(struct world *world)
{
    uint64_t loads_left = world_between(world, 1, LOADS_AWAITED_MAX);
    network_tap(world->network, count_down_loads, &loads_left);
    world_run(world, LATE_MS, is_zero, &loads_left);
    network_tap(world->network, NULL, NULL);
    for (struct process *process = world->processes;
         process < world->processes + world->process_count; process++)
        if (process->type == &autoadmin_daemon && !TAILQ_EMPTY(&process->workers))
            return process;
    return faults_pick(world, &autoadmin_daemon);
}

/* Autoadmins stop, and what they last sent arrives after their successors' writes. */
static void run_late_loads(struct world *world)
{
    for (int round = 0; round < LATE_ROUNDS; round++) {
        struct process *admin = await_loader(world);
        for (size_t i = 0; i < world->process_count; i++)
            if (world->processes[i].type == &storage_daemon)
                network_cut(world->network, admin, &world->processes[i],
                            world->now_us + LATE_MS * US_PER_MS);
        world_run(world, LATE_MS / 50, NULL, NULL);
        admin->restart_delay_us = LATE_MS * US_PER_MS;
        process_terminate(admin);
    }
}

static void run(struct world *world, void (*run_faults)(struct world *world))
{
    static const char *const views[] = {"'ConsistentRead':true", "'IndexName':'local'",
                                        "'IndexName':'global'"};
    struct process *clients = cluster_start(world);
    uint64_t step_kb = (uint64_t)1 << world_between(world, 0, 4);
    for (size_t i = 0; i < world->process_count; i++) {
        world->processes[i].settings.buckets = "buckets";
        world->processes[i].settings.archive = "archive";
        world->processes[i].settings.job_step_kb = step_kb;
        world->processes[i].settings.jobs_max = IMPORTS - 2;
    }
    struct import imports[IMPORTS];
    for (int i = 0; i < IMPORTS; i++) {
        imports[i] = (struct import){world,
                                     client_new(clients, on_done, &imports[i]),
                                     i,
                                     .is_bad = i == 1,
                                     .is_exported = i == 0,
                                     .index = views[0]};
        write_files(&imports[i]);
        send_next(&imports[i], world_between(world, 1, (uint64_t)FAULTS_MS * i + 1));
    }
    run_faults(world);
    world->objects->faults = (struct object_faults){0};
    faults_heal(world);
    await(imports);
    world_run(world, SETTLE_MS, NULL, NULL);
    for (size_t view = 0; view < COUNT_OF(views); view++) {
        for (struct import *import = imports; import < imports + IMPORTS; import++) {
            import->index = views[view];
            import->rereads = true;
            import->phase = import->is_bad ? RESTING : READING;
            send_next(import, 1);
        }
        await(imports);
    }
    for (struct import *import = imports; import < imports + IMPORTS; import++) {
        client_free(import->client);
        buffer_free(&import->arn);
        buffer_free(&import->cursor);
    }
}

static void run_imports(struct world *world)
{
    run(world, run_any_faults);
}

static void run_late_imports(struct world *world)
{
    run(world, run_late_loads);
}

const struct named_scenario import_scenarios[] = {
    {"late-loads", run_late_imports},
    {"import", run_imports},
    {0},
};
