#pragma once

#include "inspector.h"

/* What is asked of replicas that are read at one slot. */
enum agreement {
    AGREEMENT_NONE, /* They are not read, so clients may be writing. */
    AGREEMENT_AT_ONCE,
    AGREEMENT_IN_TIME, /* One was tampered with, and the scrub has yet to find it. */
};

/* With no faults, the fleet must heal in time: every partition on three whole replicas in three
 * zones and on no others, and no split left over. */
void agreement_check(struct process *process, enum agreement agreement);
/* The same for one region of a world whose only lasting table is `table`. Returns the fleet that
 * passed, which lasts as long as the inspector. */
const Pb__FleetReply *agreement_check_region(struct inspector *inspector, size_t region,
                                             const char *table, enum agreement agreement);
