"""Imports and exports under every fault, and faults planted to show that the checks can fail."""

import pytest
from simulator import build_with_fault, check_fails, check_passes, scenario

FAULTS = {
    "take a late batch": ("src/storage/load.c", "write->slot <= mark", "false"),
    "number a new run's writes from the start": (
        "src/autoadmin/jobs/runner.c",
        "job->run << WRITE_NUMBER_BITS",
        "0",
    ),
}


@pytest.mark.parametrize("name", ["import", "late-loads"])
@pytest.mark.parametrize("seed", range(1, 6))
def test_an_imported_table_is_whole_or_absent(name, seed):
    check_passes(scenario(name, seed))


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", FAULTS)
def test_planted_fault_is_caught(name, tmp_path):
    program = build_with_fault(tmp_path, *FAULTS[name])
    check_fails(program, (scenario("late-loads", seed) for seed in range(1, 41)), "has row")
