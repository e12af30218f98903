/* Memory that is given out piece by piece and freed at once. A zeroed arena is ready. */
#pragma once

#include "stator/base/bytes.h"
#include "stator/base/macros.h"

struct arena {
    struct arena_block *blocks;
    size_t allocated; /* Bytes given out since the last reset. */
};

__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t size);
__attribute__((returns_nonnull)) void *arena_zalloc(struct arena *arena, size_t size);
/* The copy is followed by a NUL, which its length does not count. */
struct bytes arena_copy(struct arena *arena, struct bytes bytes);
char *arena_string(struct arena *arena, struct bytes bytes);
PRINTF_LIKE(2) char *arena_printf(struct arena *arena, const char *format, ...);
/* Frees everything given out, and keeps one small block for the next use. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);

#define ARENA_NEW(arena, type) ((type *)arena_zalloc(arena, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_zalloc(arena, sizeof(type) * (count)))
