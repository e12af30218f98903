"""Faults planted in global tables, which the scenario with several regions must catch."""

import re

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
    "let whatever arrives last win": (
        "src/storage/regions/arrivals.c",
        "if (!is_later(write, &stored))",
        "if ((write->backfill || write->time_ms == 0) && !is_later(write, &stored))",
    ),
    "leave no tombstone": (
        "src/storage/change.c",
        "is_global(request) && key_kind(key) == KEY_KIND_ITEM",
        "false",
    ),
    "stamp by the clock alone": (
        "src/storage/change.c",
        "? change->old_time_ms : change->noted_ms;",
        "? change->old_time_ms : now_ms;",
    ),
    "erase an entry that has been overwritten": (
        "src/storage/regions/shipper.c",
        "stored.slot != round[i].slot",
        "false",
    ),
    "call a replica whole before its outbox is delivered": (
        "src/autoadmin/federation.c",
        "else if (view_is_backfilled(",
        "else if (true || view_is_backfilled(",
    ),
    "send nothing again when a region leaves": (
        "src/catalog/global_table.c",
        "afresh ? NULL : link_to(table, replica->table)",
        "link_to(table, replica->table)",
    ),
    "purge tombstones while a region is cut off": (
        "src/storage/regions/tombstones.c",
        "purge->knocks < table->n_links",
        "false",
    ),
    "keep other regions' writes out of the stream": (
        "src/storage/feed/translate.c",
        "change->time_ms != 0 &&",
        "change->time_ms == 0 ||",
    ),
    "overwrite a prepared item": (
        "src/storage/regions/arrivals.c",
        "intent ? PB__STATUS__STATUS_CONFLICT : admit(request, write)",
        "admit(request, write)",
    ),
}


@pytest.mark.timeout(600)
def test_regions_and_their_streams_are_checked_after_lost_disks_and_damage():
    output = check_that_damage_strikes("regions")
    assert sum(map(int, re.findall(r"(\d+) stream records", output))) > 1000


def test_a_node_that_lost_its_disk_is_not_drained_in_favour_of_its_former_self():
    check_passes(scenario("regions", 1660))


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", FAULTS)
def test_planted_fault_is_caught(name, tmp_path):
    program = build_with_fault(tmp_path, *FAULTS[name])
    runs = (scenario("regions", seed) for seed in range(1, 101))
    assert "regions:" in check_fails(program, runs)
