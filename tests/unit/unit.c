#include "unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "stator/io/disk.h"

struct path temp_folder_new(void)
{
    const char *parent = getenv("TMPDIR");
    struct path folder;
    snprintf(folder.text, sizeof folder.text, "%s/stator-unit-XXXXXX", parent ? parent : "/tmp");
    assert_non_null(mkdtemp(folder.text));
    return folder;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    return remove(path);
}

void temp_folder_remove(const struct path *folder)
{
    assert_int_equal(nftw(folder->text, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
}

struct path path_in(const struct path *folder, const char *name)
{
    struct path path;
    int len = snprintf(path.text, sizeof path.text, "%s/%s", folder->text, name);
    assert_in_range(len, 1, sizeof path.text - 1);
    return path;
}

struct buffer file_read(const char *path)
{
    struct io_disk disk = io_disk_posix();
    struct buffer contents = {0};
    assert_int_equal(io_disk_read_file(&disk, path, &contents), 0);
    return contents;
}

void file_flip_bit(const char *path, uint64_t offset)
{
    int file = open(path, O_RDWR | O_CLOEXEC);
    uint8_t byte = 0;
    assert_int_equal(pread(file, &byte, 1, (off_t)offset), 1);
    byte ^= 1;
    assert_int_equal(pwrite(file, &byte, 1, (off_t)offset), 1);
    close(file);
}

const char *requote(struct arena *arena, const char *text)
{
    char *json = arena_string(arena, bytes_of_string(text));
    for (char *quote = json; (quote = strchr(quote, '\'')) != NULL;)
        *quote = '"';
    return json;
}
