#include "tenant_scenarios.h"

#include "cluster.h"
#include "faults.h"
#include "network.h"
#include "stator/metadata/metadata.h"
#include "stator/router/router.h"
#include "tenant_workload.h"

#define CALM_MS 9000
#define FAULTS_MS 12000
#define OUTAGE_MS 10000
#define MORE_THAN_THE_JOURNAL 300

static void run_in_calm(struct world *world, struct tenant_workload *workload)
{
    tenant_workload_expect_calm(workload, true);
    tenant_workload_churn(workload, 1);
    world_run(world, CALM_MS, NULL, NULL);
    tenant_workload_expect_calm(workload, false);
}

/* The router of that zone, or with 0 all of them, until the network is healed. */
static void cut_routers_from_metadata(struct world *world, char zone)
{
    for (struct process *router = world->processes;
         router < world->processes + world->process_count; router++) {
        for (size_t i = 0; router->type == &router_daemon && i < world->process_count; i++) {
            if (world->processes[i].type == &metadata_daemon &&
                (zone == 0 || router->zone == zone)) {
                network_cut(world->network, router, &world->processes[i], UINT64_MAX);
                network_cut(world->network, &world->processes[i], router, UINT64_MAX);
            }
        }
    }
}

static void run_without_metadata(struct world *world, struct tenant_workload *workload)
{
    cut_routers_from_metadata(world, 0);
    world_run(world, OUTAGE_MS, NULL, NULL);
    uint64_t served = tenant_workload_served(workload);
    world_run(world, OUTAGE_MS, NULL, NULL);
    if (tenant_workload_served(workload) == served)
        world_fail(world, "availability: no key works without metadata");
    network_heal(world->network);
}

static void run(struct world *world)
{
    struct settings settings;
    settings_init(&settings);
    cluster_require_keys(world, &settings);
    struct tenant_workload *workload = tenant_workload_start(cluster_start_exact(world, settings));
    tenant_workload_create_guarded(workload);
    run_in_calm(world, workload);
    faults_run(world, FAULTS_MS);
    faults_heal(world);
    run_in_calm(world, workload);
    if (world->seed % 2 == 0) {
        run_without_metadata(world, workload);
    } else {
        cut_routers_from_metadata(world, 'c');
        tenant_workload_churn(workload, MORE_THAN_THE_JOURNAL);
        network_heal(world->network);
    }
    run_in_calm(world, workload);
    tenant_workload_finish(workload);
}

const struct named_scenario tenant_scenarios[] = {
    {"tenants", run},
    {0},
};
