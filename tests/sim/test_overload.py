"""Goodput and a quiet table's latency hold under overload, and would not with a part taken out."""

import pytest
from simulator import build_with_fault, check_fails, check_passes, scenario

# name: (scenario, file, sound code, faulty code)
FAULTS = {
    "a router serves in order of arrival": (
        "overloaded-router",
        "src/router/gate.c",
        "gate->turnstile, lane_key(gate, http)",
        "gate->turnstile, 1",
    ),
    "a storage node takes no turns": (
        "overloaded-storage",
        "src/storage/intake.c",
        "if (turnstile_is_open(lane))",
        "if (true)",
    ),
    "a long queue is served oldest first": (
        "overloaded-router",
        "src/router/gate.c",
        ".long_wait_ms = LONG_WAIT_MS",
        ".long_wait_ms = 0",
    ),
    "requests wait for ever": (
        "overloaded-router",
        "src/io/turnstile.c",
        "+ lane->turnstile->config.wait_ms_max;",
        "+ 60000;",
    ),
}


@pytest.mark.parametrize("name", ["overloaded-router", "overloaded-storage", "throttled-neighbour"])
def test_overload_is_borne(name):
    check_passes(scenario(name))


@pytest.mark.parametrize("name", FAULTS)
def test_a_missing_part_is_noticed(name, tmp_path):
    where, *fault = FAULTS[name]
    check_fails(build_with_fault(tmp_path, *fault), [scenario(where)], "overload:")
