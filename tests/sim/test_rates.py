"""Admission control holds its rates on the virtual clock, and would not with a part taken out."""

import pytest
from simulator import build_with_fault, check_fails, check_passes, scenario

SCENARIOS = [
    "provision",
    "split",
    "hot-item",
    "burst",
    "skew",
    "gac-loss",
    "gac-failover",
    "on-demand",
    "index",
    "full-nodes",
    "history",
]

# name: (scenario, file, sound code, faulty code)
FAULTS = {
    "a new GAC starts with a full bank": (
        "gac-failover",
        "src/admission/pool.c",
        "bank->tokens = MIN(bank->tokens, MAX(claim.bank, 0));",
        ";",
    ),
    "a router keeps a small share for good": (
        "gac-loss",
        "src/admission/allowance.c",
        "allowance->own.rate = allowance->bank.rate;",
        "",
    ),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_rates_hold(name):
    check_passes(scenario(name))


@pytest.mark.parametrize("name", FAULTS)
def test_a_missing_part_is_noticed(name, tmp_path):
    where, *fault = FAULTS[name]
    check_fails(build_with_fault(tmp_path, *fault), [scenario(where)], "capacity:")
