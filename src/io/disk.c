/* Whole-file helpers, on any disk. */
#include "stator/io/disk.h"

#include "stator/base/arena.h"
#include "stator/base/error.h"

int io_disk_read_file(struct io_disk *disk, const char *path, struct buffer *out)
{
    int file;
    int rc = disk->open(disk, path, false, &file);
    if (rc < 0)
        return rc;
    uint64_t size = 0;
    rc = disk->size(disk, file, &size);
    out->len = 0;
    if (rc == 0)
        rc = disk->read(disk, file, 0, buffer_extend(out, size), size);
    disk->close(disk, file);
    return rc;
}

static int write_new_file(struct io_disk *disk, const char *path, struct bytes data)
{
    int rc = disk->remove(disk, path);
    if (rc < 0 && rc != ERR_NOT_FOUND)
        return rc;
    int file;
    rc = disk->open(disk, path, true, &file);
    if (rc < 0)
        return rc;
    rc = disk->write(disk, file, 0, data);
    if (rc == 0)
        rc = disk->sync(disk, file);
    disk->close(disk, file);
    return rc;
}

int io_disk_replace_file(struct io_disk *disk, const char *folder, const char *name,
                         struct bytes data)
{
    struct arena arena = {0};
    const char *draft = arena_printf(&arena, "%s/%s.new", folder, name);
    int rc = write_new_file(disk, draft, data);
    if (rc == 0)
        rc = disk->rename(disk, draft, arena_printf(&arena, "%s/%s", folder, name));
    if (rc == 0)
        rc = disk->sync_folder(disk, folder);
    arena_free(&arena);
    return rc;
}
