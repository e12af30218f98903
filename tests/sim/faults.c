#include "faults.h"

#include "faulty_disk.h"
#include "network.h"
#include "stator/storage/storage.h"

struct fault {
    struct world *world;
    struct process *victim;
    uint64_t duration_us;
    uint64_t until_us;
};

/* The last process is the clients'. */
#define FOR_EACH_DAEMON(each, world) \
    for (struct process * (each) = (world)->processes; (each)->type != NULL; (each)++)

static struct process *pick(struct world *world, const struct daemon_type *type)
{
    for (;;) {
        struct process *process =
            &world->processes[world_between(world, 0, world->process_count - 2)];
        if (type == NULL || process->type == type)
            return process;
    }
}

static void kill_one(const struct fault *fault)
{
    process_kill(fault->victim);
}

static void terminate_one(const struct fault *fault)
{
    process_terminate(fault->victim);
}

static void cut_power_to_one(const struct fault *fault)
{
    process_cut_power(fault->victim);
}

static void cut_power_to_zone(const struct fault *fault)
{
    FOR_EACH_DAEMON (process, fault->world) {
        process->restart_delay_us = world_between(fault->world, 0, fault->duration_us);
        if (process->zone == fault->victim->zone)
            process_cut_power(process);
    }
}

static void cut_power_to_role(const struct fault *fault)
{
    FOR_EACH_DAEMON (process, fault->world) {
        process->restart_delay_us = world_between(fault->world, 0, fault->duration_us / 2);
        if (process->type == fault->victim->type)
            process_cut_power(process);
    }
}

static void pause_one(const struct fault *fault)
{
    if (fault->victim->running)
        fault->victim->paused_until_us = fault->until_us;
}

static void cut_both_ways(const struct fault *fault, const struct process *a,
                          const struct process *b)
{
    network_cut(fault->world->network, a, b, fault->until_us);
    network_cut(fault->world->network, b, a, fault->until_us);
}

/* Its own zone's router still reaches it, and goes on asking it. */
static void isolate_zone(const struct fault *fault)
{
    FOR_EACH_DAEMON (inside, fault->world) {
        FOR_EACH_DAEMON (outside, fault->world) {
            if (inside->zone == fault->victim->zone && outside->zone != inside->zone)
                cut_both_ways(fault, inside, outside);
        }
    }
}

/* Routers still reach it, so a leader among them goes on being asked. */
static void isolate_from_peers(const struct fault *fault)
{
    FOR_EACH_DAEMON (process, fault->world) {
        if (process->type == fault->victim->type)
            cut_both_ways(fault, fault->victim, process);
    }
}

static void cut_random_links(const struct fault *fault)
{
    FOR_EACH_DAEMON (process, fault->world) {
        if (world_one_in(fault->world, 2))
            cut_both_ways(fault, fault->victim, process);
    }
}

static void cut_one_way(const struct fault *fault)
{
    bool deaf = world_one_in(fault->world, 2);
    FOR_EACH_DAEMON (process, fault->world) {
        if (process->type == fault->victim->type && !world_one_in(fault->world, 4))
            network_cut(fault->world->network, deaf ? process : fault->victim,
                        deaf ? fault->victim : process, fault->until_us);
    }
}

static void reset_streams(const struct fault *fault)
{
    network_reset_streams(fault->world->network, fault->victim);
}

static void slow_network(const struct fault *fault)
{
    network_slow_down(fault->world->network, fault->until_us);
}

static void garble_network(const struct fault *fault)
{
    network_garble(fault->world->network, fault->until_us);
}

static void stall_disk(const struct fault *fault)
{
    fault->victim->disk_stalled_until_us = fault->until_us;
}

static void fill_disk(const struct fault *fault)
{
    faulty_disk_fill(fault->victim->disk, fault->until_us);
}

static void fail_sync(const struct fault *fault)
{
    if (fault->victim->running)
        faulty_disk_fail_syncs(fault->victim->disk, true);
}

static void step_wall_clock(const struct fault *fault)
{
    fault->victim->wall_offset_ms = (int64_t)world_between(fault->world, 0, 8000) - 4000;
}

static const struct {
    const char *name;
    void (*inject)(const struct fault *fault);
} kinds[] = {
    {"kill", kill_one},
    {"terminate", terminate_one},
    {"cut power to", cut_power_to_one},
    {"cut power to the zone of", cut_power_to_zone},
    {"cut power to all like", cut_power_to_role},
    {"pause", pause_one},
    {"isolate the zone of", isolate_zone},
    {"isolate from its peers", isolate_from_peers},
    {"cut links of", cut_random_links},
    {"cut one way links of", cut_one_way},
    {"reset the streams of", reset_streams},
    {"slow the network of", slow_network},
    {"garble the network of", garble_network},
    {"stall the disk of", stall_disk},
    {"fill the disk of", fill_disk},
    {"fail a sync of", fail_sync},
    {"step the wall clock of", step_wall_clock},
};

void faults_run(struct world *world, uint64_t duration_ms)
{
    uint64_t enabled = prng_next(&world->prng);
    uint64_t gap_ms_max = (uint64_t)150 << world_between(world, 0, 3);
    for (uint64_t end_us = world->now_us + duration_ms * US_PER_MS; world->now_us < end_us;) {
        world_run(world, world_between(world, 0, gap_ms_max), NULL, NULL);
        size_t kind = world_between(world, 0, COUNT_OF(kinds) - 1);
        if (!(enabled >> kind & 1))
            continue;
        uint64_t duration_us =
            world_between(world, 1, world_one_in(world, 4) ? 6000 : 1500) * US_PER_MS;
        struct fault fault = {world, pick(world, world_one_in(world, 3) ? NULL : &storage_daemon),
                              duration_us, world->now_us + duration_us};
        fault.victim->restart_delay_us = world_one_in(world, 3) ? US_PER_MS : duration_us;
        world_note(world, "FAULT: %s %s for %.3f s", kinds[kind].name, fault.victim->name,
                   (double)duration_us / 1e6);
        kinds[kind].inject(&fault);
    }
}

static bool has_set_folder_aside(const struct process *process)
{
    struct io_disk disk = io_disk_posix();
    struct buffer names = {0};
    disk.list(&disk, process->settings.dir, &names);
    bool found = bytes_has_prefix(buffer_bytes(&names), BYTES("damaged-"));
    buffer_free(&names);
    return found;
}

void faults_heal(struct world *world)
{
    world_note(world, "HEALING");
    network_heal(world->network);
    FOR_EACH_DAEMON (process, world) {
        process->restart_delay_us = 0;
        faulty_disk_fill(process->disk, 0);
        faulty_disk_fail_syncs(process->disk, false);
        if (!process->running)
            process_start(process);
        if (has_set_folder_aside(process))
            world_fail(world, "durability: %s took a crash for damage", process->name);
    }
}

static bool is_down(void *process)
{
    return !((struct process *)process)->running;
}

/* In the first batch of each segment, since we do not know which of them are still needed. */
static void flip_bits(struct process *victim, struct arena *arena)
{
    struct io_disk disk = io_disk_posix();
    const char *folder = arena_printf(arena, "%s/data/wal", victim->settings.dir);
    struct buffer names = {0};
    disk.list(&disk, folder, &names);
    for (struct bytes rest = buffer_bytes(&names); rest.len > 0;) {
        struct bytes name = bytes_take_until(&rest, '\0');
        uint64_t offset = world_between(victim->world, 0, 39);
        uint8_t byte = 0;
        int file;
        if (disk.open(&disk, arena_printf(arena, "%s/%.*s", folder, BYTES_ARG(name)), false,
                      &file) < 0)
            continue;
        disk.read(&disk, file, offset, &byte, 1);
        byte ^= 0x10;
        disk.write(&disk, file, offset, bytes_of(&byte, 1));
        disk.close(&disk, file);
    }
    buffer_free(&names);
}

void faults_rot_a_wal(struct world *world)
{
    struct process *victim = pick(world, &storage_daemon);
    world_note(world, "FAULT: rot the WAL of %s", victim->name);
    victim->restart_delay_us = US_PER_MS;
    process_terminate(victim);
    if (!world_run(world, 10000, is_down, victim))
        world_fail(world, "progress: %s did not stop", victim->name);
    struct arena arena = {0};
    flip_bits(victim, &arena);
    process_start(victim);
    if (!has_set_folder_aside(victim))
        world_fail(world, "durability: %s started on a damaged WAL", victim->name);
    arena_free(&arena);
}
