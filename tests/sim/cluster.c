#include "cluster.h"

#include "client.h"
#include "stator/autoadmin/autoadmin.h"
#include "stator/catalog/init.h"
#include "stator/metadata/metadata.h"
#include "stator/router/router.h"
#include "stator/storage/storage.h"

#define SEEDS_PER_SIGNED_RUN 7
#define METADATA "metadata-a1:7000,metadata-b1:7000,metadata-c1:7000"

static void set_addresses(struct settings *settings)
{
    settings->metadata = METADATA;
    settings->listen = "0.0.0.0:7000";
    settings->http = "0.0.0.0:8000";
    settings->allow_anonymous = "yes";
}

void cluster_require_keys(struct world *world, struct settings *settings)
{
    world->checks_keys = true;
    settings->access_key_id = root_key.id;
    settings->secret_access_key = root_key.secret;
}

/* Sizes are tiny, so that checkpoints, recycling and copies happen every few seconds. */
static struct settings draw_settings(struct world *world)
{
    struct settings settings;
    settings_init(&settings);
    set_addresses(&settings);
    settings.checkpoint_kb = (uint64_t)8 << world_between(world, 0, 5);
    settings.wal_segment_kb = (uint64_t)32 << world_between(world, 0, 3);
    settings.wal_keep_kb = world_one_in(world, 3) ? 65536 : world_between(world, 0, 512);
    settings.copy_kb_per_s = (uint64_t)64 << world_between(world, 0, 6);
    settings.request_timeout_ms = world_between(world, 1500, 5000);
    settings.lease_ms = world_one_in(world, 3) ? 1200 : settings.lease_ms;
    settings.split_size_kb = world_one_in(world, 3) ? 0 : (uint64_t)8 << world_between(world, 0, 3);
    settings.replace_after_s = world_between(world, 1, 6);
    settings.scrub_every_s = world_between(world, 2, 20);
    settings.disk_stall_ms = world_between(world, 500, 5000);
    settings.partition_write_units = world_one_in(world, 8) ? 60 : 1000;
    settings.split_heat_s = settings.split_size_kb != 0 && world_one_in(world, 2) ? 1 : 86400;
    if (settings.split_heat_s == 1)
        settings.partition_write_units = world_between(world, 30, 120);
    settings.decreases_banked = 1000; /* An UpdateTable that arrives late is a decrease. */
    settings.ttl_scan_s = 1;
    world->short_of_memory = world_one_in(world, 4);
    settings.ttl_change_s = 0;
    settings.feed_backlog_kb = world_one_in(world, 4) ? 4 : settings.feed_backlog_kb;
    settings.sync_indexes = world_one_in(world, 6) ? "yes" : "no";
    if (world->seed % SEEDS_PER_SIGNED_RUN == 0)
        cluster_require_keys(world, &settings);
    return settings;
}

static void add_daemon(struct world *world, const struct settings *settings,
                       const struct daemon_type *type, char zone, int number)
{
    struct process *process = process_add(world, type, zone, number);
    process->settings = *settings;
    process->settings.az = arena_printf(&process->settings.arena, "%c", zone);
    process->settings.dir =
        arena_printf(&process->settings.arena, "%s/%s", world->folder, process->name);
}

static void on_initialized(void *done, const struct init_result *result)
{
    *(bool *)done = result->rc == 0;
}

static bool is_true(void *flag)
{
    return *(bool *)flag;
}

static void add_region(struct world *world, const struct settings *settings, size_t region,
                       int storage_per_zone)
{
    for (size_t i = 0; i < 3; i++) {
        char zone = (char)('a' + 3 * region + i);
        add_daemon(world, settings, &metadata_daemon, zone, 1);
        add_daemon(world, settings, &autoadmin_daemon, zone, 1);
        add_daemon(world, settings, &router_daemon, zone, 1);
        for (int number = 1; number <= storage_per_zone; number++)
            add_daemon(world, settings, &storage_daemon, zone, number);
    }
}

/* Returns the clients'. */
static struct process *add_processes(struct world *world, const struct settings *settings,
                                     int storage_per_zone)
{
    add_region(world, settings, 0, storage_per_zone);
    return process_add(world, NULL, 'x', 1);
}

static void initialize(struct process *clients, const char *metadata)
{
    bool initialized = false;
    struct initializer *initializer =
        initializer_start(&clients->io, metadata, 5000, on_initialized, &initialized);
    if (!world_run(clients->world, 5000, is_true, &initialized))
        world_fail(clients->world, "progress: init did not finish");
    initializer_free(initializer);
}

struct process *cluster_start(struct world *world)
{
    struct settings settings = draw_settings(world);
    int storage_per_zone = world_one_in(world, 3) ? 1 : 2 + world_one_in(world, 6);
    struct process *clients = add_processes(world, &settings, storage_per_zone);
    for (size_t i = 0; i < world->process_count; i++) {
        struct process *process = &world->processes[i];
        /* One that joins late must be given its share, under the faults. */
        if (process->name[strlen(process->name) - 1] != '1' && world_one_in(world, 3))
            world_schedule(world, &process->restart, world_between(world, 1, 8000) * US_PER_MS);
        else
            process_start(process);
    }
    initialize(clients, METADATA);
    return clients;
}

struct process *cluster_start_exact(struct world *world, struct settings settings)
{
    set_addresses(&settings);
    settings.checkpoint_kb = MIN(settings.checkpoint_kb, 1024);
    settings.wal_segment_kb = 1024;
    struct process *clients = add_processes(world, &settings, 1);
    for (size_t i = 0; i < world->process_count; i++) {
        world->processes[i].clock_permille = 1000;
        process_start(&world->processes[i]);
    }
    initialize(clients, METADATA);
    return clients;
}

struct process *cluster_start_large(struct world *world, int storage_per_zone)
{
    struct settings settings;
    settings_init(&settings);
    set_addresses(&settings);
    settings.limits = "hardware";
    /* Smaller than by default, so that the files of the whole fleet fit in memory. */
    settings.checkpoint_kb = 1024;
    settings.wal_segment_kb = 512;
    struct process *clients = add_processes(world, &settings, storage_per_zone);
    for (size_t i = 0; i < world->process_count; i++)
        process_start(&world->processes[i]);
    initialize(clients, METADATA);
    return clients;
}

#define METADATA_1 "metadata-d1:7000,metadata-e1:7000,metadata-f1:7000"
#define METADATA_2 "metadata-g1:7000,metadata-h1:7000,metadata-i1:7000"

struct process *cluster_start_regions(struct world *world, size_t count)
{
    static const struct {
        const char *name, *metadata;
    } regions[] = {{"r0", METADATA}, {"r1", METADATA_1}, {"r2", METADATA_2}};
    struct settings settings = draw_settings(world);
    settings.peers = "r0=" METADATA " r1=" METADATA_1 " r2=" METADATA_2;
    count = MIN(count, COUNT_OF(regions));
    for (size_t i = 0; i < count; i++) {
        settings.region = regions[i].name;
        settings.metadata = regions[i].metadata;
        add_region(world, &settings, i, 1 + world_one_in(world, 4));
    }
    struct process *clients = process_add(world, NULL, 'x', 1);
    for (size_t i = 0; i < world->process_count; i++)
        process_start(&world->processes[i]);
    for (size_t i = 0; i < count; i++)
        initialize(clients, regions[i].metadata);
    return clients;
}

size_t cluster_region_of(const struct process *daemon)
{
    return (size_t)(daemon->zone - 'a') / 3;
}

bool cluster_is_static(const struct world *world, size_t region)
{
    size_t storage_nodes = 0;
    for (size_t i = 0; i < world->process_count; i++)
        storage_nodes += world->processes[i].type == &storage_daemon &&
                         cluster_region_of(&world->processes[i]) == region;
    return storage_nodes == 3 && world->processes[0].settings.split_size_kb == 0;
}
