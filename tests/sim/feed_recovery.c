#include "feed_recovery.h"

#include <inttypes.h>

#include "cluster.h"
#include "feed.pb-c.h"
#include "network.h"
#include "offered_load.h"
#include "stator/base/message.h"
#include "stator/rpc/frame.h"
#include "stator/rpc/methods.h"
#include "stator/storage/storage.h"
#include "workload.h"

#define SENT_PERCENT_MAX 110

static void count_writes(void *sent, struct bytes frames)
{
    struct arena arena = {0};
    for (struct frame frame; frame_take(&frames, &frame) > 0;) {
        if (frame.method != RPC_FEED || frame.kind != FRAME_REQUEST)
            continue;
        const Pb__FeedBatch *batch =
            message_unpack(&arena, &pb__feed_batch__descriptor, frame.body);
        *(uint64_t *)sent += batch->n_writes;
    }
    arena_free(&arena);
}

static void check_sent_once(struct world *world, struct offered_load *load)
{
    uint64_t sent = 0;
    network_tap(world->network, count_writes, &sent);
    uint64_t served = offered_load_run(load, 1).served;
    network_tap(world->network, NULL, NULL);
    if (sent * 100 > served * SENT_PERCENT_MAX)
        world_fail(world, "progress: %" PRIu64 " writes went to the index for %" PRIu64 " puts",
                   sent, served);
}

static void run(struct world *world)
{
    struct settings settings;
    settings_init(&settings);
    settings.limits = "hardware";
    struct process *clients = cluster_start_exact(world, settings);
    workload_create_table(
        clients, "table",
        "'KeySchema':[{'AttributeName':'p','KeyType':'HASH'}],"
        "'AttributeDefinitions':[{'AttributeName':'p','AttributeType':'N'}],"
        "'ProvisionedThroughput':{'ReadCapacityUnits':1,'WriteCapacityUnits':1},"
        "'GlobalSecondaryIndexes':[{'IndexName':'keys','Projection':{'ProjectionType':'KEYS_ONLY'},"
        "'KeySchema':[{'AttributeName':'p','KeyType':'HASH'}],"
        "'ProvisionedThroughput':{'ReadCapacityUnits':1,'WriteCapacityUnits':1}}]");
    struct offer offer = {"table", OFFERED_PUT, .item_kb = 1, .per_s = 1500, .keys = 100000000};
    struct offered_load *load = offered_load_start(clients, &offer);
    for (size_t i = 0; i < world->process_count; i++) {
        struct process *process = &world->processes[i];
        if (process->type != &storage_daemon)
            continue;
        process->restart_delay_us = US_PER_MS;
        process_terminate(process);
        offered_load_run(load, 2);
        check_sent_once(world, load);
    }
    offered_load_free(load);
}

const struct named_scenario feed_recovery_scenarios[] = {
    {"feed-recovery", run},
    {0},
};
