"""Transactions under faults, and faults planted in them that the checkers must catch."""

import re

import pytest
from simulator import build_with_fault, check_fails, check_passes, scenario

SEEDS = range(1, 41)
ROUTER = "src/router/transactions/"
STORAGE = "src/storage/transactions/"

# name: (scenario, file, sound code, faulty code)
FAULTS = {
    "let single writes ignore intents": (
        "transactions",
        "src/storage/evaluation.c",
        "bool is_taken = intent != NULL",
        "bool is_taken = request->message->transaction != NULL && intent != NULL",
    ),
    "prepare no condition check": (
        "transactions",
        STORAGE + "participant.c",
        "intent_propose(request, intent_put(request, &intent));",
        "if (intent.writes) intent_propose(request, intent_put(request, &intent));",
    ),
    "read in one round": (
        "transactions",
        ROUTER + "read.c",
        "transaction->count == 1",
        "true",
    ),
    "read past intents": (
        "transactions",
        STORAGE + "participant.c",
        "intent != NULL && intent->writes",
        "false",
    ),
    "answer before the items are written": (
        "transactions",
        ROUTER + "write.c",
        "round_for_all(request, PB__STEP__STEP_COMMIT, on_committed); } else if",
        "answer(request); } else if",
    ),
    "ignore receipts": (
        "transactions",
        STORAGE + "direct.c",
        "if (digest.len == 0)",
        "if (true)",
    ),
    "forget a token once it is finished": (
        "transactions",
        STORAGE + "ledger.c",
        "row->digest.len > 0 ? row : NULL",
        "NULL",
    ),
    "cancel every stalled intent": (
        "transactions",
        STORAGE + "stalled.c",
        "committed ? PB__STEP__STEP_COMMIT : PB__STEP__STEP_CANCEL",
        "PB__STEP__STEP_CANCEL",
    ),
    "keep the rows of a dead coordinator": (
        "coordinator",
        STORAGE + "trimmer.c",
        "finish_row(storage, key, row);",
        "",
    ),
}


def test_a_dead_coordinator_is_outlived_in_every_phase():
    phases = check_passes(scenario("coordinator")).split(";")[0].split(", ")
    assert len(phases) == 4
    assert [count for count in phases if count.startswith("0 ")] == []


def test_the_ledger_splits_and_empties():
    partitions = []
    for seed in range(1, 6):
        output = check_passes(scenario("transactions", seed))
        ledger = re.search(r"from (\d+) rows to none, in (\d+) partitions", output)
        assert int(ledger[1]) > 0
        partitions.append(int(ledger[2]))
    assert max(partitions) > 1


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", FAULTS)
def test_planted_fault_is_caught(name, tmp_path):
    where, *fault = FAULTS[name]
    program = build_with_fault(tmp_path, *fault)
    assert "transactions: " in check_fails(program, (scenario(where, seed) for seed in SEEDS))
