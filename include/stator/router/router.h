/* stator-router: DynamoDB's HTTP API, in front of the storage nodes. It holds only caches. */
#pragma once

#include "stator/io/daemon.h"

extern const struct daemon_type router_daemon;
