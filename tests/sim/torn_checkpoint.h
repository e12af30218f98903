#pragma once

#include "scenario.h"

/* A node dies between the slices of a checkpoint. With no word from its peers, it must come back
 * at the slot that the checkpoint was to hold, and with that slot's items. */
extern const struct named_scenario torn_checkpoint_scenarios[];
