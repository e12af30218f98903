#include "stator/base/memory.h"

#include <string.h>

#include "stator/base/invariant.h"

static void *allocated(void *memory)
{
    INVARIANT(memory != NULL);
    return memory;
}

void *memory_alloc(size_t size)
{
    return allocated(malloc(size ? size : 1));
}

void *memory_zalloc(size_t size)
{
    return allocated(calloc(1, size ? size : 1));
}

void *memory_realloc(void *block, size_t size)
{
    return allocated(realloc(block, size ? size : 1));
}

void *memory_copy(const void *data, size_t size)
{
    void *copy = memory_alloc(size);
    return size ? memcpy(copy, data, size) : copy;
}

char *memory_copy_string(const char *text)
{
    return memory_copy(text, strlen(text) + 1);
}
