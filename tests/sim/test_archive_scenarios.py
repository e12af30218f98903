"""The archive keeps its window, and its checker can fail."""

import pytest
from test_simulator import BUILD, build_with_fault, check_that_damage_strikes, run_scenario

# name: (file, sound code, faulty code)
FAULTS = {
    "seal past a prepared transaction": (
        "src/storage/journal/seal.c",
        "!intent->writes ||",
        "true ||",
    ),
    "trim what no manifest lists": (
        "src/autoadmin/archiver/sources.c",
        "request.slot = source->published.slot;",
        "request.slot = source->gathered.slot;",
    ),
    "take a snapshot for one moment": (
        "src/archive/reader.c",
        "else if (entry->first_slot != 0)",
        "else if (false)",
    ),
}


def test_the_window_is_35_days_and_all_else_is_pruned():
    result = run_scenario(BUILD / "bin/stator-sim", "archive-window", 1)
    assert result.returncode == 0, result.stderr


@pytest.mark.timeout(600)
def test_restores_are_checked_after_lost_disks_and_damage():
    check_that_damage_strikes("archive")


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", FAULTS)
def test_planted_fault_is_caught(name, tmp_path):
    program = build_with_fault(tmp_path, *FAULTS[name])
    failing = (
        s for s in range(1, 301) if "archive: " in run_scenario(program, "archive", s).stderr
    )
    seed = next(failing, None)
    assert seed, "no seed noticed the fault"
    print(f"{name}: seed {seed}")
    assert run_scenario(BUILD / "bin/stator-sim", "archive", seed).returncode == 0
