/* All loads are eventual reads of one item in zone a, so they meet at one router and one storage
 * node. One of the two is slow: it takes time for each byte that it receives or sends, so a
 * refusal costs it about a twentieth of an answer. */
#include "overload.h"

#include <inttypes.h>

#include "cluster.h"
#include "network.h"
#include "workload.h"

#define ITEM_BYTES 8000
#define SENDERS_MAX 8192
#define SAMPLES_MAX 4096
/* 300 past the default queue_wait_ms. */
#define DEADLINE_MS 900
#define HOP_US_MAX 1000
#define QUIET_PER_S 200
#define PEAK_SENDERS 32
#define RUN_S 2
/* For queues to fill or to empty. */
#define SETTLE_MS 1000
#define TABLE(reads)                                                      \
    "'KeySchema':[{'AttributeName':'p','KeyType':'HASH'}],"               \
    "'AttributeDefinitions':[{'AttributeName':'p','AttributeType':'N'}]," \
    "'ProvisionedThroughput':{'WriteCapacityUnits':100,'ReadCapacityUnits':" #reads "}"

struct reader {
    struct readers *all;
    struct client *client;
};

/* Requests arrive at `per_s` whatever becomes of them, or if `closed`, as others are answered. */
struct readers {
    struct process *process;
    const char *table;
    uint64_t per_s, owed_thousandths;
    bool closed;
    struct io_timer tick;
    struct reader senders[SENDERS_MAX], *idle[SENDERS_MAX];
    size_t count, idle_count;
    struct {
        uint64_t served, throttled;
        uint64_t waits_us[SAMPLES_MAX];
    } seen;
};

static void send_read(struct readers *readers);

static void on_done(void *context, const struct call_outcome *outcome)
{
    struct reader *reader = context;
    struct readers *readers = reader->all;
    struct world *world = readers->process->world;
    if (outcome->result == CALL_SUCCEEDED)
        readers->seen.waits_us[readers->seen.served++ % SAMPLES_MAX] =
            world->now_us - client_sent_us(reader->client);
    else if (json_member(outcome->body, "throttlingReasons") != NULL ||
             json_member(outcome->body, "ThrottlingReasons") != NULL)
        readers->seen.throttled++;
    else
        world_fail(world, "overload: neither served nor throttled in time: '%s'", outcome->error);
    readers->idle[readers->idle_count++] = reader;
    if (readers->closed)
        send_read(readers);
}

static struct client *idle_client(struct readers *readers)
{
    if (readers->idle_count > 0)
        return readers->idle[--readers->idle_count]->client;
    if (readers->count == SENDERS_MAX)
        world_fail(readers->process->world, "overload: requests are piling up");
    struct reader *reader = &readers->senders[readers->count++];
    *reader = (struct reader){readers, client_new(readers->process, on_done, reader)};
    client_make_impatient(reader->client, 'a');
    client_set_timeout(reader->client, DEADLINE_MS);
    return reader->client;
}

static void send_read(struct readers *readers)
{
    client_call(idle_client(readers), 0, "GetItem", "{'TableName':'%s','Key':{'p':{'N':'1'}}}",
                readers->table);
}

static void tick(void *context)
{
    struct readers *readers = context;
    for (readers->owed_thousandths += readers->per_s; readers->owed_thousandths >= 1000;
         readers->owed_thousandths -= 1000)
        send_read(readers);
    io_timer_start(&readers->tick, 1);
}

static struct readers *readers_new(struct process *clients, const char *table, const char *shape)
{
    workload_create_table(clients, table, shape);
    struct readers *readers = NEW(struct readers);
    readers->process = clients;
    readers->table = table;
    struct client *client = idle_client(readers);
    client_call(client, 0, "PutItem", "{'TableName':'%s','Item':{'p':{'N':'1'},'v':{'S':'%*s'}}}",
                table, ITEM_BYTES, "");
    client_wait(client);
    io_timer_init(&readers->tick, &clients->io, tick, readers);
    tick(readers);
    return readers;
}

static void readers_free(struct readers *readers)
{
    io_timer_cancel(&readers->tick);
    for (size_t i = 0; i < readers->count; i++)
        client_free(readers->senders[i].client);
    free(readers);
}

static void measure(struct readers *readers)
{
    world_run(readers->process->world, SETTLE_MS, NULL, NULL);
    readers->seen.served = readers->seen.throttled = 0;
    world_run(readers->process->world, (uint64_t)RUN_S * 1000, NULL, NULL);
}

static int compare_waits(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static double percentile_ms(struct readers *readers, size_t percent)
{
    size_t count = MIN(readers->seen.served, SAMPLES_MAX);
    qsort(readers->seen.waits_us, count, sizeof(uint64_t), compare_waits);
    size_t rank = count * percent / 100;
    return (double)readers->seen.waits_us[rank] / US_PER_MS;
}

static uint64_t measure_peak_per_s(struct readers *readers)
{
    readers->closed = true;
    for (size_t i = 0; i < PEAK_SENDERS; i++)
        send_read(readers);
    measure(readers);
    readers->closed = false;
    return readers->seen.served / RUN_S;
}

struct bottleneck {
    const char *limits;
    const char *process;
    uint64_t us_per_kb;
    double slowdown_max;  /* Of the quiet table's 99th percentile. */
    double median_ms_max; /* Of the noisy table's answers. */
};

static struct process *start(struct world *world, const struct bottleneck *bottleneck)
{
    struct settings settings;
    settings_init(&settings);
    settings.limits = bottleneck->limits;
    settings.burst_s = 1;
    network_set_latency(world->network, HOP_US_MAX);
    struct process *clients = cluster_start_exact(world, settings);
    for (size_t i = 0; i < world->process_count; i++) {
        struct process *process = &world->processes[i];
        process->polls = strcmp(process->name, bottleneck->process) == 0;
        process->busy_us_per_kb = process->polls ? bottleneck->us_per_kb : 0;
    }
    return clients;
}

static void run(struct world *world, const struct bottleneck *bottleneck)
{
    struct process *clients = start(world, bottleneck);
    struct readers *noisy = readers_new(clients, "noisy", TABLE(1000));
    struct readers *quiet = readers_new(clients, "quiet", TABLE(1000));
    uint64_t peak_per_s = measure_peak_per_s(noisy);
    quiet->per_s = QUIET_PER_S;
    measure(quiet);
    double alone_ms = percentile_ms(quiet, 99);

    noisy->per_s = 3 * peak_per_s;
    world_run(world, SETTLE_MS, NULL, NULL);
    quiet->seen.served = quiet->seen.throttled = noisy->seen.served = noisy->seen.throttled = 0;
    world_run(world, (uint64_t)RUN_S * 1000, NULL, NULL);
    uint64_t goodput_per_s = (noisy->seen.served + quiet->seen.served) / RUN_S;
    double beside_ms = percentile_ms(quiet, 99);
    double median_ms = percentile_ms(noisy, 50);
    printf("peak %" PRIu64 " a second; at three times that, %" PRIu64 " served and %" PRIu64
           " throttled, %zu waiting at most, median %.1f ms; quiet p99 %.1f ms alone, %.1f ms "
           "beside\n",
           peak_per_s, goodput_per_s, noisy->seen.throttled / RUN_S, noisy->count, median_ms,
           alone_ms, beside_ms);
    if (noisy->seen.throttled < peak_per_s)
        world_fail(world, "overload: the load was no overload");
    if (goodput_per_s * 10 < peak_per_s * 8)
        world_fail(world, "overload: goodput fell below 80%% of its peak");
    if (median_ms > bottleneck->median_ms_max)
        world_fail(world, "overload: most answers were slow");
    if (quiet->seen.throttled > 0 || beside_ms > bottleneck->slowdown_max * alone_ms)
        world_fail(world, "overload: the quiet table paid for its neighbour");
    readers_free(noisy);
    readers_free(quiet);
}

static void run_router(struct world *world)
{
    run(world, &(struct bottleneck){"hardware", "router-a1", 12, 5, 100});
}

static void run_storage(struct world *world)
{
    run(world, &(struct bottleneck){"hardware", "storage-a1", 24, 3, 200});
}

static void run_throttled(struct world *world)
{
    run(world, &(struct bottleneck){"aws", "router-a1", 12, 2, 100});
}

const struct named_scenario overload_scenarios[] = {
    {"overloaded-router", run_router},
    {"overloaded-storage", run_storage},
    {"throttled-neighbour", run_throttled},
    {0},
};
