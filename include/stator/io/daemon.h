/* A daemon as its process, or the simulator, sees it. */
#pragma once

#include "stator/base/settings.h"
#include "stator/io/io.h"

struct daemon_type {
    const char *name;
    const char *summary;
    enum settings_reader reader;
    /* On failure, logs what to change. `settings` outlives the daemon. */
    int (*start)(struct io *io, const struct settings *settings, void **out);
    /* Winds down, then calls io_exit. */
    void (*stop)(void *daemon);
    /* Frees everything at once, in any state. Work in flight gets no answer. */
    void (*free)(void *daemon);
};

/* The whole of a daemon's main: settings, --help, the loop, SIGTERM and SIGINT. */
int daemon_main(const struct daemon_type *type, int argc, char **argv);
