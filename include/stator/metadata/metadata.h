/* stator-metadata: a replica of the catalog, and the routes and nodes in memory. */
#pragma once

#include "stator/io/daemon.h"

extern const struct daemon_type metadata_daemon;
