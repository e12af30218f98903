#include "growth.h"

#include "cluster.h"
#include "network.h"
#include "stator/rpc/frame.h"
#include "stator/rpc/methods.h"
#include "steady_load.h"

#define ZONES 3
#define JOIN_MS 2000
#define SETTLE_MS 8000
#define COUNTED_MS 4000

struct tally {
    uint64_t messages, bytes;
};

static void count_frames(void *context, struct bytes frames)
{
    struct tally *tallies = context;
    size_t left = frames.len;
    for (struct frame frame; frame_take(&frames, &frame) > 0; left = frames.len) {
        tallies[frame.method].messages += frame.kind != FRAME_REPLY;
        tallies[frame.method].bytes += left - frames.len;
    }
}

static void print_tallies(const struct tally *tallies, size_t nodes)
{
    static const char *const names[RPC_METHOD_COUNT] = {
#define NAME(name, number, request, reply) [number] = #name,
        RPC_METHODS(NAME)
#undef NAME
    };
    double node_seconds = (double)nodes * COUNTED_MS / 1000;
    printf("%-22s %10s %10s   a second, divided by %zu storage nodes\n", "method", "messages", "KB",
           nodes);
    for (size_t i = 0; i < RPC_METHOD_COUNT; i++)
        if (tallies[i].messages > 0)
            printf("%-22s %10.1f %10.1f\n", names[i], (double)tallies[i].messages / node_seconds,
                   (double)tallies[i].bytes / KIB / node_seconds);
}

static void run(struct world *world, size_t nodes)
{
    struct tally tallies[RPC_METHOD_COUNT] = {0};
    struct process *clients = cluster_start_large(world, (int)(nodes / ZONES));
    world_run(world, JOIN_MS, NULL, NULL);
    struct steady_load *load = steady_load_start(clients, nodes / ZONES);
    steady_load_count(load, true);
    steady_load_sweep(load);
    world_run(world, SETTLE_MS, NULL, NULL);
    network_tap(world->network, count_frames, tallies);
    world_run(world, COUNTED_MS, NULL, NULL);
    network_tap(world->network, NULL, NULL);
    steady_load_await(load);
    steady_load_free(load);
    print_tallies(tallies, nodes);
}

static void run_3(struct world *world)
{
    run(world, 3);
}

static void run_30(struct world *world)
{
    run(world, 30);
}

static void run_90(struct world *world)
{
    run(world, 90);
}

const struct named_scenario growth_scenarios[] = {
    {"growth-3", run_3},
    {"growth-30", run_30},
    {"growth-90", run_90},
    {0},
};
