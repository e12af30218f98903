"""The archive keeps its window, and its checker can fail."""

import pytest
from simulator import (
    build_with_fault,
    check_fails,
    check_passes,
    check_that_damage_strikes,
    scenario,
)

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


@pytest.mark.parametrize("seed", [273, 473, 857])
def test_a_table_with_an_index_and_a_stream_verifies_and_settles(seed):
    check_passes(scenario("archive", seed))


def test_the_window_is_35_days_and_all_else_is_pruned():
    check_passes(scenario("archive-window"))


@pytest.mark.timeout(600)
def test_restores_are_checked_after_lost_disks_and_damage():
    check_that_damage_strikes("archive")


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", FAULTS)
def test_planted_fault_is_caught(name, tmp_path):
    program = build_with_fault(tmp_path, *FAULTS[name])
    check_fails(program, (scenario("archive", seed) for seed in range(1, 301)), "archive: ")
