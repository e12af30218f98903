#include "counter_workload.h"

#include <inttypes.h>

#include "counter_history.h"
#include "workload.h"

#define CLIENTS 4
#define HASTY_CLIENTS 2
#define HASTY_TIMEOUT_MS 150
#define HOT_COUNTERS 2
#define PAUSE_MS_MAX 150
#define TARGET "{'TableName':'counters','Key':{'p':{'N':'%zu'}},"

struct counter {
    size_t key;
    uint64_t highest_seen;
    struct counter_history history;
    STAILQ_ENTRY(counter) link;
};

struct worker {
    struct counter_workload *workload;
    struct client *client;
    struct counter *counter;
    struct increment *increment;
    bool returns_new;
};

struct counter_workload {
    struct process *process;
    struct world *world;
    struct arena arena;
    bool stopped;
    struct worker workers[CLIENTS];
    struct counter *hot[HOT_COUNTERS];
    STAILQ_HEAD(, counter) counters;
    size_t counter_count;
};

static struct counter *choose_counter(struct counter_workload *workload)
{
    struct counter **hot = &workload->hot[world_between(workload->world, 0, HOT_COUNTERS - 1)];
    if (*hot == NULL || (*hot)->history.increment_count == INCREMENTS_MAX) {
        *hot = ARENA_NEW(&workload->arena, struct counter);
        (*hot)->key = workload->counter_count++;
        STAILQ_INSERT_TAIL(&workload->counters, *hot, link);
    }
    return *hot;
}

/* Returns the request's members for it. */
static const char *choose_condition(struct worker *worker)
{
    struct world *world = worker->workload->world;
    struct increment *increment = worker->increment;
    *increment = (struct increment){.high = INCREMENTS_MAX, .answered_us = NEVER};
    if (world_one_in(world, 2))
        return "}";
    increment->low = worker->counter->highest_seen;
    /* Either a compare-and-set, or a condition that is false now and will soon be true for good. */
    if (world_one_in(world, 2))
        increment->high = increment->low;
    else
        increment->low = MIN(increment->low + world_between(world, 1, 4), increment->high);
    return arena_printf(&worker->workload->arena,
                        ",':low':{'N':'%" PRIu64 "'},':high':{'N':'%" PRIu64 "'}},"
                        "'ConditionExpression':'n BETWEEN :low AND :high%s',"
                        "'ReturnValuesOnConditionCheckFailure':'ALL_OLD'",
                        increment->low, increment->high,
                        increment->low == 0 ? " OR attribute_not_exists(n)" : "");
}

/* A statement cannot make the counter, so its condition must need one that exists. */
static void send_statement(struct worker *worker, uint64_t delay_ms, size_t number)
{
    client_call(worker->client, delay_ms, "ExecuteStatement",
                "{'Statement':'UPDATE counters SET n = n + 1, trail = list_append(trail, [%zu]) "
                "WHERE p = %zu AND n BETWEEN %" PRIu64 " AND %" PRIu64 " RETURNING ALL %s *',"
                "'ReturnValuesOnConditionCheckFailure':'ALL_OLD'}",
                number, worker->counter->key, worker->increment->low, worker->increment->high,
                worker->returns_new ? "NEW" : "OLD");
}

static void send_increment(struct worker *worker)
{
    static const char *const returned[2][2] = {{"ALL_OLD", "UPDATED_OLD"},
                                               {"ALL_NEW", "UPDATED_NEW"}};
    struct world *world = worker->workload->world;
    worker->counter = choose_counter(worker->workload);
    size_t number = worker->counter->history.increment_count++;
    worker->increment = &worker->counter->history.increments[number];
    worker->returns_new = world_one_in(world, 2);
    const char *form = returned[worker->returns_new][world_one_in(world, 2)];
    const char *condition = choose_condition(worker);
    /* Updates come in bursts, so that one often meets another that is not yet committed. */
    uint64_t delay_ms = world_one_in(world, 2) ? 1 : world_between(world, 1, 2 * PAUSE_MS_MAX);
    if (worker->increment->low > 0 && workload_prefers_statement(world)) {
        send_statement(worker, delay_ms, number);
        return;
    }
    client_call(worker->client, delay_ms, "UpdateItem",
                TARGET "'ReturnValues':'%s','UpdateExpression':"
                       "'ADD n :one SET trail = list_append(if_not_exists(trail, :none), :own)',"
                       "'ExpressionAttributeValues':{':one':{'N':'1'},':none':{'L':[]},"
                       "':own':{'L':[{'N':'%zu'}]}%s}",
                worker->counter->key, form, number, condition);
}

static uint64_t count_in(const struct json *body, const char *member)
{
    return workload_number(json_member(workload_item_in(body, member), "n"));
}

static void on_incremented(void *context, const struct call_outcome *outcome)
{
    struct worker *worker = context;
    struct counter_workload *workload = worker->workload;
    struct increment *increment = worker->increment;
    workload_check_error(workload->world, outcome);
    increment->sent_us = client_sent_us(worker->client);
    if (outcome->result == CALL_SUCCEEDED) {
        increment->result = INCREMENT_APPLIED;
        increment->before = count_in(outcome->body, "Attributes") - worker->returns_new;
    } else if (strcmp(outcome->error, "ConditionalCheckFailedException") == 0) {
        /* This answers for earlier attempts too, even those in doubt. */
        increment->result = INCREMENT_CONDITION_FAILED;
        increment->before = count_in(outcome->body, "Item");
    } else if (outcome->result == CALL_REFUSED) {
        increment->result = INCREMENT_REFUSED;
    }
    bool applied = increment->result == INCREMENT_APPLIED;
    if (applied || increment->result == INCREMENT_CONDITION_FAILED) {
        increment->answered_us = workload->world->now_us;
        worker->counter->highest_seen =
            MAX(worker->counter->highest_seen, increment->before + applied);
    }
    if (!workload->stopped)
        send_increment(worker);
}

struct counter_workload *counter_workload_start(struct process *process)
{
    struct counter_workload *workload = NEW(struct counter_workload);
    workload->process = process;
    workload->world = process->world;
    STAILQ_INIT(&workload->counters);
    workload_create_table(
        process, "counters",
        "'AttributeDefinitions':[{'AttributeName':'p','AttributeType':'N'}],"
        "'KeySchema':[{'AttributeName':'p','KeyType':'HASH'}],"
        "'ProvisionedThroughput':{'ReadCapacityUnits':500,'WriteCapacityUnits':500}");
    for (size_t i = 0; i < CLIENTS; i++) {
        struct worker *worker = &workload->workers[i];
        *worker = (struct worker){.workload = workload,
                                  .client = client_new(process, on_incremented, worker)};
        if (i < HASTY_CLIENTS)
            client_set_timeout(worker->client, HASTY_TIMEOUT_MS);
        send_increment(worker);
    }
    return workload;
}

void counter_workload_stop(struct counter_workload *workload)
{
    workload->stopped = true;
}

static void send_read(struct worker *reader, uint64_t delay_ms)
{
    client_call(reader->client, delay_ms, "GetItem", TARGET "'ConsistentRead':true}",
                reader->counter->key);
}

static void on_read(void *context, const struct call_outcome *outcome)
{
    struct worker *reader = context;
    struct counter_history *history = &reader->counter->history;
    workload_check_error(reader->workload->world, outcome);
    if (outcome->result != CALL_SUCCEEDED) {
        send_read(reader, 100);
        return;
    }
    const struct json *trail =
        json_member(json_member(json_member(outcome->body, "Item"), "trail"), "L");
    history->total = count_in(outcome->body, "Item");
    history->trail_len = trail != NULL ? MIN(trail->count, INCREMENTS_MAX) : 0;
    for (size_t i = 0; i < history->trail_len; i++)
        history->trail[i] = workload_number(&trail->children[i]);
}

static size_t check(const struct world *world, const struct counter *counter)
{
    const struct counter_history *history = &counter->history;
    const char *problem = counter_history_problem(history);
    size_t answered = 0;
    for (size_t i = 0; i < history->increment_count; i++) {
        const struct increment *increment = &history->increments[i];
        answered += increment->answered_us != NEVER;
        if (problem != NULL)
            world_note(world,
                       "update %zu from %" PRIu64 " to %" PRIu64 ": wanted %" PRIu64 " to %" PRIu64
                       ", met %" PRIu64 ", result %d",
                       i, increment->sent_us, increment->answered_us, increment->low,
                       increment->high, increment->before, increment->result);
    }
    for (size_t i = 0; problem != NULL && i < history->trail_len; i++)
        world_note(world, "count %zu met update %" PRIu64, i, history->trail[i]);
    if (problem != NULL)
        world_fail(world, "counters: in counter %zu, %s", counter->key, problem);
    return answered;
}

size_t counter_workload_finish(struct counter_workload *workload)
{
    for (size_t i = 0; i < CLIENTS; i++) {
        client_wait(workload->workers[i].client);
        client_free(workload->workers[i].client);
    }
    struct worker reader = {.workload = workload};
    reader.client = client_new(workload->process, on_read, &reader);
    size_t answered = 0;
    STAILQ_FOREACH(reader.counter, &workload->counters, link)
    {
        send_read(&reader, 1);
        client_wait(reader.client);
        answered += check(workload->world, reader.counter);
    }
    client_free(reader.client);
    arena_free(&workload->arena);
    free(workload);
    return answered;
}
