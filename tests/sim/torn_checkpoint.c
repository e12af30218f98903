#include "torn_checkpoint.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "cluster.h"
#include "faults.h"
#include "network.h"
#include "offered_load.h"
#include "replica_contents.h"
#include "stator/metadata/metadata.h"
#include "stator/storage/storage.h"
#include "workload.h"

static const Pb__Route *find_route(struct inspector *inspector)
{
    struct world *world = inspector->process->world;
    Pb__FleetRequest request = PB__FLEET_REQUEST__INIT;
    const Pb__FleetReply *fleet =
        inspector_ask(inspector, inspector_peer(inspector, faults_pick(world, &metadata_daemon)),
                      RPC_FLEET, &request.base);
    for (size_t i = 0; fleet != NULL && i < fleet->n_routes; i++)
        if (strcmp(fleet->routes[i]->table_name, "table") == 0)
            return fleet->routes[i];
    world_fail(world, "progress: the table has no route");
}

/* The file ends in a hole from a checkpoint's first commit to its last. */
static bool is_in_a_checkpoint(void *path)
{
    struct stat file;
    return stat(path, &file) == 0 &&
           (uint64_t)file.st_size > (uint64_t)file.st_blocks * S_BLKSIZE + MIB;
}

/* Enough that the nodes start a checkpoint once they have rested, and too little for one before. */
static void write_items(struct process *clients)
{
    workload_create_table(clients, "table", PROVISIONED_AT(1, 500));
    struct offer offer = {"table", OFFERED_PUT, .item_kb = 1, .per_s = 10, .keys = 1000000};
    struct offered_load *load = offered_load_start(clients, &offer);
    offered_load_run(load, 45);
    offered_load_free(load);
    world_run(clients->world, 1000, NULL, NULL);
}

static void crash_between_slices(struct process *victim, struct arena *arena)
{
    struct world *world = victim->world;
    char *path = arena_printf(arena, "%s/data/store.mdb", victim->settings.dir);
    world_run(world, 5000, is_in_a_checkpoint, path);
    world_run(world, world_between(world, 0, 2), NULL, NULL);
    if (!is_in_a_checkpoint(path))
        world_fail(world, "coverage: %s is not in a checkpoint", victim->name);
    for (size_t i = 0; i < world->process_count; i++)
        if (world->processes[i].type == &storage_daemon)
            network_cut(world->network, &world->processes[i], victim,
                        world->now_us + 60000 * US_PER_MS);
    victim->restart_delay_us = US_PER_MS;
    process_cut_power(victim);
}

static void run(struct world *world)
{
    struct settings settings;
    settings_init(&settings);
    struct process *clients = cluster_start_exact(world, settings);
    write_items(clients);
    struct inspector inspector = inspector_start(clients);
    const Pb__Route *route = find_route(&inspector);
    struct process *victim = faults_pick(world, &storage_daemon);
    struct rpc_peer *peer = inspector_peer(&inspector, victim);
    struct replica_contents before = replica_contents_read(&inspector, route, peer);
    crash_between_slices(victim, &inspector.arena);
    /* The first try may go down a connection that the crash left dangling. */
    struct replica_contents after = {0};
    for (int tries = 0; tries < 5 && after.slot == 0; tries++) {
        world_run(world, 1000, NULL, NULL);
        after = replica_contents_read(&inspector, route, peer);
    }
    if (before.slot == 0 || after.slot != before.slot || after.hash != before.hash)
        world_fail(world, "agreement: %s was at slot %" PRIu64 ", and is at %" PRIu64 " with %s",
                   victim->name, before.slot, after.slot,
                   after.hash == before.hash ? "the same items" : "other items");
    inspector_free(&inspector);
}

const struct named_scenario torn_checkpoint_scenarios[] = {
    {"torn-checkpoint", run},
    {0},
};
