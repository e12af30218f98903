/* Runs daemons as child processes, and restarts those that die. */
#pragma once

#include "stator/base/arena.h"
#include "stator/io/loop.h"

struct supervisor {
    struct io *io;
    bool restart;
    bool started; /* Until the owner sets this, any daemon's death ends the run. */
    bool stopping;
    int exit_code;
    size_t count;
    struct supervised *daemons;
    struct io_timer kill_timer;
};

/* The arguments must outlive the supervisor. */
void supervisor_add(struct supervisor *supervisor, struct arena *arena, const char *name,
                    char **argv, const char *log_path);
/* Stops every daemon, then exits with `code`. */
void supervisor_stop(struct supervisor *supervisor, int code);
