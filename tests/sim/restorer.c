#include "restorer.h"

#include <inttypes.h>

#define BACKUPS_MAX 3
#define PAUSE_MS 100
#define ATTEMPTS_MAX 40
#define ERRAND_MS_MAX 120000
#define TABLE "'TableName':'" ARCHIVED_TABLE "'"
#define ONE_PARTITION                                                       \
    ",'BillingModeOverride':'PROVISIONED','ProvisionedThroughputOverride':" \
    "{'ReadCapacityUnits':1000,'WriteCapacityUnits':500},'GlobalSecondaryIndexOverride':[]"

struct restorer;
typedef void answer_fn(struct restorer *restorer, const struct call_outcome *outcome);

struct restorer {
    struct process *process;
    struct world *world;
    struct archived_table *table;
    struct client *client;
    char name;
    const enum errand *errands;
    size_t errand_count;
    enum errand errand;
    answer_fn *on_answer; /* NULL between errands. */
    bool succeeded;

    struct taken {
        char arn[128];
        struct moment moment;
    } backups[BACKUPS_MAX];
    size_t backup_count;
    uint64_t earliest_ms, latest_ms, described_ms;
    uint64_t ordered_ms; /* When restorer_do was last called. */
    uint64_t token;
    char partition[17];

    char copy[32];
    unsigned copy_count;
    bool copy_is_promised;
    struct moment moment;
    struct buffer cursor;
    uint64_t versions[ARCHIVED_KEYS];
    size_t checked;
};

#define ASK(restorer, then, ...) \
    ((restorer)->on_answer = (then), client_call((restorer)->client, PAUSE_MS, __VA_ARGS__))

static void begin(struct restorer *restorer, enum errand errand);

static void end(struct restorer *restorer, bool succeeded)
{
    restorer->on_answer = NULL;
    restorer->succeeded = succeeded;
    if (restorer->errand_count > 0)
        begin(restorer,
              restorer->errands[world_between(restorer->world, 0, restorer->errand_count - 1)]);
}

static bool is_error(const struct call_outcome *outcome, const char *name)
{
    return strcmp(outcome->error, name) == 0;
}

static void on_last_answer(struct restorer *restorer, const struct call_outcome *outcome)
{
    end(restorer, outcome->result == CALL_SUCCEEDED);
}

static void on_copy_deleted(struct restorer *restorer, const struct call_outcome *outcome)
{
    end(restorer, true);
}

static void on_page(struct restorer *restorer, const struct call_outcome *outcome)
{
    if (outcome != NULL)
        workload_check_error(restorer->world, outcome);
    if (outcome != NULL && outcome->result == CALL_SUCCEEDED) {
        archived_table_read_page(restorer->table, outcome->body, restorer->versions);
        workload_keep_cursor(&restorer->cursor, outcome->body);
        if (restorer->cursor.len == 0) {
            archived_table_check(restorer->table, restorer->versions, restorer->moment,
                                 restorer->copy);
            restorer->checked++;
            ASK(restorer, on_copy_deleted, "DeleteTable", "{'TableName':'%s'}", restorer->copy);
            return;
        }
    }
    ASK(restorer, on_page, "Scan", "{'TableName':'%s','ConsistentRead':true%s}", restorer->copy,
        buffer_string(&restorer->cursor));
}

static void on_copy_described(struct restorer *restorer, const struct call_outcome *outcome)
{
    const struct json *table = outcome ? json_member(outcome->body, "Table") : NULL;
    if (bytes_is(json_text(table, "TableStatus"), "ACTIVE")) {
        memset(restorer->versions, 0, sizeof restorer->versions);
        on_page(restorer, NULL);
    } else if (outcome == NULL || !is_error(outcome, "ResourceNotFoundException")) {
        restorer->copy_is_promised |= table != NULL;
        ASK(restorer, on_copy_described, "DescribeTable", "{'TableName':'%s'}", restorer->copy);
    } else if (restorer->copy_is_promised) {
        world_fail(restorer->world, "archive: the restore of %s has failed", restorer->copy);
    } else {
        end(restorer, false);
    }
}

static void on_restore_answered(struct restorer *restorer, const struct call_outcome *outcome)
{
    workload_check_error(restorer->world, outcome);
    if (is_error(outcome, "BackupNotFoundException"))
        world_fail(restorer->world, "durability: a backup has vanished");
    restorer->copy_is_promised = outcome->result == CALL_SUCCEEDED;
    if (outcome->result == CALL_REFUSED)
        end(restorer, false);
    else
        on_copy_described(restorer, NULL);
}

/* Returns the members that name and shape a new copy. */
static const char *name_copy(struct restorer *restorer, char *text, size_t size)
{
    snprintf(restorer->copy, sizeof restorer->copy, "copy-%c%u", restorer->name,
             ++restorer->copy_count);
    snprintf(text, size, "'TargetTableName':'%s'%s", restorer->copy,
             world_one_in(restorer->world, 4) ? "" : ONE_PARTITION);
    return text;
}

static uint64_t time_in(const struct json *object, const char *name)
{
    const struct json *seconds = json_member(object, name);
    return seconds ? (uint64_t)(seconds->number * 1000 + 0.5) : 0;
}

static void on_window(struct restorer *restorer, const struct call_outcome *outcome)
{
    const struct json *window =
        json_member(json_member(outcome->body, "ContinuousBackupsDescription"),
                    "PointInTimeRecoveryDescription");
    restorer->earliest_ms = time_in(window, "EarliestRestorableDateTime");
    restorer->latest_ms = time_in(window, "LatestRestorableDateTime");
    restorer->described_ms = io_wall_ms(&restorer->process->io);
    /* The window moves on meanwhile. */
    uint64_t first_s = restorer->earliest_ms / 1000 + (restorer->errand == ERRAND_EARLIEST ? 3 : 1);
    if (restorer->errand == ERRAND_PRESENT)
        first_s = MAX(first_s, restorer->ordered_ms / 1000);
    uint64_t last_s = restorer->latest_ms / 1000;
    if (first_s > last_s) {
        end(restorer, false);
        return;
    }
    uint64_t time_s = restorer->errand == ERRAND_EARLIEST
                          ? first_s
                          : world_between(restorer->world, first_s, last_s);
    restorer->moment = (struct moment){time_s * 1000, time_s * 1000, true};
    char members[256];
    ASK(restorer, on_restore_answered, "RestoreTableToPointInTime",
        "{'SourceTableName':'" ARCHIVED_TABLE "','RestoreDateTime':%" PRIu64 ",%s}", time_s,
        name_copy(restorer, members, sizeof members));
}

static void on_backed_up(struct restorer *restorer, const struct call_outcome *outcome)
{
    workload_check_error(restorer->world, outcome);
    if (outcome->result == CALL_SUCCEEDED) {
        /* With no room, the last gives way. */
        restorer->backup_count = MIN(restorer->backup_count + 1, BACKUPS_MAX);
        struct taken *taken = &restorer->backups[restorer->backup_count - 1];
        snprintf(taken->arn, sizeof taken->arn, "%.*s",
                 BYTES_ARG(json_text(json_member(outcome->body, "BackupDetails"), "BackupArn")));
        taken->moment = restorer->moment;
        taken->moment.to_ms = io_wall_ms(&restorer->process->io);
    }
    on_last_answer(restorer, outcome);
}

static void on_verdict(struct restorer *restorer, const struct call_outcome *outcome)
{
    const struct json *verdict = outcome ? outcome->body : NULL;
    const char *problem = (const char *)json_text(verdict, "problem").data;
    if (json_member(verdict, "matches") != NULL && !json_is_true(verdict, "matches"))
        world_fail(restorer->world, "archive: partition %s fails to verify", restorer->partition);
    if (strstr(problem, "The archive's object") != NULL)
        world_fail(restorer->world, "archive: %s", problem);
    if (problem[0] != '\0')
        world_note(restorer->world, "verifying %s: %s", restorer->partition, problem);
    if (json_is_true(verdict, "done"))
        end(restorer, json_is_true(verdict, "matches"));
    else
        ASK(restorer, on_verdict, "Stator.Verify", "{'Partition':'%s','Token':'%016" PRIx64 "'}",
            restorer->partition, restorer->token);
}

static void on_status(struct restorer *restorer, const struct call_outcome *outcome)
{
    const struct json *partitions = json_member(outcome->body, "partitions");
    uint64_t seen = 0;
    for (size_t i = 0; partitions != NULL && i < partitions->count; i++) {
        const struct json *partition = &partitions->children[i];
        if (bytes_is(json_text(partition, "table"), ARCHIVED_TABLE) &&
            json_member(partition, "index") == NULL && world_one_in(restorer->world, ++seen))
            snprintf(restorer->partition, sizeof restorer->partition, "%.*s",
                     BYTES_ARG(json_text(partition, "id")));
    }
    restorer->token = prng_next(&restorer->world->prng) | 2;
    if (seen > 0)
        on_verdict(restorer, NULL);
    else
        end(restorer, false);
}

static void begin_with_backup(struct restorer *restorer, enum errand errand)
{
    size_t last = restorer->backup_count - 1;
    struct taken *taken = &restorer->backups[errand == ERRAND_RESTORE_LAST_BACKUP
                                                 ? last
                                                 : world_between(restorer->world, 0, last)];
    char members[256];
    restorer->moment = taken->moment;
    if (errand != ERRAND_DELETE_BACKUP) {
        ASK(restorer, on_restore_answered, "RestoreTableFromBackup", "{'BackupArn':'%s',%s}",
            taken->arn, name_copy(restorer, members, sizeof members));
    } else {
        ASK(restorer, on_last_answer, "DeleteBackup", "{'BackupArn':'%s'}", taken->arn);
        *taken = restorer->backups[--restorer->backup_count];
    }
}

static void begin(struct restorer *restorer, enum errand errand)
{
    bool needs_backup = errand == ERRAND_RESTORE_BACKUP || errand == ERRAND_RESTORE_LAST_BACKUP ||
                        errand == ERRAND_DELETE_BACKUP;
    restorer->errand = errand;
    if (needs_backup && restorer->backup_count > 0) {
        begin_with_backup(restorer, errand);
    } else if (needs_backup || errand == ERRAND_BACK_UP) {
        restorer->errand = ERRAND_BACK_UP;
        restorer->moment =
            (struct moment){.from_ms = io_wall_ms(&restorer->process->io) + PAUSE_MS / 2};
        ASK(restorer, on_backed_up, "CreateBackup", "{" TABLE ",'BackupName':'backup'}");
    } else if (errand == ERRAND_ENABLE) {
        ASK(restorer, on_last_answer, "UpdateContinuousBackups",
            "{" TABLE ",'PointInTimeRecoverySpecification':{'PointInTimeRecoveryEnabled':true}}");
    } else if (errand == ERRAND_VERIFY) {
        ASK(restorer, on_status, "Stator.Status", "{}");
    } else {
        ASK(restorer, on_window, "DescribeContinuousBackups", "{" TABLE "}");
    }
}

static void on_answer(void *context, const struct call_outcome *outcome)
{
    struct restorer *restorer = context;
    restorer->on_answer(restorer, outcome);
}

struct restorer *restorer_new(struct process *process, struct archived_table *table, char name)
{
    struct restorer *restorer = NEW(struct restorer);
    *restorer = (struct restorer){.process = process,
                                  .world = process->world,
                                  .table = table,
                                  .client = client_new(process, on_answer, restorer),
                                  .name = name};
    return restorer;
}

void restorer_start(struct restorer *restorer, const enum errand *errands, size_t count)
{
    restorer->errands = errands;
    restorer->errand_count = count;
    end(restorer, false);
}

static bool is_idle(void *restorer)
{
    return ((struct restorer *)restorer)->on_answer == NULL;
}

void restorer_stop(struct restorer *restorer)
{
    restorer->errand_count = 0;
    if (!world_run(restorer->world, ERRAND_MS_MAX, is_idle, restorer))
        world_fail(restorer->world, "progress: errand %d of restorer %c does not end",
                   restorer->errand, restorer->name);
}

void restorer_do(struct restorer *restorer, enum errand errand)
{
    restorer->ordered_ms = io_wall_ms(&restorer->process->io);
    for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
        begin(restorer, errand);
        restorer_stop(restorer);
        if (restorer->succeeded && restorer->errand == errand)
            return;
        world_run(restorer->world, 1000, NULL, NULL);
    }
    world_fail(restorer->world, "progress: errand %d still fails, long after the last fault",
               errand);
}

void restorer_window(const struct restorer *restorer, uint64_t *length_ms, uint64_t *lag_ms)
{
    *length_ms = restorer->described_ms - restorer->earliest_ms;
    *lag_ms = restorer->described_ms - restorer->latest_ms;
}

size_t restorer_free(struct restorer *restorer)
{
    size_t checked = restorer->checked;
    client_free(restorer->client);
    buffer_free(&restorer->cursor);
    free(restorer);
    return checked;
}
