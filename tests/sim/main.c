/* stator-sim: runs whole clusters under faults, one for each seed, and checks what they did. */
#include <ftw.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <unistd.h>

#include "agreement.h"
#include "archive_scenarios.h"
#include "busy_copy.h"
#include "capacity.h"
#include "cluster.h"
#include "collection_workload.h"
#include "counter_workload.h"
#include "damage.h"
#include "faults.h"
#include "feed_recovery.h"
#include "feed_scenarios.h"
#include "feed_workload.h"
#include "growth.h"
#include "hot_partitions.h"
#include "import_scenario.h"
#include "item_workload.h"
#include "outage.h"
#include "overload.h"
#include "region_scenarios.h"
#include "rolling.h"
#include "scrub_scenarios.h"
#include "stator/metadata/metadata.h"
#include "stator/storage/storage.h"
#include "table_workload.h"
#include "tenant_scenarios.h"
#include "torn_checkpoint.h"
#include "transaction_scenarios.h"
#include "transaction_workload.h"

#define FAULTS_MS 12000
/* Long enough for outcomes to expire at their true setting. */
#define LONG_FAULTS_MS 40000
#define TRANSACTION_BEAT_MS 200
#define SEEDS_PER_ARCHIVE_RUN 4
#define SEEDS_PER_REGIONS_RUN 5
#define USAGE_COLUMNS_MAX 80

static const struct named_scenario *const scenario_tables[] = {
    archive_scenarios,        busy_copy_scenarios,
    capacity_scenarios,       feed_recovery_scenarios,
    feed_scenarios,           growth_scenarios,
    hot_partitions_scenarios, import_scenarios,
    overload_scenarios,       region_scenarios,
    rolling_scenarios,        scrub_scenarios,
    tenant_scenarios,         torn_checkpoint_scenarios,
    transaction_scenarios,
};

static char folder[64];
static char failure_note[128];

struct run {
    uint64_t trace;
    size_t answered;
};

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    return remove(path);
}

/* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c,cert-msc54-cpp): only our own abort leads here.
 */
static void remove_folder(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* A broken invariant inside a daemon ends here too, so it also names its seed. */
static void on_abort(int signal)
{
    fputs(failure_note, stderr);
    remove_folder();
    _exit(EXIT_FAILURE);
}
/* NOLINTEND(bugprone-signal-handler,cert-sig30-c,cert-msc54-cpp) */

/* Takes the arguments that repeat the run which is about to start. */
PRINTF_LIKE(1) static void set_replay(const char *format, ...)
{
    char replay[80];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(replay, sizeof replay, format, arguments);
    va_end(arguments);
    snprintf(failure_note, sizeof failure_note, "FAILED; replay with: stator-sim %s --verbose\n",
             replay);
}

static struct world *open_world(uint64_t seed, bool verbose)
{
    /* In memory, where LMDB's syncs cost nothing. */
    snprintf(folder, sizeof folder, "/dev/shm/stator-sim-XXXXXX");
    if (mkdtemp(folder) == NULL) {
        perror(folder);
        exit(EXIT_FAILURE);
    }
    return world_new(seed, folder, verbose);
}

static void close_world(struct world *world)
{
    world_free(world);
    remove_folder();
}

static void do_damage(struct process *clients, struct item_workload *items)
{
    struct world *world = clients->world;
    switch (world_between(world, 0, 5)) {
    case 0:
        damage_rot_a_wal(faults_pick(world, &storage_daemon));
        break;
    case 1:
        damage_rot_an_item(clients, faults_pick(world, &storage_daemon), ANY_TABLE);
        break;
    case 2:
        /* With no checksum to stop it, a move or a split would spread the loss before the scrub. */
        if (!cluster_is_static(world, 0))
            return;
        damage_remove_an_item(clients, faults_pick(world, &storage_daemon), ANY_TABLE);
        agreement_check(clients, AGREEMENT_IN_TIME);
        break;
    default:
        return;
    }
    item_workload_finish(items, false);
    agreement_check(clients, AGREEMENT_AT_ONCE);
    item_workload_finish(items, true);
}

static struct run run_seed(uint64_t seed, bool verbose, struct feed_coverage *coverage)
{
    set_replay("--seeds %" PRIu64, seed);
    struct world *world = open_world(seed, verbose);
    struct process *clients = cluster_start(world);
    struct feed_workload *feed = feed_workload_new(clients, coverage);
    struct transaction_workload *transactions =
        transaction_workload_new(clients, TRANSACTION_BEAT_MS);
    struct counter_workload *counters = counter_workload_start(clients);
    struct collection_workload *plain = collection_workload_start(clients, "plain", false);
    struct collection_workload *indexed = collection_workload_start(clients, "indexed", true);
    struct item_workload *items = item_workload_start(clients);
    if (world_one_in(world, 3)) {
        agreement_check(clients, AGREEMENT_NONE);
        damage_lose_a_disk(faults_pick(world, &storage_daemon));
    }
    feed_workload_start(feed);
    struct table_workload *tables = table_workload_start(clients);
    transaction_workload_start(transactions);
    faults_run(world, world_one_in(world, 16) ? LONG_FAULTS_MS : FAULTS_MS);
    feed_workload_stop(feed);
    transaction_workload_stop(transactions);
    faults_heal(world);
    counter_workload_stop(counters);
    collection_workload_stop(plain);
    collection_workload_stop(indexed);
    item_workload_finish(items, false);
    item_workload_check(items);
    table_workload_finish(tables);
    feed_workload_settle(feed);
    agreement_check(clients, AGREEMENT_AT_ONCE);
    item_workload_finish(items, true);
    do_damage(clients, items);
    size_t answered = item_workload_check(items);
    answered += counter_workload_finish(counters);
    answered += transaction_workload_finish(transactions);
    answered += collection_workload_finish(plain);
    answered += collection_workload_finish(indexed);
    answered += feed_workload_finish(feed);
    struct run run = {world->trace, answered};
    item_workload_free(items);
    close_world(world);
    return run;
}

/* Some seeds go on to a world that is archived, or to one of several regions. */
static struct run run_another_world(uint64_t seed, bool verbose,
                                    size_t (*workload)(struct world *, struct damage_coverage *),
                                    struct damage_coverage *coverage)
{
    struct world *world = open_world(seed, verbose);
    size_t answered = workload(world, coverage);
    struct run run = {world->trace, answered};
    close_world(world);
    return run;
}

static int print_usage(void)
{
    fputs("Usage: stator-sim --seeds FIRST[-LAST] [--verbose]\n"
          "       stator-sim --scenario NAME SEED [--verbose]\n"
          "       stator-sim --outage SEED --nodes 6|9|...|60 [--verbose]\n"
          "\nScenarios:\n",
          stderr);
    for (size_t i = 0; i < COUNT_OF(scenario_tables); i++) {
        int column = 0;
        for (const struct named_scenario *row = scenario_tables[i]; row->name != NULL; row++) {
            if (column + strlen("  ") + strlen(row->name) > USAGE_COLUMNS_MAX) {
                fputc('\n', stderr);
                column = 0;
            }
            column += fprintf(stderr, "  %s", row->name);
        }
        fputc('\n', stderr);
    }
    return 2;
}

static uint64_t number_or_zero(const char *text)
{
    char *rest;
    uint64_t number = strtoull(text, &rest, 10);
    return *rest == '\0' ? number : 0;
}

static int run_outage(int argc, char **argv)
{
    bool verbose = argc == 6 && strcmp(argv[5], "--verbose") == 0;
    if (argc != 5 + verbose || strcmp(argv[3], "--nodes") != 0)
        return print_usage();
    uint64_t seed = number_or_zero(argv[2]);
    uint64_t nodes = number_or_zero(argv[4]);
    if (seed == 0 || nodes < 6 || nodes > OUTAGE_NODES_MAX || nodes % 3 != 0)
        return print_usage();
    set_replay("--outage %" PRIu64 " --nodes %" PRIu64, seed, nodes);
    struct world *world = open_world(seed, verbose);
    outage_run(world, nodes);
    close_world(world);
    return EXIT_SUCCESS;
}

static const struct named_scenario *find_scenario(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(scenario_tables); i++)
        for (const struct named_scenario *row = scenario_tables[i]; row->name != NULL; row++)
            if (strcmp(row->name, name) == 0)
                return row;
    return NULL;
}

static int run_scenario(int argc, char **argv)
{
    bool verbose = argc == 5 && strcmp(argv[4], "--verbose") == 0;
    const struct named_scenario *scenario = argc == 4 + verbose ? find_scenario(argv[2]) : NULL;
    uint64_t seed = scenario ? number_or_zero(argv[3]) : 0;
    if (seed == 0)
        return print_usage();
    set_replay("--scenario %s %" PRIu64, scenario->name, seed);
    struct world *world = open_world(seed, verbose);
    scenario->run(world);
    close_world(world);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    signal(SIGABRT, on_abort);
    /* on_abort flushes nothing, and what was printed helps to explain a failure. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc > 1 && strcmp(argv[1], "--scenario") == 0)
        return run_scenario(argc, argv);
    if (argc > 1 && strcmp(argv[1], "--outage") == 0)
        return run_outage(argc, argv);
    bool verbose = argc == 4 && strcmp(argv[3], "--verbose") == 0;
    char *rest = NULL;
    uint64_t first =
        argc == 3 + verbose && strcmp(argv[1], "--seeds") == 0 ? strtoull(argv[2], &rest, 10) : 0;
    uint64_t last = first != 0 && *rest == '-' ? strtoull(rest + 1, &rest, 10) : first;
    if (first == 0 || last < first || *rest != '\0')
        return print_usage();
    struct run total = {0};
    struct feed_coverage feed = {0};
    struct damage_coverage archive_damage = {0};
    struct damage_coverage regions_damage = {0};
    for (uint64_t seed = first; seed <= last; seed++) {
        struct run run = run_seed(seed, verbose, &feed);
        struct run archive = seed % SEEDS_PER_ARCHIVE_RUN == 1
                                 ? run_another_world(seed, verbose, archive_run, &archive_damage)
                                 : (struct run){0};
        struct run regions = seed % SEEDS_PER_REGIONS_RUN == 0
                                 ? run_another_world(seed, verbose, regions_run, &regions_damage)
                                 : (struct run){0};
        total.trace ^= run.trace ^ archive.trace ^ regions.trace;
        total.answered += run.answered + archive.answered + regions.answered;
    }
    printf("seeds %" PRIu64 " to %" PRIu64 ": %zu operations checked, trace %016" PRIx64 "\n",
           first, last, total.answered, total.trace);
    feed_coverage_print(&feed);
    damage_coverage_print("restores", &archive_damage);
    damage_coverage_print("regions", &regions_damage);
    printf("sim: %" PRIu64 " passed, 0 failed\n", last - first + 1);
    return EXIT_SUCCESS;
}
