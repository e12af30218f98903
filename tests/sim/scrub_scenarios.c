#include "scrub_scenarios.h"

#include "agreement.h"
#include "cluster.h"
#include "network.h"
#include "offered_load.h"
#include "stator/base/invariant.h"
#include "stator/base/message.h"
#include "stator/rpc/frame.h"
#include "stator/rpc/methods.h"
#include "workload.h"

#define PARTITIONS 12
#define GROUPS_MAX 64
#define WATCH_MS 60000

struct compared {
    uint64_t groups[GROUPS_MAX];
    size_t count;
};

static void note_group(struct compared *compared, uint64_t group)
{
    for (size_t i = 0; i < compared->count; i++)
        if (compared->groups[i] == group)
            return;
    INVARIANT(compared->count < GROUPS_MAX);
    compared->groups[compared->count++] = group;
}

static void note_digests(void *compared, struct bytes frames)
{
    struct arena arena = {0};
    for (struct frame frame; frame_take(&frames, &frame) > 0;) {
        if (frame.method != RPC_SCRUB_DIGEST)
            continue;
        const Pb__ScrubDigest *digest =
            message_unpack(&arena, &pb__scrub_digest__descriptor, frame.body);
        note_group(compared, digest->group);
    }
    arena_free(&arena);
}

static size_t count_compared(struct world *world)
{
    struct compared compared = {0};
    network_tap(world->network, note_digests, &compared);
    world_run(world, WATCH_MS, NULL, NULL);
    network_tap(world->network, NULL, NULL);
    return compared.count;
}

static void run_backlog(struct world *world)
{
    struct settings settings;
    settings_init(&settings);
    settings.scrub_every_s = 1;
    settings.scrub_kb_per_s = 16;
    struct process *clients = cluster_start_exact(world, settings);
    workload_create_table(clients, "table", PROVISIONED_AT(3000, 11000));
    size_t groups = count_compared(world);
    /* Each partition then takes about 3 s. */
    struct offer offer = {"table", OFFERED_PUT, .item_kb = 2, .per_s = 100, .keys = 1000000};
    struct offered_load *load = offered_load_start(clients, &offer);
    offered_load_run(load, 3);
    offered_load_free(load);
    size_t compared = count_compared(world);
    printf("%zu of %zu groups were scrubbed\n", compared, groups);
    if (groups < PARTITIONS || compared < groups)
        world_fail(world, "progress: some partitions are never scrubbed");
}

/* In chunks this small, one replica takes longer to read than the scrub ever pauses. */
static void run_agreement(struct world *world)
{
    struct settings settings;
    settings_init(&settings);
    settings.scrub_every_s = 1;
    settings.checkpoint_kb = 8;
    struct process *clients = cluster_start_exact(world, settings);
    workload_create_table(clients, "table", PROVISIONED_AT(1, 900));
    struct offer offer = {"table", OFFERED_PUT, .item_kb = 2, .per_s = 100, .keys = 1000000};
    struct offered_load *load = offered_load_start(clients, &offer);
    offered_load_run(load, 15);
    offered_load_free(load);
    struct inspector inspector = inspector_start(clients);
    agreement_check_region(&inspector, 0, "table", AGREEMENT_AT_ONCE);
    inspector_free(&inspector);
}

const struct named_scenario scrub_scenarios[] = {
    {"scrub-backlog", run_backlog},
    {"scrub-agreement", run_agreement},
    {0},
};
