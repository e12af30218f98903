/* cmocka, and what several tests share. */
#pragma once

/* cmocka.h includes none of what it needs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <limits.h>

#include "stator/base/arena.h"
#include "stator/base/buffer.h"
#include "stator/base/error.h"

#define assert_bytes_equal(actual, expected)                            \
    do {                                                                \
        struct bytes actual_ = (actual);                                \
        struct bytes expected_ = (expected);                            \
        assert_int_equal(actual_.len, expected_.len);                   \
        assert_memory_equal(actual_.data, expected_.data, actual_.len); \
    } while (0)

struct path {
    char text[PATH_MAX];
};

/* A new, empty folder under TMPDIR. */
struct path temp_folder_new(void);
void temp_folder_remove(const struct path *folder);
struct path path_in(const struct path *folder, const char *name);

/* The caller frees the result. */
struct buffer file_read(const char *path);
void file_flip_bit(const char *path, uint64_t offset);

/* A copy with " for each ', so that a test's JSON needs no backslashes. */
const char *requote(struct arena *arena, const char *text);
