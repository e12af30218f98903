#include "capacity.h"

#include <inttypes.h>

#include "cluster.h"
#include "network.h"
#include "offered_load.h"
#include "stator/metadata/metadata.h"
#include "stator/rpc/frame.h"
#include "stator/rpc/methods.h"
#include "workload.h"

#define TOLERANCE 0.05
/* The last shares were each cut at another moment, so they do not quite add up. */
#define TOLERANCE_WITHOUT_GAC 0.15
#define BURST_TOLERANCE_S 6
#define SAMPLES_COMPARED 6
#define ON_DEMAND NUMBER_KEY ",'BillingMode':'PAY_PER_REQUEST'"

/* A short burst is soon spent, and hides no mistakes. */
static struct settings settings_with_burst(uint64_t burst_s)
{
    struct settings settings;
    settings_init(&settings);
    settings.burst_s = burst_s;
    return settings;
}

static struct process *start_with_table(struct world *world, struct settings settings,
                                        const char *definition)
{
    struct process *clients = cluster_start_exact(world, settings);
    workload_create_table(clients, "table", definition);
    return clients;
}

static void expect_within(struct world *world, const char *what, struct offered_counts counts,
                          double units_per_s, double tolerance)
{
    printf("%s: %.1f units a second, of %.0f\n", what, counts.units_per_s, units_per_s);
    if (counts.units_per_s < units_per_s * (1 - tolerance) ||
        counts.units_per_s > units_per_s * (1 + tolerance))
        world_fail(world, "capacity: %s missed its rate", what);
}

static void expect_rate(struct world *world, const char *what, struct offered_counts counts,
                        double units_per_s)
{
    expect_within(world, what, counts, units_per_s, TOLERANCE);
}

static void expect_unthrottled(struct world *world, const char *what, struct offered_counts counts)
{
    printf("%s: %" PRIu64 " served, %" PRIu64 " throttled\n", what, counts.served,
           counts.throttled);
    if (counts.throttled * 10000 >= counts.served)
        world_fail(world, "capacity: %s was throttled", what);
}

static void count_requests(void *counts, struct bytes frames)
{
    for (struct frame frame; frame_take(&frames, &frame) > 0;)
        ((uint64_t *)counts)[frame.method] += frame.kind == FRAME_REQUEST;
}

static void run_provision(struct world *world)
{
    struct process *clients =
        start_with_table(world, settings_with_burst(2), PROVISIONED_AT(9000, 800));
    struct offer offer = {"table",
                          OFFERED_PUT,
                          .item_kb = 8,
                          .per_s = 200,
                          .keys = 64,
                          .hot_key_percent = 90,
                          .hot_router_percent = 50};
    struct offered_load *load = offered_load_start(clients, &offer);
    offered_load_run(load, 5);
    uint64_t requests[RPC_METHOD_COUNT] = {0};
    network_tap(world->network, count_requests, requests);
    struct offered_counts counts = offered_load_run(load, 15);
    expect_rate(world, "a skewed table", counts, 800);
    if (requests[RPC_ITEM_WRITE] > counts.served + counts.throttled / 20)
        world_fail(world, "capacity: routers let the excess through to storage nodes");

    offered_load_free(load);
    world_run(world, 5000, NULL, NULL);
    requests[RPC_CLAIM] = requests[RPC_REPLICATED_LOAD] = 0;
    world_run(world, 5000, NULL, NULL);
    if (requests[RPC_CLAIM] + requests[RPC_REPLICATED_LOAD] > 0)
        world_fail(world, "capacity: an idle table still costs messages");
    network_tap(world->network, NULL, NULL);
}

static void run_split(struct world *world)
{
    struct settings settings = settings_with_burst(2);
    settings.split_size_kb = 256;
    struct process *clients = start_with_table(world, settings, PROVISIONED_AT(1, 400));
    struct offer offer = {"table", OFFERED_PUT, .item_kb = 4, .per_s = 200, .keys = 100000};
    struct offered_load *load = offered_load_start(clients, &offer);
    offered_load_run(load, 4);
    expect_rate(world, "a table that keeps splitting", offered_load_run(load, 10), 400);
    offer.hot_key_percent = 90;
    expect_rate(world, "one of its small partitions", offered_load_run(load, 10), 400);
    offered_load_free(load);
}

static void run_hot_item(struct world *world)
{
    static const struct {
        const char *name;
        struct offer offer;
        double ceiling;
    } loads[] = {
        {"strong reads of one item", {"table", OFFERED_STRONG_GET, 20, 900, .keys = 1}, 3000},
        {"eventual reads in three zones",
         {"table", OFFERED_EVENTUAL_GET, 80, 900, .keys = 1},
         3000},
        {"writes of one item", {"table", OFFERED_PUT, 10, 150, .keys = 1}, 1000},
    };
    struct process *clients =
        start_with_table(world, settings_with_burst(300), PROVISIONED_AT(12000, 4000));
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        struct offered_load *load = offered_load_start(clients, &loads[i].offer);
        offered_load_run(load, 4);
        expect_rate(world, loads[i].name, offered_load_run(load, 8), loads[i].ceiling);
        offered_load_free(load);
    }
}

static void kill_metadata(struct world *world, uint64_t for_ms)
{
    for (size_t i = 0; i < world->process_count; i++) {
        if (world->processes[i].type == &metadata_daemon) {
            world->processes[i].restart_delay_us = for_ms * US_PER_MS;
            process_kill(&world->processes[i]);
        }
    }
}

static void run_burst(struct world *world)
{
    struct process *clients =
        start_with_table(world, settings_with_burst(300), PROVISIONED_AT(1, 500));
    struct offer offer = {"table", OFFERED_PUT, 25, .per_s = 40, .even = true, .keys = 1};
    struct offered_load *load = offered_load_start(clients, &offer);
    expect_rate(world, "the first half of a burst", offered_load_run(load, 150), 1000);
    kill_metadata(world, 3000);
    expect_rate(world, "the rest, under a new GAC", offered_load_run(load, 135), 1000);
    /* The new GAC had only the routers' estimates of the bank, so the end is not exact. */
    uint64_t lasted_s = 285;
    while (lasted_s <= 300 + BURST_TOLERANCE_S && offered_load_run(load, 1).throttled == 0)
        lasted_s++;
    printf("it lasted %" PRIu64 " s, of 300\n", lasted_s);
    if (lasted_s < 300 - BURST_TOLERANCE_S || lasted_s > 300 + BURST_TOLERANCE_S)
        world_fail(world, "capacity: a burst did not last for burst_s");
    offered_load_run(load, 10);
    expect_rate(world, "after the burst", offered_load_run(load, 20), 500);
    offered_load_free(load);
}

static void run_skew(struct world *world)
{
    struct process *clients =
        start_with_table(world, settings_with_burst(2), PROVISIONED_AT(3000, 4000));
    struct offer offer = {"table",    OFFERED_STRONG_GET,    .item_kb = 16,           .per_s = 650,
                          .keys = 32, .hot_key_percent = 90, .hot_router_percent = 90};
    struct offered_load *load = offered_load_start(clients, &offer);
    struct offered_counts total = {0};
    for (int shift = 0; shift < 12; shift++, offer.hot_key++, offer.hot_router++) {
        struct offered_counts counts = offered_load_run(load, 4);
        total.served += counts.served;
        total.throttled += counts.throttled;
    }
    expect_unthrottled(world, "shifting load below the provision", total);
    offered_load_free(load);
}

static void run_gac_loss(struct world *world)
{
    struct process *clients =
        start_with_table(world, settings_with_burst(2), PROVISIONED_AT(2000, 4000));
    struct offer offer = {"table",   OFFERED_STRONG_GET,       .item_kb = 32,
                          .keys = 8, .hot_router_percent = 90, .per_s = 200};
    struct offered_load *load = offered_load_start(clients, &offer);
    offered_load_run(load, 3);
    kill_metadata(world, 15000);
    expect_unthrottled(world, "load without GAC", offered_load_run(load, 5));
    offer.hot_router++;
    expect_unthrottled(world, "the same through another router", offered_load_run(load, 8));
    expect_unthrottled(world, "the same as GAC returns", offered_load_run(load, 8));
    offered_load_free(load);
}

static void run_gac_failover(struct world *world)
{
    struct process *clients =
        start_with_table(world, settings_with_burst(300), PROVISIONED_AT(40, 8000));
    struct offer offer = {"table", OFFERED_STRONG_GET, .item_kb = 4, .per_s = 2000, .keys = 64};
    struct offered_load *load = offered_load_start(clients, &offer);
    offered_load_run(load, 7);
    offer.per_s = 120;
    offered_load_run(load, 3);
    for (int i = 0; i < 2; i++) {
        kill_metadata(world, 10000);
        expect_within(world, "a throttled table without GAC", offered_load_run(load, 10), 40,
                      TOLERANCE_WITHOUT_GAC);
        expect_rate(world, "the same under a new GAC", offered_load_run(load, 20), 40);
    }
    offered_load_free(load);
}

static void run_on_demand(struct world *world)
{
    struct settings settings = settings_with_burst(300);
    settings.peak_settle_s = 10;
    settings.partition_read_units = 1000000;
    struct process *clients = start_with_table(world, settings, ON_DEMAND);
    struct offer offer = {"table",      OFFERED_STRONG_GET, .item_kb = 400,
                          .per_s = 100, .even = true,       .keys = 1};
    struct offered_load *load = offered_load_start(clients, &offer);
    expect_unthrottled(world, "load below the warm throughput", offered_load_run(load, 25));
    offer.per_s = 190;
    expect_unthrottled(world, "nearly twice that at once", offered_load_run(load, 2));
    offer.per_s = 600;
    offered_load_run(load, 2);
    expect_rate(world, "twice the previous peak", offered_load_run(load, 8), 20000);
    offered_load_run(load, 45);
    expect_rate(world, "the quota of a table", offered_load_run(load, 8), 40000);
    offered_load_free(load);
}

/* The table is held back once its index has fallen behind, and then goes at the index's pace. */
static void run_index(struct world *world)
{
    struct settings settings = settings_with_burst(2);
    settings.index_lag_s = 1;
    struct process *clients = start_with_table(
        world, settings,
        PROVISIONED_AT(1,
                       2000) ",'GlobalSecondaryIndexes':[{'IndexName':'copy','KeySchema':[{"
                             "'AttributeName':'p','KeyType':'HASH'}],'Projection':{'ProjectionType'"
                             ":'ALL'},'ProvisionedThroughput':{'ReadCapacityUnits':9000,"
                             "'WriteCapacityUnits':200}}]");
    struct offer offer = {"table", OFFERED_PUT, .item_kb = 2, .per_s = 200, .keys = 1000000};
    struct offered_load *load = offered_load_start(clients, &offer);
    offered_load_run(load, 15);
    /* A write is reported as costing as much again for the index. */
    expect_rate(world, "a table and its slower index", offered_load_run(load, 60), 2 * 200);
    offered_load_free(load);
}

/* Each of the three nodes takes every write, whichever of them leads. */
static void run_full_nodes(struct world *world)
{
    struct settings settings = settings_with_burst(300);
    settings.node_write_units = 600;
    struct process *clients = start_with_table(world, settings, ON_DEMAND);
    workload_create_table(clients, "quiet", PROVISIONED_AT(9000, 200));
    struct offer flood = {"table", OFFERED_PUT, .item_kb = 8, .per_s = 200, .keys = 64};
    struct offer quiet = {"quiet",      OFFERED_PUT, .item_kb = 4,          .per_s = 25,
                          .even = true, .keys = 64,  .hot_key_percent = 100};
    struct offered_load *neighbour = offered_load_start(clients, &quiet);
    offered_load_run(neighbour, 2);
    struct offered_load *load = offered_load_start(clients, &flood);
    offered_load_run(load, 3);
    expect_rate(world, "a burst into full nodes", offered_load_run(load, 20), 500);
    if (offered_load_throttled(neighbour) > 0)
        world_fail(world, "capacity: a neighbour was denied its allocation");
    offered_load_free(load);
    offered_load_free(neighbour);
}

struct recorded {
    struct world *world;
    double writes, throttled; /* Means of the latest samples. */
};

static void on_history(void *context, const struct call_outcome *outcome)
{
    struct recorded *recorded = context;
    const struct json *samples = json_member(outcome->body, "samples");
    if (samples == NULL || samples->count < SAMPLES_COMPARED)
        world_fail(recorded->world, "history: a router has too few samples");
    for (size_t i = samples->count - SAMPLES_COMPARED; i < samples->count; i++) {
        const struct json *sample = &samples->children[i];
        const struct json *refused = json_member(json_member(sample, "reasons"), "provision");
        recorded->writes += json_member(sample, "writes")->number / SAMPLES_COMPARED;
        recorded->throttled += refused ? refused->number / SAMPLES_COMPARED : 0;
    }
}

/* What a router has recorded for the console is what clients saw through all three. */
static void expect_history(struct process *clients, struct offered_load *load)
{
    const uint64_t seconds = 20;
    struct offered_counts counts = offered_load_run(load, seconds);
    struct recorded recorded = {.world = clients->world};
    struct client *client = client_new(clients, on_history, &recorded);
    client_call(client, 0, "Stator.History", "{}");
    client_wait(client);
    client_free(client);
    expect_rate(clients->world, "recorded writes",
                (struct offered_counts){.units_per_s = recorded.writes}, counts.units_per_s);
    expect_rate(clients->world, "recorded throttles",
                (struct offered_counts){.units_per_s = recorded.throttled},
                (double)counts.throttled / (double)seconds);
}

static void run_history(struct world *world)
{
    struct process *clients =
        start_with_table(world, settings_with_burst(2), PROVISIONED_AT(9000, 400));
    struct offer offer = {"table", OFFERED_PUT, 4, .per_s = 200, .even = true, .keys = 64};
    struct offered_load *load = offered_load_start(clients, &offer);
    offered_load_run(load, 5);
    expect_history(clients, load);
    kill_metadata(world, 60000);
    offer.per_s = 300;
    expect_history(clients, load);
    offered_load_free(load);
}

const struct named_scenario capacity_scenarios[] = {
    {"provision", run_provision},
    {"split", run_split},
    {"hot-item", run_hot_item},
    {"burst", run_burst},
    {"skew", run_skew},
    {"gac-loss", run_gac_loss},
    {"gac-failover", run_gac_failover},
    {"on-demand", run_on_demand},
    {"index", run_index},
    {"full-nodes", run_full_nodes},
    {"history", run_history},
    {0},
};
