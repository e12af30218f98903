#include "hot_partitions.h"

#include <inttypes.h>

#include "cluster.h"
#include "inspector.h"
#include "stator/metadata/metadata.h"
#include "workload.h"

/* Low, so that few requests reach it. It is also the number of strong reads. */
#define CEILING 50
#define CLIENTS 4
#define KEYS 1000
#define BEFORE_SPLIT_MS 57000
#define SPLIT_MS 40000
#define MEASURE_MS 10000

#define PROVISIONED(more_attributes)                                                      \
    "'ProvisionedThroughput':{'ReadCapacityUnits':1500,'WriteCapacityUnits':500},"        \
    "'KeySchema':[{'AttributeName':'p','KeyType':'HASH'},{'AttributeName':'s','KeyType':" \
    "'RANGE'}],'AttributeDefinitions':[{'AttributeName':'p','AttributeType':'S'},"        \
    "{'AttributeName':'s','AttributeType':'S'}" more_attributes "]"
#define INDEXED                                                                            \
    PROVISIONED(",{'AttributeName':'i','AttributeType':'S'}")                              \
    ",'LocalSecondaryIndexes':[{'IndexName':'by-i','Projection':{'ProjectionType':'ALL'}," \
    "'KeySchema':[{'AttributeName':'p','KeyType':'HASH'},{'AttributeName':'i','KeyType':"  \
    "'RANGE'}]}]"

enum pattern {
    ANY_COLLECTION,
    ANY_SORT_KEY,
    ONE_ITEM,
    RISING_SORT_KEY,
};

enum access_kind {
    PUTS,
    GETS_AT_A_FOLLOWER,
    GETS_IN_ALL_ZONES,
};

static const struct scenario {
    const char *table;
    const char *limits;
    const char *definition;
    enum pattern pattern;
    enum access_kind access;
    uint64_t offered_per_s;
    size_t partitions; /* These two are in the end. */
    uint64_t served_per_s_min;
} scenarios[] = {
    {"range", "aws", PROVISIONED(""), ANY_COLLECTION, PUTS, 100, 2, 75},
    {"collection", "aws", PROVISIONED(""), ANY_SORT_KEY, PUTS, 100, 2, 75},
    {"indexed-range", "aws", INDEXED, ANY_COLLECTION, PUTS, 100, 2, 75},
    {"follower", "aws", PROVISIONED(""), ANY_COLLECTION, GETS_AT_A_FOLLOWER, 150, 2, 0},
    /* No replica alone comes near the ceiling. */
    {"zones", "aws", ON_DEMAND_WITH_SORT_KEY(""), ANY_SORT_KEY, GETS_IN_ALL_ZONES, 70, 5, 66},
    {"on-demand", "aws", ON_DEMAND_WITH_SORT_KEY(""), ANY_COLLECTION, PUTS, 160, 8, 152},
    {"item", "aws", PROVISIONED(""), ONE_ITEM, PUTS, 60, 1, 48},
    {"sweep", "aws", PROVISIONED(""), RISING_SORT_KEY, PUTS, 60, 1, 48},
    {"indexed-collection", "aws", INDEXED, ANY_SORT_KEY, PUTS, 60, 1, 48},
    {"warm", "aws", PROVISIONED(""), ANY_COLLECTION, PUTS, 32, 1, 30},
    /* Each is the whole of its node's load, but the second is too small to matter. */
    {"dominant", "hardware", PROVISIONED(""), ANY_COLLECTION, PUTS, 200, 2, 190},
    {"minor", "hardware", PROVISIONED(""), ANY_COLLECTION, PUTS, 45, 1, 42},
};

struct sender {
    struct hot_load *load;
    struct client *client;
};

struct hot_load {
    struct world *world;
    const struct scenario *scenario;
    struct sender senders[CLIENTS];
    size_t first_partitions;
    uint64_t due_us;
    uint64_t sent;
    uint64_t served;
};

static void send_next(const struct sender *sender)
{
    struct hot_load *load = sender->load;
    const struct scenario *scenario = load->scenario;
    uint64_t any = world_between(load->world, 1, KEYS);
    const uint64_t sort_keys[] = {[ANY_SORT_KEY] = any, [RISING_SORT_KEY] = ++load->sent};
    uint64_t now_us = load->world->now_us;
    load->due_us = MAX(load->due_us + 1000 * US_PER_MS / scenario->offered_per_s, now_us);
    bool reads = scenario->access != PUTS;
    client_call(sender->client, (load->due_us - now_us) / US_PER_MS, reads ? "GetItem" : "PutItem",
                "{'TableName':'%s','%s':{'p':{'S':'%" PRIu64 "'},'s':{'S':'%09" PRIu64 "'}}}",
                scenario->table, reads ? "Key" : "Item",
                scenario->pattern == ANY_COLLECTION ? any : 0, sort_keys[scenario->pattern]);
}

static void on_done(void *context, const struct call_outcome *outcome)
{
    const struct sender *sender = context;
    workload_check_error(sender->load->world, outcome);
    sender->load->served += outcome->result == CALL_SUCCEEDED;
    send_next(sender);
}

static const Pb__LookupReply *look_up(struct inspector *inspector, const char *table)
{
    struct world *world = inspector->process->world;
    Pb__LookupRequest lookup = PB__LOOKUP_REQUEST__INIT;
    lookup.table = (char *)table;
    lookup.current = true;
    for (size_t i = 0; i < world->process_count; i++) {
        if (world->processes[i].type != &metadata_daemon)
            continue;
        const Pb__LookupReply *reply = inspector_ask(
            inspector, inspector_peer(inspector, &world->processes[i]), RPC_LOOKUP, &lookup.base);
        if (reply != NULL && reply->status == PB__STATUS__STATUS_OK && reply->n_routes > 0)
            return reply;
    }
    world_fail(world, "progress: metadata does not know %s", table);
}

static char zone_of_a_follower(const Pb__LookupReply *lookup)
{
    return lookup->nodes[lookup->nodes[0]->id == lookup->routes[0]->leader]->az[0];
}

static void start_load(struct hot_load *load, struct inspector *inspector)
{
    const Pb__LookupReply *lookup = look_up(inspector, load->scenario->table);
    load->first_partitions = lookup->n_routes;
    for (size_t i = 0; i < CLIENTS; i++) {
        struct sender *sender = &load->senders[i];
        *sender = (struct sender){load, client_new(inspector->process, on_done, sender)};
        if (load->scenario->access == GETS_AT_A_FOLLOWER)
            client_make_impatient(sender->client, zone_of_a_follower(lookup));
        if (load->scenario->access == GETS_IN_ALL_ZONES)
            client_make_impatient(sender->client, (char)('a' + i % 3));
        send_next(sender);
    }
}

static void check_load(const struct hot_load *load, struct inspector *inspector)
{
    const struct scenario *scenario = load->scenario;
    uint64_t served_per_s = load->served * 1000 / MEASURE_MS;
    size_t partitions = look_up(inspector, scenario->table)->n_routes;
    printf("%s: %zu partitions serve %" PRIu64 " of %" PRIu64 " a second\n", scenario->table,
           partitions, served_per_s, scenario->offered_per_s);
    if (partitions != scenario->partitions)
        world_fail(load->world, "heat: %s has %zu partitions", scenario->table, partitions);
    if (served_per_s < scenario->served_per_s_min)
        world_fail(load->world, "heat: %s serves too little", scenario->table);
}

static void run_under(struct world *world, const char *limits)
{
    struct settings settings;
    settings_init(&settings);
    settings.partition_read_units = settings.partition_write_units = CEILING;
    settings.limits = limits;
    struct process *clients = cluster_start_exact(world, settings);
    struct inspector inspector = inspector_start(clients);
    struct hot_load loads[COUNT_OF(scenarios)];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        if (!setting_is(limits, scenarios[i].limits))
            continue;
        workload_create_table(clients, scenarios[i].table, scenarios[i].definition);
        loads[count++] = (struct hot_load){.world = world, .scenario = &scenarios[i]};
    }
    world_run(world, 1000, NULL, NULL);
    for (size_t i = 0; i < count; i++)
        start_load(&loads[i], &inspector);
    world_run(world, BEFORE_SPLIT_MS, NULL, NULL);
    for (size_t i = 0; i < count; i++)
        if (look_up(&inspector, loads[i].scenario->table)->n_routes != loads[i].first_partitions)
            world_fail(world, "heat: %s split too soon", loads[i].scenario->table);
    world_run(world, SPLIT_MS, NULL, NULL);
    for (size_t i = 0; i < count; i++)
        loads[i].served = 0;
    world_run(world, MEASURE_MS, NULL, NULL);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < CLIENTS; j++)
            client_free(loads[i].senders[j].client);
    for (size_t i = 0; i < count; i++)
        check_load(&loads[i], &inspector);
    inspector_free(&inspector);
}

static void run_under_aws_limits(struct world *world)
{
    run_under(world, "aws");
}

static void run_under_hardware_limits(struct world *world)
{
    run_under(world, "hardware");
}

const struct named_scenario hot_partitions_scenarios[] = {
    {"heat", run_under_aws_limits},
    {"heat-hardware", run_under_hardware_limits},
    {0},
};
