"""Revocation and isolation under faults, and faults planted in them that the checker must catch."""

import re

import pytest
from simulator import build_with_fault, check_fails, check_passes, scenario

SEEDS = range(1, 9)

# name: (the complaint, file, sound code, faulty code)
FAULTS = {
    "cache tables by name alone": (
        "isolation:",
        "src/catalog/routes.c",
        "store_be64(out, account);",
        "store_be64(out, 0);",
    ),
    "serve a table before its policy has come": (
        "isolation:",
        "src/router/access/item_access.c",
        "if (table->created_with_policy &&",
        "if (false &&",
    ),
    "skip what the journal has lost": (
        "revocation:|keys:",
        "src/router/access/directory.c",
        "catalog_key_id(key) == directory->read_through + 1",
        "(directory->read_through = catalog_key_id(key) - 1, true)",
    ),
    "answer before the own copy has changed": (
        "revocation:|keys:|UnrecognizedClient",
        "src/router/access/amendment.c",
        "directory_refresh(request, answer);",
        "answer(request);",
    ),
}


@pytest.mark.parametrize("seed", SEEDS)
def test_tenants_under_faults(seed):
    output = check_passes(scenario("tenants", seed))
    served, refused = re.search(r"(\d+) requests served, (\d+) refused", output).groups()
    assert min(int(served), int(refused)) > 100


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", FAULTS)
def test_planted_fault_is_caught(name, tmp_path):
    complaint, *fault = FAULTS[name]
    program = build_with_fault(tmp_path, *fault)
    check_fails(program, (scenario("tenants", seed) for seed in SEEDS), complaint)
