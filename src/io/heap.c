#include "heap.h"

#include <malloc.h>

#define LOOK_EVERY_S 10
#define BUSY_PERCENT 10

/* The allocator would hold on to the peak of every burst. A busy daemon is left alone, since it
 * would stall only to fault the same pages in again. */
static void trim_if_calm(void *context)
{
    struct heap_keeper *keeper = context;
    if (clock() - keeper->cpu_time < LOOK_EVERY_S * CLOCKS_PER_SEC * BUSY_PERCENT / 100)
        malloc_trim(0);
    keeper->cpu_time = clock();
    io_timer_start(&keeper->timer, (uint64_t)LOOK_EVERY_S * 1000);
}

void heap_keeper_start(struct heap_keeper *keeper, struct io *io)
{
    /* Otherwise the megabyte buffers of each page go back to the kernel and are faulted in anew. */
    mallopt(M_MMAP_THRESHOLD, (int)(4 * MIB));
    mallopt(M_TRIM_THRESHOLD, (int)(16 * MIB));
    *keeper = (struct heap_keeper){.cpu_time = clock()};
    io_timer_init(&keeper->timer, io, trim_if_calm, keeper);
    io_timer_start(&keeper->timer, (uint64_t)LOOK_EVERY_S * 1000);
}
