#include "damage.h"

#include <stdio.h>

#include "faults.h"
#include "replica/internal.h"
#include "stator/item/key.h"
#include "stator/replica/replica.h"

static bool is_down(void *process)
{
    return !((struct process *)process)->running;
}

static void stop(struct process *victim, const char *harm)
{
    struct world *world = victim->world;
    world_note(world, "FAULT: %s of %s", harm, victim->name);
    victim->restart_delay_us = 60000 * US_PER_MS;
    process_terminate(victim);
    if (!world_run(world, 10000, is_down, victim))
        world_fail(world, "progress: %s did not stop", victim->name);
}

void damage_lose_a_disk(struct process *victim)
{
    struct world *world = victim->world;
    world_note(world, "FAULT: lose the disk of %s", victim->name);
    victim->restart_delay_us = world_between(world, 1, 5000) * US_PER_MS;
    process_cut_power(victim);
    victim->settings.dir = arena_printf(&victim->settings.arena, "%s+", victim->settings.dir);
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

void damage_rot_a_wal(struct process *victim)
{
    stop(victim, "rot the WAL");
    struct arena arena = {0};
    flip_bits(victim, &arena);
    process_start(victim);
    if (!faults_set_folder_aside(victim))
        world_fail(victim->world, "durability: %s started on a damaged WAL", victim->name);
    arena_free(&arena);
}

struct tampering {
    struct process *victim;
    uint64_t table;
    struct arena arena;
    const char *path;
    struct store *store;
    size_t seen;
    struct bytes key, value; /* Empty if the node has checkpointed no item. */
    bool written;
};

static bool sample_item(void *context, struct bytes key, struct bytes value)
{
    struct tampering *tampering = context;
    if (key_kind(key) == KEY_KIND_ITEM &&
        (tampering->table == ANY_TABLE || key_table(key) == tampering->table) &&
        world_one_in(tampering->victim->world, ++tampering->seen)) {
        tampering->key = arena_copy(&tampering->arena, key);
        tampering->value = arena_copy(&tampering->arena, value);
    }
    return true;
}

static void choose_item(struct tampering *tampering, struct process *clients, const char *harm)
{
    static const uint8_t bounds[] = {REPLICA_KEY_FIRST_BYTE_MIN, REPLICA_KEY_FIRST_BYTE_MIN + 1};
    struct process *victim = tampering->victim;
    stop(victim, harm);
    tampering->path = arena_printf(&tampering->arena, "%s/data/store.mdb", victim->settings.dir);
    struct store_range items = {bytes_of(bounds, 1), bytes_of(bounds + 1, 1), false};
    if (store_open(&clients->io, tampering->path, victim->settings.store_size_mb * MIB, false,
                   &tampering->store) < 0 ||
        store_scan(tampering->store, items, sample_item, tampering) < 0)
        world_fail(clients->world, "durability: the store of %s cannot be read", victim->name);
}

/* Returns whether there was an item to harm. */
static bool restart(struct tampering *tampering)
{
    store_free(tampering->store);
    process_start(tampering->victim);
    arena_free(&tampering->arena);
    return tampering->seen > 0;
}

/* A note may have the same bytes as the item: that of a delete has its tombstone's. */
static bool look_at_note(void *context, struct bytes key, struct bytes value)
{
    struct tampering *tampering = context;
    if (key.data[1 + sizeof(uint64_t)] == NOTES_INHERITED &&
        memmem(value.data, value.len, tampering->value.data, tampering->value.len) != NULL)
        tampering->victim->has_rotten_note = true;
    return true;
}

static void look_at_notes(struct tampering *tampering)
{
    static const uint8_t bounds[] = {KEY_NOTE, KEY_NOTE + 1};
    struct store_range notes = {bytes_of(bounds, 1), bytes_of(bounds + 1, 1), false};
    store_scan(tampering->store, notes, look_at_note, tampering);
}

bool damage_rot_an_item(struct process *clients, struct process *victim, uint64_t table)
{
    struct tampering tampering = {.victim = victim, .table = table};
    choose_item(&tampering, clients, "rot an item");
    struct bytes value = tampering.value;
    struct io_disk disk = io_disk_posix();
    struct buffer file = {0};
    int descriptor;
    if (value.len > 0 && io_disk_read_file(&disk, tampering.path, &file) == 0 &&
        disk.open(&disk, tampering.path, false, &descriptor) == 0) {
        look_at_notes(&tampering);
        /* Pages that LMDB has freed may hold it too. */
        for (uint8_t *at = file.data;
             (at = memmem(at, file.len - (size_t)(at - file.data), value.data, value.len));) {
            at += value.len - 1;
            *at ^= 1;
            disk.write(&disk, descriptor, (uint64_t)(at - file.data), bytes_of(at, 1));
        }
        disk.close(&disk, descriptor);
    }
    buffer_free(&file);
    return restart(&tampering);
}

static void on_written(void *context, int rc)
{
    ((struct tampering *)context)->written = rc == 0;
}

static bool is_written(void *context)
{
    return ((struct tampering *)context)->written;
}

bool damage_remove_an_item(struct process *clients, struct process *victim, uint64_t table)
{
    struct tampering tampering = {.victim = victim, .table = table};
    choose_item(&tampering, clients, "remove an item");
    if (tampering.key.len > 0) {
        store_erase(tampering.store, tampering.key);
        store_freeze(tampering.store);
        store_checkpoint(tampering.store, on_written, &tampering);
        world_run(clients->world, 10000, is_written, &tampering);
    }
    return restart(&tampering);
}
