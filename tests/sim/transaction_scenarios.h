#pragma once

#include "scenario.h"

extern const struct named_scenario transaction_scenarios[];
