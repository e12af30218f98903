#include "feed_scenarios.h"

#include "cluster.h"
#include "faults.h"
#include "feed_workload.h"

#define ROUNDS 6
#define FAULTS_MS 5000
#define LAG_MS 2000
#define HANDOVERS_PER_ROUND 4

static void run_rounds(struct world *world, void (*run_faults)(struct world *world))
{
    struct feed_coverage coverage = {0};
    struct feed_workload *workload = feed_workload_new(cluster_start(world), &coverage);
    for (int round = 0; round < ROUNDS; round++) {
        feed_workload_start(workload);
        run_faults(world);
        feed_workload_stop(workload);
        faults_heal(world);
        feed_workload_settle(workload);
    }
    feed_workload_finish(workload);
    feed_coverage_print(&coverage);
}

static void run_any_faults(struct world *world)
{
    faults_run(world, FAULTS_MS);
}

/* The feed is never empty, so each new reader, split and leader finds old records in it. */
static void run_with_lag(struct world *world)
{
    for (size_t i = 0; i < world->process_count; i++) {
        world->processes[i].settings.added_lag_ms = LAG_MS;
        world->processes[i].settings.sync_indexes = "no";
    }
    world_run(world, FAULTS_MS, NULL, NULL);
    faults_run(world, FAULTS_MS / 2);
}

static void run_late_handovers(struct world *world)
{
    faults_run_late_handovers(world, HANDOVERS_PER_ROUND);
}

static void run_feed(struct world *world)
{
    run_rounds(world, run_any_faults);
}

static void run_late_batches(struct world *world)
{
    run_rounds(world, run_late_handovers);
}

static void run_lagging_indexes(struct world *world)
{
    run_rounds(world, run_with_lag);
}

const struct named_scenario feed_scenarios[] = {
    {"feed", run_feed},
    {"late-batches", run_late_batches},
    {"lagging-indexes", run_lagging_indexes},
    {0},
};
