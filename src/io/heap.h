/* When a real daemon keeps the memory that it has freed, and when it gives it back. */
#pragma once

#include <time.h>

#include "stator/io/io.h"

struct heap_keeper {
    struct io_timer timer;
    clock_t cpu_time; /* At the last look. */
};

/* Not before LMDB is open, or its 2 MB list of dirty pages comes from the heap, zeroed and
 * resident. To stop, cancel the timer. */
void heap_keeper_start(struct heap_keeper *keeper, struct io *io);
