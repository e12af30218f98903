#include "rolling.h"

#include <inttypes.h>

#include "balanced_load.h"
#include "cluster.h"
#include "cluster.pb-c.h"
#include "disk.pb-c.h"
#include "faulty_disk.h"
#include "network.h"
#include "stator/base/message.h"
#include "stator/base/version.h"
#include "stator/io/disk.h"
#include "stator/metadata/metadata.h"
#include "stator/router/router.h"
#include "stator/rpc/frame.h"
#include "stator/rpc/methods.h"
#include "stator/storage/storage.h"
#include "survey.h"

#define STALL_MS_MAX 100
/* Zones a millisecond apart, and solid-state disks. */
#define LATENCY_US_MAX 1000
#define DISK_US_MAX 2000
#define WARM_UP_MS 2000
/* Past the two leases after which a log replica stands in. */
#define DOWN_MS_MAX 3000
/* Past the time at which leadership returns. */
#define PAUSE_MS_MAX 6500
#define BALANCER_MS 50
#define LAST_PACKETS_MS 5
#define STOP_MS_MAX 1000
#define PATIENCE_MS 30000
#define AGREEMENT_MS 9000
#define NEXT_FORMAT (FORMAT_LATEST + 1)

struct rolling {
    struct world *world;
    struct process *clients;
    struct balanced_load *load;
    uint64_t format_max; /* Of the release that is being rolled out. */
    bool hosts_vanish;
    uint64_t longest_us;
};

static void check_stall(struct rolling *rolling, const char *what, const char *whom)
{
    uint64_t longest_us = balanced_load_take_longest_us(rolling->load);
    rolling->longest_us = MAX(rolling->longest_us, longest_us);
    if (longest_us > STALL_MS_MAX * US_PER_MS)
        world_fail(rolling->world, "availability: a request waited %" PRIu64 " ms %s %s",
                   longest_us / US_PER_MS, what, whom);
}

/* As an operator does with `stator status`. */
static void await_soundness(struct rolling *rolling)
{
    struct world *world = rolling->world;
    for (uint64_t end_us = world->now_us + PATIENCE_MS * US_PER_MS; world->now_us < end_us;) {
        world_run(world, 250, NULL, NULL);
        struct survey survey = survey_take(rolling->clients);
        if (survey.partitions > 0 && survey.sound == survey.partitions)
            return;
    }
    world_fail(world, "progress: some partitions lack a replica, long after a restart");
}

static bool is_running(void *process)
{
    return ((const struct process *)process)->running;
}

static bool has_stopped(void *process)
{
    return !is_running(process);
}

/* A pod's address goes with it, and so does a host's when it reboots: a dial gets no answer. */
static void vanish(struct world *world, const struct process *gone, uint64_t for_ms)
{
    for (size_t i = 0; i < world->process_count; i++)
        network_cut(world->network, &world->processes[i], gone, world->now_us + for_ms * US_PER_MS);
}

/* A zone's daemons are next to each other. */
static void restart(struct rolling *rolling, struct process *first, size_t count)
{
    struct world *world = rolling->world;
    struct process *const end = first + count;
    for (struct process *process = first; process < end; process++)
        if (process->type == &router_daemon)
            balanced_load_avoid(rolling->load, process->zone);
    balanced_load_read_quiet_table(rolling->load);
    world_run(world, BALANCER_MS, NULL, NULL);
    uint64_t down_ms = world_between(world, 10, world_one_in(world, 2) ? 300 : DOWN_MS_MAX);
    world_note(world, "restarting %zu from %s, for %" PRIu64 " ms", count, first->name, down_ms);
    for (struct process *process = first; process < end; process++) {
        process->restart_delay_us = UINT32_MAX;
        process_terminate(process);
    }
    for (struct process *process = first; process < end; process++)
        if (!world_run(world, STOP_MS_MAX, has_stopped, process))
            world_fail(world, "progress: %s is slow to stop", process->name);
    world_run(world, LAST_PACKETS_MS, NULL, NULL);
    for (struct process *process = first; process < end && rolling->hosts_vanish; process++)
        vanish(world, process, down_ms);
    balanced_load_read_quiet_table(rolling->load);
    world_run(world, down_ms, NULL, NULL);
    check_stall(rolling, "while stopping", first->name);
    for (struct process *process = first; process < end; process++) {
        process->settings.format_max = rolling->format_max;
        process_start(process);
    }
    await_soundness(rolling);
    balanced_load_avoid(rolling->load, 0);
    world_run(world, world_one_in(world, 2) ? 1 : world_between(world, 1, PAUSE_MS_MAX), NULL,
              NULL);
    check_stall(rolling, "after starting", first->name);
}

static struct rolling begin(struct world *world)
{
    network_set_latency(world->network, LATENCY_US_MAX);
    world->disk_us_max = DISK_US_MAX;
    struct rolling rolling = {.world = world,
                              .clients = cluster_start_large(world, 1 + (int)(world->seed % 2)),
                              .format_max = FORMAT_LATEST,
                              .hosts_vanish = world->seed % 4 >= 2};
    world_run(world, WARM_UP_MS, NULL, NULL);
    rolling.load = balanced_load_start(rolling.clients);
    world_run(world, WARM_UP_MS, NULL, NULL);
    balanced_load_take_longest_us(rolling.load);
    return rolling;
}

static void finish(struct rolling *rolling)
{
    check_stall(rolling, "at", "the end");
    printf("%" PRIu64 " requests, none failed, the longest %.1f ms\n",
           balanced_load_finish(rolling->load), (double)rolling->longest_us / US_PER_MS);
}

static size_t daemon_count(const struct rolling *rolling)
{
    return rolling->clients->index;
}

static void restart_daemons(struct world *world)
{
    struct rolling rolling = begin(world);
    for (size_t i = 0; i < daemon_count(&rolling); i++)
        restart(&rolling, &world->processes[i], 1);
    finish(&rolling);
}

static void restart_zones(struct world *world)
{
    struct rolling rolling = begin(world);
    size_t per_zone = daemon_count(&rolling) / 3;
    for (size_t i = 0; i < daemon_count(&rolling); i += per_zone)
        restart(&rolling, &world->processes[i], per_zone);
    finish(&rolling);
}

static void note_orders(void *ordered, struct bytes frames)
{
    struct arena arena = {0};
    for (struct frame frame; frame_take(&frames, &frame) > 0;) {
        if (frame.method != RPC_REPLICA || frame.kind != FRAME_REQUEST)
            continue;
        const Pb__ReplicaRequest *order =
            message_unpack(&arena, &pb__replica_request__descriptor, frame.body);
        *(bool *)ordered |= order->change_case == PB__REPLICA_REQUEST__CHANGE_HAND_OVER;
    }
    arena_free(&arena);
}

static bool is_set(void *flag)
{
    return *(bool *)flag;
}

/* The worst moment to stop a node is just as leadership is being returned to it. */
static void restart_again(struct world *world)
{
    struct rolling rolling = begin(world);
    for (struct process *process = world->processes; process < rolling.clients; process++) {
        if (process->type != &storage_daemon)
            continue;
        bool ordered = false;
        process->restart_delay_us = DOWN_MS_MAX * US_PER_MS / 4;
        process_terminate(process);
        world_run(world, PATIENCE_MS, has_stopped, process);
        world_run(world, PATIENCE_MS, is_running, process);
        network_tap(world->network, note_orders, &ordered);
        world_run(world, PAUSE_MS_MAX, is_set, &ordered);
        network_tap(world->network, NULL, NULL);
        process_terminate(process);
        world_run(world, PATIENCE_MS, has_stopped, process);
        await_soundness(&rolling);
        world_run(world, WARM_UP_MS, NULL, NULL);
        check_stall(&rolling, "in two restarts of", process->name);
    }
    finish(&rolling);
}

static void expect_folders_at(struct world *world, uint32_t format)
{
    struct arena arena = {0};
    struct buffer file = {0};
    for (size_t i = 0; i < world->process_count; i++) {
        const struct process *process = &world->processes[i];
        if (process->type != &storage_daemon && process->type != &metadata_daemon)
            continue;
        const Pb__Identity *identity = NULL;
        if (io_disk_read_file(faulty_disk_interface(process->disk),
                              arena_printf(&arena, "%s/data/identity", process->settings.dir),
                              &file) == 0)
            identity = message_unpack(&arena, &pb__identity__descriptor,
                                      bytes_of(file.data, file.len - sizeof(uint64_t)));
        if (identity == NULL || identity->format != format)
            world_fail(world, "upgrade: %s is not at format %" PRIu32, process->name, format);
    }
    buffer_free(&file);
    arena_free(&arena);
}

/* The seed picks the daemon that is upgraded last. If it has a folder, it is also away a while. */
static void upgrade(struct world *world)
{
    struct rolling rolling = begin(world);
    rolling.format_max = NEXT_FORMAT;
    size_t count = daemon_count(&rolling);
    struct process *last = &world->processes[world->seed / 2 % count];
    for (size_t i = 1; i < count; i++)
        restart(&rolling, &world->processes[(last->index + i) % count], 1);
    world_run(world, AGREEMENT_MS, NULL, NULL);
    expect_folders_at(world, FORMAT_LATEST);
    if (last->type == &storage_daemon || last->type == &metadata_daemon) {
        last->restart_delay_us = AGREEMENT_MS * US_PER_MS;
        process_terminate(last);
        world_run(world, PATIENCE_MS, has_stopped, last);
        world_run(world, AGREEMENT_MS - 1, NULL, NULL);
        expect_folders_at(world, FORMAT_LATEST);
        world_run(world, PATIENCE_MS, is_running, last);
        await_soundness(&rolling);
    }
    restart(&rolling, last, 1);
    world_run(world, AGREEMENT_MS, NULL, NULL);
    expect_folders_at(world, NEXT_FORMAT);
    finish(&rolling);
}

const struct named_scenario rolling_scenarios[] = {
    {"restart-daemons", restart_daemons},
    {"restart-zones", restart_zones},
    {"restart-again", restart_again},
    {"upgrade", upgrade},
    {0},
};
