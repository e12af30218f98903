/* stator-autoadmin: creates and deletes tables, and keeps the fleet as the catalog says. */
#pragma once

#include "stator/io/daemon.h"

extern const struct daemon_type autoadmin_daemon;
