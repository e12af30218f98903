#include "busy_copy.h"

#include "agreement.h"
#include "cluster.h"
#include "damage.h"
#include "faults.h"
#include "offered_load.h"
#include "replica/internal.h"
#include "stator/storage/storage.h"
#include "workload.h"

#define MID_COPY_MS 8000

static size_t count_outcomes(struct inspector *inspector, uint64_t group, uint64_t node)
{
    struct rpc_peer *peer = rpc_peer_of(inspector->rpc, node, RPC_LANE_BULK);
    Pb__CopyRequest request = PB__COPY_REQUEST__INIT;
    request.group = group;
    size_t count = 0;
    for (request.from_key = pb_of(OUTCOMES_START);
         !bytes_equal(bytes_of_pb(request.from_key), OUTCOMES_END);) {
        const Pb__CopyChunk *chunk = inspector_ask(inspector, peer, RPC_COPY, &request.base);
        if (chunk == NULL || chunk->status != PB__STATUS__STATUS_OK)
            world_fail(inspector->process->world, "progress: a replica cannot be read");
        count += chunk->n_records;
        request.from_key = chunk->end_key;
    }
    return count;
}

static void check_outcomes(struct inspector *inspector, const Pb__Route *route)
{
    size_t first = count_outcomes(inspector, route->partition, route->members[0]->node);
    for (size_t i = 1; i < route->n_members; i++) {
        size_t other = count_outcomes(inspector, route->partition, route->members[i]->node);
        if (other != first)
            world_fail(inspector->process->world, "agreement: replicas have %zu and %zu outcomes",
                       first, other);
    }
}

static void run(struct world *world)
{
    struct settings settings;
    settings_init(&settings);
    settings.copy_kb_per_s = 16;
    settings.request_window_s = 3600;
    struct process *clients = cluster_start_exact(world, settings);
    workload_create_table(clients, "table", PROVISIONED_AT(1, 900));
    struct offer offer = {"table", OFFERED_PUT, .item_kb = 1, .per_s = 500, .keys = 10};
    struct offered_load *load = offered_load_start(clients, &offer);
    /* Until the outcomes fill more than two chunks. */
    offered_load_run(load, 27);
    struct process *victim = faults_pick(world, &storage_daemon);
    damage_lose_a_disk(victim);
    world_run(world, MID_COPY_MS, NULL, NULL);
    if (world->seed % 2 == 0) {
        victim->restart_delay_us = US_PER_MS;
        process_cut_power(victim);
    }
    struct inspector inspector = inspector_start(clients);
    agreement_check_region(&inspector, 0, "table", AGREEMENT_NONE);
    offered_load_free(load);
    world_run(world, 1000, NULL, NULL);
    const Pb__FleetReply *fleet = agreement_check_region(&inspector, 0, "table", AGREEMENT_AT_ONCE);
    for (size_t i = 0; i < fleet->n_routes; i++)
        check_outcomes(&inspector, fleet->routes[i]);
    inspector_free(&inspector);
}

const struct named_scenario busy_copy_scenarios[] = {
    {"busy-copy", run},
    {0},
};
