#include "item_workload.h"

#include <inttypes.h>

#include "linearizability.h"
#include "workload.h"

#define PATIENT_CLIENTS 7
/* The rest only read, one in each zone. */
#define CLIENTS (PATIENT_CLIENTS + 3)
#define HOT_KEYS 4
#define KEYS 120
#define PROGRESS_MS_MAX 30000
#define KEY_JSON "'p':{'S':'key-%zu'},'s':{'S':'%*s'}"

struct worker {
    struct item_workload *workload;
    struct client *client;
    bool busy;
    size_t key;
    struct key_operation operation;
};

struct item_workload {
    struct world *world;
    enum {
        MIXING,
        DRAINING,
        AUDITING
    } phase;
    size_t audited;
    bool converged; /* The replicas agree, so even an eventual read must be current. */
    uint64_t last_value;
    uint64_t pause_ms_max;
    struct worker workers[CLIENTS];
    struct buffer histories[KEYS];
};

/* Some keys are longer than LMDB's. */
static int sort_key_len(size_t key)
{
    return key % 5 == 0 ? 1024 : 1;
}

static void send_operation(struct worker *worker, uint64_t delay_ms)
{
    struct world *world = worker->workload->world;
    const struct key_operation *operation = &worker->operation;
    size_t key = worker->key;
    const char *consistent =
        operation->kind == KEY_READ && !worker->workload->converged ? "true" : "false";
    bool reads = operation->kind != KEY_WRITE;
    worker->busy = true;
    if ((reads || operation->written == ABSENT) && workload_prefers_statement(world))
        client_call(worker->client, delay_ms, "ExecuteStatement",
                    "{'Statement':'%s FROM items WHERE p = ? AND s = ?%s','ConsistentRead':%s,"
                    "'Parameters':[{'S':'key-%zu'},{'S':'%*s'}]}",
                    reads ? "SELECT *" : "DELETE", reads ? "" : " RETURNING ALL OLD *", consistent,
                    key, sort_key_len(key), "");
    else if (reads)
        client_call(worker->client, delay_ms, "GetItem",
                    "{'TableName':'items','Key':{" KEY_JSON "},'ConsistentRead':%s}", key,
                    sort_key_len(key), "", consistent);
    else if (operation->written == ABSENT)
        client_call(worker->client, delay_ms, "DeleteItem",
                    "{'TableName':'items','Key':{" KEY_JSON "},'ReturnValues':'ALL_OLD'}", key,
                    sort_key_len(key), "");
    else
        client_call(worker->client, delay_ms, "PutItem",
                    "{'TableName':'items','Item':{" KEY_JSON ",'v':{'N':'%" PRIu64
                    "'},'pad':{'S':'%*s'}},'ReturnValues':'ALL_OLD'}",
                    key, sort_key_len(key), "", operation->written,
                    (int)world_between(world, 0, world_one_in(world, 30) ? 9000 : 300), "");
}

static bool is_impatient(const struct worker *worker)
{
    return worker >= worker->workload->workers + PATIENT_CLIENTS;
}

static void choose_random(struct worker *worker)
{
    struct item_workload *workload = worker->workload;
    struct world *world = workload->world;
    worker->key = world_between(world, 0, (world_one_in(world, 3) ? KEYS : HOT_KEYS) - 1);
    if (is_impatient(worker) || world_one_in(world, 2))
        worker->operation =
            (struct key_operation){.kind = world_one_in(world, 4) ? KEY_EVENTUAL_READ : KEY_READ};
    else
        worker->operation = (struct key_operation){
            .kind = KEY_WRITE, .written = world_one_in(world, 6) ? ABSENT : ++workload->last_value};
}

static void send_next(struct worker *worker)
{
    struct item_workload *workload = worker->workload;
    worker->busy = false;
    if (workload->phase == MIXING) {
        choose_random(worker);
        send_operation(worker, world_between(workload->world, 1, workload->pause_ms_max));
    } else if (workload->phase == AUDITING && !is_impatient(worker) &&
               workload->audited < KEYS + (workload->converged ? 0 : HOT_KEYS)) {
        bool writes = workload->audited >= KEYS;
        worker->key = workload->audited++ % KEYS;
        worker->operation = (struct key_operation){.kind = writes ? KEY_WRITE : KEY_READ,
                                                   .written = ++workload->last_value};
        send_operation(worker, 1);
    }
}

static void record(struct worker *worker, const struct call_outcome *outcome)
{
    struct key_operation operation = worker->operation;
    const struct json *item =
        workload_item_in(outcome->body, operation.kind == KEY_WRITE ? "Attributes" : "Item");
    operation.seen = workload_number(json_member(item, "v"));
    operation.sent_us = client_sent_us(worker->client);
    operation.answered_us =
        outcome->result == CALL_SUCCEEDED ? worker->workload->world->now_us : NEVER;
    buffer_append(&worker->workload->histories[worker->key],
                  bytes_of(&operation, sizeof operation));
}

static void on_done(void *context, const struct call_outcome *outcome)
{
    struct worker *worker = context;
    struct item_workload *workload = worker->workload;
    bool succeeded = outcome->result == CALL_SUCCEEDED;
    workload_check_error(workload->world, outcome);
    if (succeeded || (outcome->result == CALL_IN_DOUBT && worker->operation.kind == KEY_WRITE))
        record(worker, outcome);
    if (workload->phase == AUDITING && !succeeded) {
        worker->operation.written = ++workload->last_value;
        send_operation(worker, 100);
    } else {
        send_next(worker);
    }
}

static bool is_idle(void *context)
{
    const struct item_workload *workload = context;
    for (size_t i = 0; i < CLIENTS; i++)
        if (workload->workers[i].busy)
            return false;
    return true;
}

static void wait_until_idle(struct item_workload *workload)
{
    if (!world_run(workload->world, PROGRESS_MS_MAX, is_idle, workload))
        world_fail(workload->world, "progress: requests still fail, long after the last fault");
}

struct item_workload *item_workload_start(struct process *process)
{
    struct item_workload *workload = NEW(struct item_workload);
    workload->world = process->world;
    workload->pause_ms_max = (uint64_t)15 << world_between(process->world, 0, 2);
    for (struct worker *worker = workload->workers; worker < workload->workers + CLIENTS; worker++)
        *worker =
            (struct worker){.workload = workload, .client = client_new(process, on_done, worker)};
    for (size_t i = PATIENT_CLIENTS; i < CLIENTS; i++)
        client_make_impatient(workload->workers[i].client, (char)('a' + i - PATIENT_CLIENTS));
    workload_create_table(process, "items", ON_DEMAND_WITH_SORT_KEY(""));
    workload->phase = MIXING;
    for (size_t i = 0; i < CLIENTS; i++)
        send_next(&workload->workers[i]);
    return workload;
}

void item_workload_finish(struct item_workload *workload, bool converged)
{
    workload->converged = converged;
    workload->phase = DRAINING;
    wait_until_idle(workload);
    workload->phase = AUDITING;
    workload->audited = 0;
    for (size_t i = 0; i < CLIENTS; i++)
        send_next(&workload->workers[i]);
    wait_until_idle(workload);
}

size_t item_workload_check(struct item_workload *workload)
{
    size_t answered = 0;
    for (size_t key = 0; key < KEYS; key++) {
        struct key_operation *operations = (void *)workload->histories[key].data;
        size_t count = workload->histories[key].len / sizeof *operations;
        if (!history_is_linearizable(operations, count)) {
            history_note(workload->world, operations, count);
            world_fail(workload->world, "linearizability: no order explains the history of key %zu",
                       key);
        }
        for (size_t i = 0; i < count; i++)
            answered += operations[i].answered_us != NEVER;
    }
    return answered;
}

void item_workload_free(struct item_workload *workload)
{
    for (size_t i = 0; i < CLIENTS; i++)
        client_free(workload->workers[i].client);
    for (size_t key = 0; key < KEYS; key++)
        buffer_free(&workload->histories[key]);
    free(workload);
}
