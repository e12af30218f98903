#include "archive_scenarios.h"

#include <inttypes.h>

#include "cluster.h"
#include "fake_objects.h"
#include "faults.h"
#include "restorer.h"
#include "stator/autoadmin/autoadmin.h"

#define LOCATION "/archive"
#define FAULT_ROUNDS 4
#define FAULTS_MS 3000
#define AROUND_DAMAGE_MS 1000
#define WINDOW_DAYS 35
#define DAYS 45
#define LAG_MS_MAX 10000
#define PRUNING_MS 20000

/* Sizes are tiny, so that a run has several snapshots, each of many objects. */
static void give_archive(struct world *world, uint64_t every_ms, uint64_t snapshot_after_kb)
{
    uint64_t object_kb = (uint64_t)1 << world_between(world, 0, 5);
    for (size_t i = 0; i < world->process_count; i++) {
        struct settings *settings = &world->processes[i].settings;
        settings->archive = LOCATION;
        settings->archive_every_ms = every_ms;
        settings->archive_object_kb = object_kb;
        settings->snapshot_after_kb = snapshot_after_kb;
        settings->snapshot_gap_s = 0;
    }
}

/* The table's writers, and those who restore it. */
struct users {
    struct archived_table *table;
    struct restorer *timely; /* Idle unless `recovers`. */
    struct restorer *keeper;
    bool recovers;
};

static void start_restorers(const struct users *users)
{
    static const enum errand with_recovery[] = {ERRAND_RANDOM_SECOND, ERRAND_RANDOM_SECOND,
                                                ERRAND_VERIFY};
    static const enum errand with_backups[] = {ERRAND_BACK_UP, ERRAND_BACK_UP,
                                               ERRAND_RESTORE_BACKUP, ERRAND_RESTORE_BACKUP,
                                               ERRAND_DELETE_BACKUP};
    if (users->recovers)
        restorer_start(users->timely, with_recovery, COUNT_OF(with_recovery));
    restorer_start(users->keeper, with_backups, COUNT_OF(with_backups));
}

static void stop_users(const struct users *users)
{
    archived_table_stop(users->table);
    restorer_stop(users->timely);
    restorer_stop(users->keeper);
}

static void run_fault_rounds(struct world *world)
{
    for (int round = 0; round < FAULT_ROUNDS; round++) {
        world->objects->faults =
            (struct object_faults){.unreachable = world_one_in(world, 6),
                                   .error_odds = world_one_in(world, 3) ? 8 : 0,
                                   .delay_ms_max = (uint64_t)4 << world_between(world, 0, 5)};
        faults_run(world, FAULTS_MS);
    }
    world->objects->faults = (struct object_faults){0};
    faults_heal(world);
}

static void run_damage(const struct users *users, struct table_damage *damage)
{
    struct world *world = damage->clients->world;
    table_damage_remove_an_item(damage);
    table_damage_aim(damage);
    archived_table_start(users->table);
    start_restorers(users);
    world_run(world, world_between(world, 0, AROUND_DAMAGE_MS), NULL, NULL);
    table_damage_rot(damage);
    world_run(world, AROUND_DAMAGE_MS, NULL, NULL);
    stop_users(users);
}

static size_t run_under_faults(struct world *world, size_t *copies,
                               struct damage_coverage *coverage)
{
    struct process *clients = cluster_start(world);
    give_archive(world, world_between(world, 200, 2000),
                 (uint64_t)64 << world_between(world, 0, 4));
    struct table_damage damage = {
        .clients = clients, .table = ARCHIVED_TABLE, .coverage = coverage};
    struct archived_table *table = archived_table_new(clients);
    struct users users = {table, restorer_new(clients, table, 't'),
                          restorer_new(clients, table, 'k'), !world_one_in(world, 5)};
    archived_table_start(table);
    world_run(world, world_between(world, 0, 1500), NULL, NULL);
    if (users.recovers)
        restorer_do(users.timely, ERRAND_ENABLE);
    start_restorers(&users);
    /* Until it is replaced, one more fault stops a partition; so some runs keep every disk. */
    if (!world_one_in(world, 8)) {
        world_run(world, world_between(world, 0, AROUND_DAMAGE_MS), NULL, NULL);
        table_damage_aim(&damage);
        table_damage_lose_a_disk(&damage);
    }
    run_fault_rounds(world);
    stop_users(&users);
    run_damage(&users, &damage);
    restorer_do(users.keeper, ERRAND_RESTORE_BACKUP);
    if (users.recovers) {
        restorer_do(users.timely, ERRAND_VERIFY);
        for (int i = 0; i < 3; i++)
            restorer_do(users.timely, ERRAND_RANDOM_SECOND);
    }
    /* The others may all have been of times before the damage. */
    if (!users.recovers)
        restorer_do(users.keeper, ERRAND_BACK_UP);
    restorer_do(users.recovers ? users.timely : users.keeper,
                users.recovers ? ERRAND_PRESENT : ERRAND_RESTORE_LAST_BACKUP);
    table_damage_check_healed(&damage);
    coverage->repairs += world->repairs;
    *copies = restorer_free(users.timely) + restorer_free(users.keeper);
    return archived_table_free(table);
}

size_t archive_run(struct world *world, struct damage_coverage *coverage)
{
    size_t copies;
    size_t writes = run_under_faults(world, &copies, coverage);
    return writes + copies;
}

static void run_faults(struct world *world)
{
    size_t copies;
    struct damage_coverage coverage = {0};
    size_t writes = run_under_faults(world, &copies, &coverage);
    printf("%zu restores checked against %zu writes\n", copies, writes);
    damage_coverage_print("restores", &coverage);
}

static size_t count_objects(struct world *world, const char *ending)
{
    struct object_store *store = fake_objects_open(world, LOCATION);
    struct arena arena = {0};
    struct object_page page = {.more = true};
    size_t count = 0;
    for (const char *after = ""; page.more;) {
        object_list(store, "", after, OBJECTS_PER_PAGE_MAX, &arena, &page);
        for (size_t i = 0; i < page.count; i++) {
            after = page.entries[i].key;
            count += strstr(after, ending) != NULL;
        }
    }
    arena_free(&arena);
    object_store_free(store);
    return count;
}

static void pass_days(struct world *world, uint64_t days)
{
    for (size_t i = 0; i < world->process_count; i++)
        world->processes[i].wall_offset_ms += (int64_t)(days * DAY_MS);
}

static void on_deleted(void *world, const struct call_outcome *outcome)
{
    if (outcome->result != CALL_SUCCEEDED)
        world_fail(world, "progress: DeleteTable failed with '%s'", outcome->error);
}

static void check_window(struct world *world, struct restorer *restorer)
{
    uint64_t length_ms;
    uint64_t lag_ms;
    restorer_do(restorer, ERRAND_EARLIEST);
    restorer_window(restorer, &length_ms, &lag_ms);
    if (lag_ms >= LAG_MS_MAX || length_ms < WINDOW_DAYS * DAY_MS ||
        length_ms >= WINDOW_DAYS * DAY_MS + LAG_MS_MAX)
        world_fail(world, "archive: the window is from %" PRIu64 " to %" PRIu64 " ms ago",
                   length_ms, lag_ms);
}

static void restart_autoadmins(struct world *world)
{
    for (size_t i = 0; i < world->process_count; i++) {
        if (world->processes[i].type == &autoadmin_daemon) {
            world->processes[i].restart_delay_us = 1000;
            process_kill(&world->processes[i]);
        }
    }
}

/* The table has long been idle, and the autoadmin that deletes it cannot tell the archive. */
static void check_deletion(struct world *world, struct process *clients)
{
    size_t before = count_objects(world, ".items");
    world->objects->faults.unreachable = true;
    struct client *client = client_new(clients, on_deleted, world);
    client_call(client, 1, "DeleteTable", "{'TableName':'" ARCHIVED_TABLE "'}");
    client_wait(client);
    client_free(client);
    for (int i = 0; i < 2; i++) {
        restart_autoadmins(world);
        world->objects->faults.unreachable = false;
        world_run(world, PRUNING_MS, NULL, NULL);
        if (count_objects(world, ".items") < before)
            world_fail(world, "archive: a deleted table is pruned within its window");
        pass_days(world, WINDOW_DAYS - 1);
    }
}

/* Each day has a few seconds of writes, and then every clock is put forward. */
static void run_window(struct world *world)
{
    struct settings settings;
    settings_init(&settings);
    struct process *clients = cluster_start_exact(world, settings);
    give_archive(world, settings.archive_every_ms, 256);
    struct archived_table *table = archived_table_new(clients);
    struct restorer *restorer = restorer_new(clients, table, 'w');
    restorer_do(restorer, ERRAND_ENABLE);
    for (int day = 0; day < DAYS; day++) {
        archived_table_start(table);
        world_run(world, 1500, NULL, NULL);
        if (day == 1)
            restorer_do(restorer, ERRAND_BACK_UP);
        archived_table_stop(table);
        pass_days(world, 1);
    }
    archived_table_start(table);
    world_run(world, PRUNING_MS, NULL, NULL);
    check_window(world, restorer);
    archived_table_stop(table);
    for (int i = 0; i < 10; i++)
        restorer_do(restorer, ERRAND_RANDOM_SECOND);
    size_t in_window = count_objects(world, ".changes");

    for (int i = 0; i < 2; i++) {
        pass_days(world, WINDOW_DAYS + 1);
        world_run(world, PRUNING_MS, NULL, NULL);
    }
    size_t after_idling = count_objects(world, ".changes");
    if (after_idling * 4 > in_window)
        world_fail(world, "archive: %zu of %zu objects outlast the window", after_idling,
                   in_window);
    check_window(world, restorer);

    pass_days(world, WINDOW_DAYS + 1);
    world_run(world, PRUNING_MS, NULL, NULL);
    check_deletion(world, clients);
    world_run(world, PRUNING_MS, NULL, NULL);
    restorer_do(restorer, ERRAND_RESTORE_BACKUP);
    restorer_do(restorer, ERRAND_DELETE_BACKUP);
    world_run(world, PRUNING_MS, NULL, NULL);
    if (count_objects(world, "") > 0)
        world_fail(world, "archive: %zu objects outlast all need", count_objects(world, ""));
    printf("%zu restores checked; %zu objects of changes in the window, and %zu after it\n",
           restorer_free(restorer), in_window, after_idling);
    archived_table_free(table);
}

const struct named_scenario archive_scenarios[] = {
    {"archive", run_faults},
    {"archive-window", run_window},
    {0},
};
