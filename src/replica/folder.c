#include "folder.h"

#include <xxhash.h>

#include "internal.h"
#include "stator/base/version.h"
#include "stator/io/disk.h"

#define MEASURE_EVERY_MS 1000

struct folder {
    struct io *io;
    struct io_disk *disk;
    struct arena arena;
    const char *path, *data, *store, *wal;
    int lock;
    Pb__Identity identity;
    struct io_worker *worker;
    struct io_job measure;
    uint64_t measure_after_ms;
    uint64_t measured, free_bytes;
};

static void measure_work(struct io_job *job)
{
    struct folder *folder = CONTAINER_OF(job, struct folder, measure);
    folder->disk->free_bytes(folder->disk, folder->path, &folder->measured);
}

static void measure_done(struct io_job *job)
{
    struct folder *folder = CONTAINER_OF(job, struct folder, measure);
    folder->free_bytes = folder->measured;
    folder->measure_after_ms = io_now_ms(folder->io) + MEASURE_EVERY_MS;
}

void folder_measure(struct folder *folder)
{
    if (io_now_ms(folder->io) < folder->measure_after_ms)
        return;
    if (folder->worker == NULL)
        folder->worker = io_worker_new(folder->io);
    folder->measure_after_ms = UINT64_MAX;
    io_worker_submit(folder->io, folder->worker, &folder->measure);
}

uint64_t folder_free_bytes(const struct folder *folder)
{
    return folder->free_bytes;
}

int folder_open(struct io *io, const char *path, struct folder **out)
{
    struct folder *folder = NEW(struct folder);
    struct io_disk *disk = io_disk(io);
    *folder = (struct folder){.io = io,
                              .disk = disk,
                              .path = path,
                              .lock = -1,
                              .measure = {.work = measure_work, .done = measure_done}};
    folder->data = arena_printf(&folder->arena, "%s/data", path);
    folder->store = arena_printf(&folder->arena, "%s/store.mdb", folder->data);
    folder->wal = arena_printf(&folder->arena, "%s/wal", folder->data);
    int rc = disk->make_folder(disk, path);
    if (rc == 0)
        rc = disk->open(disk, arena_printf(&folder->arena, "%s/lock", path), true, &folder->lock);
    if (rc == 0)
        rc = disk->lock(disk, folder->lock);
    if (rc < 0) {
        io_log(io, LOG_ERROR, "cannot use the folder '%s': %s; give this daemon a --dir of its own",
               path, error_text(rc));
        folder_free(folder);
        return rc;
    }
    measure_work(&folder->measure);
    measure_done(&folder->measure);
    *out = folder;
    return 0;
}

void folder_free(struct folder *folder)
{
    if (folder == NULL)
        return;
    io_worker_free(folder->io, folder->worker);
    if (folder->lock >= 0)
        folder->disk->close(folder->disk, folder->lock);
    arena_free(&folder->arena);
    free(folder);
}

int folder_stamp(struct folder *folder, uint32_t format)
{
    folder->identity.format = format;
    struct buffer file = {0};
    message_pack(&file, &folder->identity.base);
    buffer_append_be64(&file, XXH3_64bits(file.data, file.len));
    int rc = io_disk_replace_file(folder->disk, folder->data, "identity", buffer_bytes(&file));
    buffer_free(&file);
    return rc;
}

static int create_node(struct folder *folder, Pb__Role role)
{
    struct store *store;
    int rc = wal_create(folder->io, folder->wal);
    if (rc == 0)
        rc = store_open(folder->io, folder->store, MIB, true, &store);
    if (rc != 0)
        return rc;
    store_free(store);
    pb__identity__init(&folder->identity);
    folder->identity.role = role;
    folder->identity.node = io_random_id(folder->io);
    return folder_stamp(folder, FORMAT_FIRST);
}

static int parse_identity(struct folder *folder, struct bytes file, Pb__Role role,
                          uint64_t format_max)
{
    if (file.len < sizeof(uint64_t))
        return ERR_CORRUPT;
    struct bytes body = bytes_of(file.data, file.len - sizeof(uint64_t));
    const Pb__Identity *identity = message_unpack(&folder->arena, &pb__identity__descriptor, body);
    if (identity == NULL || load_be64(body.data + body.len) != XXH3_64bits(body.data, body.len))
        return ERR_CORRUPT;
    if (identity->format > format_max) {
        io_log(folder->io, LOG_ERROR,
               "%s is at format %" PRIu32 ", and this daemon reads up to %" PRIu64
               "; run a newer release, or raise format_max",
               folder->path, identity->format, format_max);
        return ERR_VERSION;
    }
    if (identity->role != role) {
        io_log(folder->io, LOG_ERROR, "%s belongs to a %s daemon; change --dir", folder->path,
               rpc_role_name(identity->role));
        return ERR_INVALID;
    }
    folder->identity = *identity;
    return 0;
}

int folder_identify(struct folder *folder, Pb__Role role, uint64_t format_max, uint64_t *node)
{
    struct buffer contents = {0};
    int rc = folder->disk->list(folder->disk, folder->data, &contents);
    if (rc == ERR_NOT_FOUND || (rc == 0 && contents.len == 0)) {
        rc = create_node(folder, role);
    } else if (rc == 0) {
        rc = io_disk_read_file(
            folder->disk, arena_printf(&folder->arena, "%s/identity", folder->data), &contents);
        if (rc == 0)
            rc = parse_identity(folder, buffer_bytes(&contents), role, format_max);
        else if (rc == ERR_NOT_FOUND)
            rc = ERR_CORRUPT;
    }
    buffer_free(&contents);
    if (rc == 0)
        *node = folder->identity.node;
    return rc;
}

uint32_t folder_format(const struct folder *folder)
{
    return folder->identity.format;
}

int folder_set_aside(struct folder *folder)
{
    const char *aside =
        arena_printf(&folder->arena, "%s/damaged-%" PRIu64, folder->path, io_wall_ms(folder->io));
    io_log(folder->io, LOG_ERROR,
           "%s is damaged; moving it to %s and starting as a new, empty node", folder->data, aside);
    int rc = folder->disk->rename(folder->disk, folder->data, aside);
    return rc < 0 ? rc : folder->disk->sync_folder(folder->disk, folder->path);
}

void folder_condemn(struct folder *folder)
{
    const char *identity = arena_printf(&folder->arena, "%s/identity", folder->data);
    folder->disk->rename(folder->disk, identity,
                         arena_printf(&folder->arena, "%s.damaged", identity));
}

const char *folder_store_path(const struct folder *folder)
{
    return folder->store;
}

const char *folder_wal_path(const struct folder *folder)
{
    return folder->wal;
}
