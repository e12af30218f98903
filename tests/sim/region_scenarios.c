#include "region_scenarios.h"

#include "cluster.h"
#include "faults.h"
#include "network.h"
#include "region_workload.h"

#define ROUNDS 2
#define FAULTS_MS 5000
#define LAST_WRITES_MS 1500
#define AROUND_DAMAGE_MS 700
#define NEWS_MS 4000
#define DELETION_MS_MAX 30000

/* Clients still reach both. */
static void cut_apart(struct world *world, size_t a, size_t b, uint64_t duration_ms)
{
    world_note(world, "FAULT: cut regions %zu and %zu apart for %.3f s", a, b,
               (double)duration_ms / 1000);
    uint64_t until_us = world->now_us + duration_ms * US_PER_MS;
    for (const struct process *from = world->processes; from->type != NULL; from++) {
        for (const struct process *to = world->processes; to->type != NULL; to++) {
            if (cluster_region_of(from) == a && cluster_region_of(to) == b) {
                network_cut(world->network, from, to, until_us);
                network_cut(world->network, to, from, until_us);
            }
        }
    }
}

/* `loss` names the region that loses a disk, or is NULL. */
static void run_round(struct region_workload *workload, bool cuts, struct table_damage *loss)
{
    struct world *world = workload->process->world;
    if (loss != NULL)
        table_damage_aim(loss);
    region_workload_start(workload);
    world_run(world, world_between(world, 0, LAST_WRITES_MS), NULL, NULL);
    for (size_t a = 0; cuts && a < workload->region_count; a++)
        for (size_t b = 0; b < a; b++)
            if (!world_one_in(world, 4))
                cut_apart(world, a, b, world_between(world, FAULTS_MS / 2, 2 * FAULTS_MS));
    if (loss != NULL)
        table_damage_lose_a_disk(loss);
    faults_run(world, FAULTS_MS);
    workload->stopped = true;
    faults_heal(world);
    region_workload_stop(workload);
    region_audit(workload);
}

/* The region is often cut off, so that its outboxes hold writes that no other has. */
static void run_damage(struct region_workload *workload, struct table_damage *damage)
{
    struct world *world = workload->process->world;
    table_damage_remove_an_item(damage);
    table_damage_aim(damage);
    for (size_t other = 0; other < workload->region_count; other++)
        if (other != damage->region && world_one_in(world, 2))
            cut_apart(world, damage->region, other, UINT32_MAX);
    region_workload_start(workload);
    world_run(world, world_between(world, 0, AROUND_DAMAGE_MS), NULL, NULL);
    table_damage_rot(damage);
    network_heal(world->network);
    world_run(world, AROUND_DAMAGE_MS, NULL, NULL);
    region_workload_stop(workload);
    region_audit(workload);
    table_damage_check_healed(damage);
}

/* Its last writes have reached one of the others and not the second. */
static void lose_third_region(struct region_workload *workload)
{
    struct world *world = workload->process->world;
    size_t deprived = world_between(world, 0, 1);
    cut_apart(world, 2, deprived, UINT32_MAX);
    region_workload_start(workload);
    world_run(world, LAST_WRITES_MS, NULL, NULL);
    region_workload_stop(workload);
    cut_apart(world, 2, 1 - deprived, UINT32_MAX);
    region_workload_remove(workload, 0, --workload->region_count);
    region_history_lose_region(&workload->history, 2);
    region_audit(workload);
    network_heal(world->network);
    for (uint64_t waited_ms = 0; region_has_table(workload->process, 2);
         waited_ms += LAST_WRITES_MS) {
        if (waited_ms > DELETION_MS_MAX)
            world_fail(world, "regions: a replica that was removed while cut off stays");
        world_run(world, LAST_WRITES_MS, NULL, NULL);
    }
    region_audit(workload);
}

/* Were each to obey the other, no copy would be left. */
static void remove_each_other(struct region_workload *workload)
{
    struct world *world = workload->process->world;
    cut_apart(world, 0, 1, UINT32_MAX);
    region_workload_remove(workload, 0, 1);
    region_workload_remove(workload, 1, 0);
    network_heal(world->network);
    world_run(world, NEWS_MS, NULL, NULL);
    region_audit(workload);
}

/* Each step ends a period of tombstones. One may only note them, so it takes three to be sure. */
static void pass_periods(struct world *world)
{
    for (int step = 0; step < 3; step++) {
        for (size_t i = 0; i < world->process_count; i++)
            world->processes[i].wall_offset_ms +=
                (int64_t)world->processes[i].settings.tombstone_s * 1000;
        world_run(world, LAST_WRITES_MS, NULL, NULL);
    }
}

/* First apart, with writes held back that only tombstones can refuse, and then together. */
static void outlive_tombstones(struct region_workload *workload)
{
    struct world *world = workload->process->world;
    cut_apart(world, 0, 1, UINT32_MAX);
    region_workload_start(workload);
    world_run(world, LAST_WRITES_MS, NULL, NULL);
    region_workload_stop(workload);
    workload->checks_streams = false; /* Their unread records are about to be trimmed. */
    pass_periods(world);
    network_heal(world->network);
    region_audit(workload);
    pass_periods(world);
    region_audit(workload);
}

static size_t run_under_faults(struct world *world, size_t *records,
                               struct damage_coverage *coverage)
{
    size_t count = world_between(world, 2, SIM_REGIONS_MAX);
    struct region_workload *workload =
        region_workload_new(cluster_start_regions(world, count), count);
    /* In the first round, the first region is filling the others. */
    struct table_damage damage = {
        .clients = workload->process, .table = GLOBAL_TABLE_NAME, .coverage = coverage};
    for (int round = 0; round < ROUNDS; round++) {
        bool loses_disk = round == 0 ? world_one_in(world, 3) : !world_one_in(world, 5);
        run_round(workload, round > 0 || world_one_in(world, 3), loses_disk ? &damage : NULL);
        damage.region = world_between(world, 0, count - 1);
    }
    run_damage(workload, &damage);
    if (count == 3)
        lose_third_region(workload);
    else if (world_one_in(world, 2))
        remove_each_other(workload);
    else
        outlive_tombstones(workload);
    coverage->repairs += world->repairs;
    *records = 0;
    for (size_t i = 0; i < count; i++)
        *records += workload->streams[i].records;
    size_t answered = workload->answered;
    region_workload_free(workload);
    return answered;
}

size_t regions_run(struct world *world, struct damage_coverage *coverage)
{
    size_t records;
    return run_under_faults(world, &records, coverage);
}

static void run_regions(struct world *world)
{
    struct damage_coverage coverage = {0};
    size_t records;
    size_t writes = run_under_faults(world, &records, &coverage);
    printf("regions: %zu writes and %zu stream records checked\n", writes, records);
    damage_coverage_print("regions", &coverage);
}

const struct named_scenario region_scenarios[] = {
    {"regions", run_regions},
    {0},
};
