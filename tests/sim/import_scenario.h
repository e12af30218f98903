#pragma once

#include "scenario.h"

extern const struct named_scenario import_scenarios[];
