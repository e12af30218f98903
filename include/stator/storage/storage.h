/* stator-storage: holds partition replicas, and admits and serves item requests. */
#pragma once

#include "stator/io/daemon.h"

extern const struct daemon_type storage_daemon;
