/* Scenarios in which a table asks for three times what it can get, beside a quiet one. */
#pragma once

#include "scenario.h"

extern const struct named_scenario overload_scenarios[];
