/* Objects as files. Each is written as a draft, synced, and renamed into place, so several
 * processes may share the folder. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "internal.h"
#include "stator/io/disk.h"

#define DRAFT_LIFE_S 86400
#define RENAME_ATTEMPTS_MAX 8

struct folder {
    struct object_store store;
    struct io_disk disk;
    const char *root;
    bool swept;
};

static struct folder *folder_of(struct object_store *store)
{
    return CONTAINER_OF(store, struct folder, store);
}

static char *path_of(struct object_store *store, const char *key)
{
    return arena_printf(&store->scratch, "%s/%s", folder_of(store)->root, key);
}

static int fail_with_errno(struct object_store *store)
{
    int code = errno == EISDIR ? ERR_INVALID : error_from_errno(errno);
    return object_store_fail(store, code, "%m");
}

/* Those that a crash left. */
static void sweep_drafts(struct folder *folder, const char *path)
{
    DIR *drafts = opendir(path);
    if (drafts == NULL)
        return;
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(drafts)) != NULL;)
        if (fstatat(dirfd(drafts), entry->d_name, &status, 0) == 0 &&
            status.st_mtime + DRAFT_LIFE_S < time(NULL))
            unlinkat(dirfd(drafts), entry->d_name, 0);
    closedir(drafts);
    folder->swept = true;
}

static int folder_begin(struct object_store *store, struct object_upload *upload)
{
    struct folder *folder = folder_of(store);
    const char *drafts = path_of(store, DRAFTS);
    int rc = folder->disk.make_folder(&folder->disk, drafts);
    if (rc < 0)
        return object_store_fail(store, rc, "%m");
    if (!folder->swept)
        sweep_drafts(folder, drafts);
    buffer_printf(&upload->id, "%s/XXXXXX", drafts);
    upload->file = mkostemp((char *)buffer_string(&upload->id), O_CLOEXEC);
    return upload->file < 0 ? fail_with_errno(store) : 0;
}

static int folder_put_part(struct object_store *store, struct object_upload *upload,
                           struct bytes data)
{
    struct io_disk *disk = &folder_of(store)->disk;
    return disk->write(disk, upload->file, upload->part_count * store->part_bytes, data);
}

/* Every folder on the way is synced, since whoever made it may not have done that yet. */
static int sync_parents(struct object_store *store, const char *key)
{
    struct io_disk *disk = &folder_of(store)->disk;
    char *rest = arena_string(&store->scratch, bytes_of_string(key));
    int rc = 0;
    do {
        rest = dirname(rest);
        rc = disk->sync_folder(disk, path_of(store, rest));
    } while (rc == 0 && strcmp(rest, ".") != 0);
    return rc;
}

static int folder_finish(struct object_store *store, struct object_upload *upload)
{
    struct io_disk *disk = &folder_of(store)->disk;
    int rc = disk->sync(disk, upload->file);
    /* A delete beside it may take the folder away while that is empty. */
    for (int attempt = 0;
         rc == 0 && rename(buffer_string(&upload->id), path_of(store, upload->key)); attempt++) {
        if (errno != ENOENT || attempt == RENAME_ATTEMPTS_MAX)
            rc = fail_with_errno(store);
        else if (disk->make_folder(disk, dirname(path_of(store, upload->key))) == ERR_DENIED)
            rc = ERR_DENIED;
    }
    if (rc == 0)
        rc = sync_parents(store, upload->key);
    if (rc == 0)
        close(upload->file);
    return rc == ERR_NOT_FOUND ? ERR_IO : rc;
}

static void folder_abandon(struct object_store *store, struct object_upload *upload)
{
    close(upload->file);
    unlink(buffer_string(&upload->id));
}

static int folder_put(struct object_store *store, const char *key, struct bytes data)
{
    struct object_upload upload = {.key = key};
    int rc = folder_begin(store, &upload);
    if (rc == 0) {
        rc = folder_put_part(store, &upload, data);
        if (rc == 0)
            rc = folder_finish(store, &upload);
        if (rc < 0)
            folder_abandon(store, &upload);
    }
    buffer_free(&upload.id);
    return rc;
}

static int folder_get(struct object_store *store, const char *key, uint64_t offset, uint64_t len,
                      struct buffer *out)
{
    struct io_disk *disk = &folder_of(store)->disk;
    int file = open(path_of(store, key), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return errno == ENOTDIR ? ERR_NOT_FOUND : fail_with_errno(store);
    struct stat status;
    int rc = fstat(file, &status) < 0 ? fail_with_errno(store) : 0;
    if (rc == 0 && !S_ISREG(status.st_mode))
        rc = ERR_NOT_FOUND;
    if (rc == 0 && offset < (uint64_t)status.st_size) {
        size_t count = MIN(len, status.st_size - offset);
        rc = disk->read(disk, file, offset, buffer_extend(out, count), count);
    }
    close(file);
    return rc;
}

static int folder_remove(struct object_store *store, const char *key)
{
    struct io_disk *disk = &folder_of(store)->disk;
    if (unlink(path_of(store, key)) < 0)
        return errno == ENOTDIR || errno == EISDIR ? ERR_NOT_FOUND : fail_with_errno(store);
    char *parent = dirname(arena_string(&store->scratch, bytes_of_string(key)));
    int rc = disk->sync_folder(disk, path_of(store, parent));
    while (strcmp(parent, ".") != 0 && rmdir(path_of(store, parent)) == 0)
        parent = dirname(parent);
    return rc;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool is_folder(DIR *parent, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN && entry->d_type != DT_LNK)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(parent), entry->d_name, &status, 0) == 0 && S_ISDIR(status.st_mode);
}

/* Appends pointers to the keys in `folder` that the query may want. A folder's ends in a slash. */
static int read_folder(struct object_store *store, const struct object_query *query,
                       const char *folder, struct buffer *keys)
{
    DIR *directory = opendir(path_of(store, folder));
    if (directory == NULL)
        return errno == ENOENT || errno == ENOTDIR ? 0 : fail_with_errno(store);
    for (const struct dirent *entry; errno = 0, (entry = readdir(directory)) != NULL;) {
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..") ||
            !strcmp(entry->d_name, DRAFTS))
            continue;
        bool has_more = is_folder(directory, entry);
        const char *key =
            arena_printf(&store->scratch, "%s%s%s", folder, entry->d_name, has_more ? "/" : "");
        if (starts_with(key, query->prefix) &&
            (strcmp(key, query->after) > 0 || (has_more && starts_with(query->after, key))))
            buffer_append(keys, bytes_of(&key, sizeof key));
    }
    int rc = errno != 0 ? fail_with_errno(store) : 0;
    closedir(directory);
    return rc;
}

static int add_file(struct object_store *store, const struct object_query *query, const char *key,
                    struct object_page *out)
{
    struct stat status;
    if (stat(path_of(store, key), &status) < 0)
        return errno == ENOENT ? 0 : fail_with_errno(store);
    if (!S_ISREG(status.st_mode))
        return 0;
    out->more = out->count == query->limit;
    if (!out->more)
        out->entries[out->count++] = (struct object_entry){
            arena_string(query->arena, bytes_of_string(key)), (uint64_t)status.st_size};
    return 0;
}

static int walk(struct object_store *store, const struct object_query *query, const char *folder,
                struct object_page *out)
{
    struct buffer found = {0};
    int rc = read_folder(store, query, folder, &found);
    const char **keys = (const char **)(void *)found.data;
    size_t count = found.len / sizeof *keys;
    if (count > 0)
        qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count && rc == 0 && !out->more; i++)
        rc = (keys[i][strlen(keys[i]) - 1] == '/' ? walk : add_file)(store, query, keys[i], out);
    buffer_free(&found);
    return rc;
}

static int folder_list(struct object_store *store, const struct object_query *query,
                       struct object_page *out)
{
    const char *slash = strrchr(query->prefix, '/');
    struct bytes folder = bytes_of(query->prefix, slash ? slash + 1 - query->prefix : 0);
    return walk(store, query, arena_string(&store->scratch, folder), out);
}

static void folder_free(struct object_store *store)
{
    free(folder_of(store));
}

struct object_store *folder_store_new(const char *root)
{
    static const struct object_backend backend = {
        folder_put,      folder_get,    folder_remove,  folder_list, folder_begin,
        folder_put_part, folder_finish, folder_abandon, folder_free,
    };
    struct folder *folder = NEW(struct folder);
    folder->store.backend = &backend;
    folder->store.prefix = "";
    folder->disk = io_disk_posix();
    folder->root = arena_string(&folder->store.arena, bytes_of_string(root));
    return &folder->store;
}
