"""Goodput and a quiet table's latency hold under overload, and would not with a part taken out."""

import pytest
from test_rates import play
from test_simulator import BUILD, build_with_fault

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


@pytest.mark.parametrize(
    "scenario", ["overloaded-router", "overloaded-storage", "throttled-neighbour"]
)
def test_overload_is_borne(scenario):
    assert play(BUILD / "bin/stator-sim", scenario).returncode == 0


@pytest.mark.parametrize("name", FAULTS)
def test_a_missing_part_is_noticed(name, tmp_path):
    scenario, *fault = FAULTS[name]
    assert "overload:" in play(build_with_fault(tmp_path, *fault), scenario).stderr
