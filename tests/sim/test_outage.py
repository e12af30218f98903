"""The outage of September 2015 does not happen, and would if the defences were taken out."""

import re

import pytest
from simulator import build_with_fault, check_fails, check_passes, outage

# The seed picks the kind of outage. In the first, every storage node is cut off and metadata is at
# its slowest. In the second a third are, and metadata is just fast enough for healing to start.
ALL_CUT, SOME_CUT = 1, 10

# name: (the complaint, file, sound code, faulty code)
FAULTS = {
    "report every replica at once": (
        "a report was larger than a page",
        "src/storage/reports.c",
        "#define REPORTED_PER_PAGE_MAX 256",
        "#define REPORTED_PER_PAGE_MAX 4096",
    ),
    "repeat no lookups": (
        "restarting the routers changed the rate of lookups",
        "src/router/repeats.c",
        "if (looked_up ||",
        "if (true ||",
    ),
}


@pytest.mark.timeout(600)
@pytest.mark.parametrize(("seed", "nodes"), [(ALL_CUT, 60), (SOME_CUT, 12)])
def test_the_fleet_outlives_a_blip_and_slow_metadata(seed, nodes):
    output = check_passes(outage(seed, nodes))
    partitions = int(re.search(r"(\d+) partitions", output)[1])
    assert int(re.search(r"(\d+) requests, 0 failed", output)[1]) > 3 * partitions


@pytest.mark.parametrize("name", FAULTS)
def test_a_missing_defence_is_noticed(name, tmp_path):
    complaint, *fault = FAULTS[name]
    check_fails(build_with_fault(tmp_path, *fault), [outage(ALL_CUT, 6)], complaint)
