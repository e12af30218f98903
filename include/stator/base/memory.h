/* Allocation that never returns NULL: running out of memory stops the process. Release with free.
 */
#pragma once

#include <stddef.h>
#include <stdlib.h>

__attribute__((returns_nonnull)) void *memory_alloc(size_t size);
__attribute__((returns_nonnull)) void *memory_zalloc(size_t size);
__attribute__((returns_nonnull)) void *memory_realloc(void *block, size_t size);
__attribute__((returns_nonnull)) void *memory_copy(const void *data, size_t size);
__attribute__((returns_nonnull)) char *memory_copy_string(const char *text);

#define NEW(type) ((type *)memory_zalloc(sizeof(type)))
