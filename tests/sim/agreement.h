#pragma once

#include "world.h"

/* In a quiet cluster, every partition's replicas must come to hold the same bytes, in time.
 * They are read as a copy would read them. */
void agreement_check(struct process *process);
