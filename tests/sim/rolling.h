#pragma once

#include "scenario.h"

/* Every daemon is stopped and started in turn under load, and no client may notice:
 *   restart-daemons  one at a time
 *   restart-zones    a zone at a time
 *   restart-again    each storage node twice, the second time as it is given partitions to lead
 *   upgrade          into a release with a newer format */
extern const struct named_scenario rolling_scenarios[];
