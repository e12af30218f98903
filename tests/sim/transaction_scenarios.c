#include "transaction_scenarios.h"

#include "cluster.h"
#include "faults.h"
#include "inspector.h"
#include "stator/autoadmin/autoadmin.h"
#include "stator/catalog/ledger.h"
#include "stator/metadata/metadata.h"
#include "stator/router/router.h"
#include "stored_list.h"
#include "transaction_workload.h"

#define STORMS 6
#define STORM_MS_MAX 6000
#define CALM_MS 3000
#define BEAT_MS 30
/* Longer than any client goes on repeating a token. */
#define TOKEN_WINDOW_S 30
#define TRIM_MS_MAX (4 * TOKEN_WINDOW_S * 1000)
#define ORPHANS 80
#define FREE_MS_MAX 5000
#define PROBE_EVERY_MS 50

struct ledger_size {
    size_t partitions;
    size_t rows;
};

/* It has no partitions if the answer is not to be had just now. */
static struct ledger_size measure_ledger(struct inspector *inspector)
{
    Pb__FleetRequest request = PB__FLEET_REQUEST__INIT;
    request.leader_only = true;
    const struct process *metadata = faults_pick(inspector->process->world, &metadata_daemon);
    const Pb__FleetReply *fleet =
        inspector_ask(inspector, inspector_peer(inspector, metadata), RPC_FLEET, &request.base);
    struct ledger_size size = {0};
    for (size_t i = 0; fleet != NULL && !fleet->more && i < fleet->n_routes; i++) {
        const Pb__Route *route = fleet->routes[i];
        if (route->removed || strcmp(route->table_name, LEDGER_NAME) != 0)
            continue;
        if (route->usage == NULL)
            return (struct ledger_size){0};
        size.partitions++;
        size.rows += route->usage->n_counts > 0 ? route->usage->counts[0] : 0;
    }
    return size;
}

static void await_empty_ledger(struct process *clients)
{
    struct world *world = clients->world;
    struct inspector inspector = inspector_start(clients);
    uint64_t deadline_us = world->now_us + TRIM_MS_MAX * US_PER_MS;
    struct ledger_size size = {0};
    size_t rows_most = 0;
    while (size.partitions == 0 || size.rows > 0) {
        if (world->now_us > deadline_us)
            world_fail(world, "transactions: the ledger keeps %zu rows", size.rows);
        world_run(world, 500, NULL, NULL);
        size = measure_ledger(&inspector);
        rows_most = MAX(rows_most, size.rows);
    }
    printf("the ledger went from %zu rows to none, in %zu partitions\n", rows_most,
           size.partitions);
    inspector_free(&inspector);
}

/* The ordinary run's transactions, alone and faster, with tokens that expire soon. */
static void run_transactions(struct world *world)
{
    struct process *clients = cluster_start(world);
    for (size_t i = 0; i < world->process_count; i++)
        world->processes[i].settings.token_window_s = TOKEN_WINDOW_S;
    struct transaction_workload *workload = transaction_workload_new(clients, BEAT_MS);
    transaction_workload_start(workload);
    for (int storm = 0; storm < STORMS; storm++) {
        faults_run(world, world_between(world, 1, STORM_MS_MAX));
        faults_heal(world);
        world_run(world, CALM_MS, NULL, NULL);
    }
    transaction_workload_stop(workload);
    faults_heal(world);
    printf("%zu operations checked\n", transaction_workload_finish(workload));
    await_empty_ledger(clients);
}

/* A transaction on two items of its own, whose coordinator is killed. */
struct orphan {
    struct world *world;
    struct client *writer;
    bool acknowledged;
    struct orphan_item {
        struct orphan *orphan;
        struct list_home home;
        struct client *prober;
        bool was_held;
        bool exists;
        uint64_t free_us;
    } items[2];
};

static void on_written(void *context, const struct call_outcome *outcome)
{
    ((struct orphan *)context)->acknowledged = outcome->result == CALL_SUCCEEDED;
}

static void on_item_probed(void *context, const struct call_outcome *outcome)
{
    struct orphan_item *item = context;
    item->was_held |= strcmp(outcome->error, "TransactionConflictException") == 0;
    item->exists = json_member(outcome->body, "Item") != NULL;
    item->free_us = item->orphan->world->now_us;
    if (strcmp(outcome->error, "ConditionalCheckFailedException") != 0)
        stored_list_probe(item->prober, PROBE_EVERY_MS, &item->home);
}

static struct client *client_of_zone(struct process *clients, char zone, client_done_fn done,
                                     void *context)
{
    struct client *client = client_new(clients, done, context);
    client_make_impatient(client, zone);
    client_set_timeout(client, 1000);
    return client;
}

static void orphan_init(struct orphan *orphan, struct process *clients, struct arena *arena,
                        size_t number)
{
    orphan->world = clients->world;
    orphan->writer = client_of_zone(clients, 'a', on_written, orphan);
    for (size_t i = 0; i < COUNT_OF(orphan->items); i++) {
        struct orphan_item *item = &orphan->items[i];
        item->orphan = orphan;
        item->home = (struct list_home){
            stored_list_tables[i], arena_printf(arena, "'p':{'N':'%zu'},'s':{'N':'0'}", number)};
        item->prober = client_of_zone(clients, 'b', on_item_probed, item);
    }
}

static void orphan_write(const struct orphan *orphan, size_t number)
{
    const struct list_home *first = &orphan->items[0].home;
    const struct list_home *second = &orphan->items[1].home;
    char token[48] = "";
    if (number % 2 == 0)
        snprintf(token, sizeof token, "'ClientRequestToken':'%zu',", number);
    client_call(orphan->writer, 1 + number / 2, "TransactWriteItems",
                "{%s'TransactItems':[{'Put':{'TableName':'%s','Item':{%s}}},"
                "{'Put':{'TableName':'%s','Item':{%s}}}]}",
                token, first->table, first->key, second->table, second->key);
}

static void probe_all(struct orphan *orphans, uint64_t delay_ms)
{
    for (size_t i = 0; i < 2 * (size_t)ORPHANS; i++)
        stored_list_probe(orphans[i / 2].items[i % 2].prober, delay_ms,
                          &orphans[i / 2].items[i % 2].home);
    for (size_t i = 0; i < 2 * (size_t)ORPHANS; i++)
        client_wait(orphans[i / 2].items[i % 2].prober);
}

static void kill_all(struct world *world, const struct daemon_type *type, char last_zone)
{
    for (struct process *process = world->processes; process->type != NULL; process++) {
        process->restart_delay_us = 600000 * US_PER_MS;
        if (process->type == type && process->zone <= last_zone)
            process_kill(process);
    }
}

static void check_orphans(const struct orphan *orphans, uint64_t killed_us)
{
    const struct world *world = orphans->world;
    size_t counts[2][2] = {0}; /* By whether it held an item, and whether it was applied. */
    uint64_t free_us = 0;
    for (const struct orphan *orphan = orphans; orphan < orphans + ORPHANS; orphan++) {
        const struct orphan_item *items = orphan->items;
        if (items[0].exists != items[1].exists || (orphan->acknowledged && !items[0].exists))
            world_fail(world, "transactions: number %td is not whole", orphan - orphans);
        counts[items[0].was_held || items[1].was_held][items[0].exists]++;
        free_us = MAX(free_us, MAX(items[0].free_us, items[1].free_us));
    }
    uint64_t held_ms = (free_us - killed_us) / US_PER_MS;
    printf("%zu unprepared, %zu cancelled for it, %zu committed for it, %zu complete; "
           "all free after %zu ms\n",
           counts[0][0], counts[1][0], counts[1][1], counts[0][1], (size_t)held_ms);
    if (held_ms > FREE_MS_MAX)
        world_fail(world, "transactions: a dead coordinator's items were held too long");
}

/* Transactions start half a millisecond apart, so one kill finds some in every phase. */
static void run_coordinator(struct world *world)
{
    struct settings settings;
    settings_init(&settings);
    settings.token_window_s = TOKEN_WINDOW_S;
    world->disk_us_max = 4000;
    struct process *clients = cluster_start_exact(world, settings);
    stored_list_create_tables(clients);
    struct arena arena = {0};
    struct orphan *orphans = ARENA_ARRAY(&arena, struct orphan, ORPHANS + 1);
    for (size_t i = 0; i <= ORPHANS; i++)
        orphan_init(&orphans[i], clients, &arena, i);
    /* Both routers learn their routes while they can. */
    world_run(world, world_between(world, 3000, 4000), NULL, NULL);
    orphan_write(&orphans[ORPHANS], ORPHANS);
    probe_all(orphans, 1000);
    kill_all(world, &metadata_daemon, 'c');
    kill_all(world, &autoadmin_daemon, 'c');
    for (size_t i = 0; i < ORPHANS; i++)
        orphan_write(&orphans[i], i);
    world_run(world, ORPHANS / 2, NULL, NULL);
    kill_all(world, &router_daemon, 'a');
    uint64_t killed_us = world->now_us;
    probe_all(orphans, PROBE_EVERY_MS);
    check_orphans(orphans, killed_us);
    faults_heal(world);
    await_empty_ledger(clients);
    for (size_t i = 0; i <= ORPHANS; i++) {
        client_free(orphans[i].writer);
        client_free(orphans[i].items[0].prober);
        client_free(orphans[i].items[1].prober);
    }
    arena_free(&arena);
}

const struct named_scenario transaction_scenarios[] = {
    {"coordinator", run_coordinator},
    {"transactions", run_transactions},
    {0},
};
