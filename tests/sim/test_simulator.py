"""The simulator can fail: each fault below is planted in a copy of one source file, and must be
caught by a checker or an invariant."""

import json
import os
import re
import shlex
import subprocess
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("STATOR_BUILD_DIR", ROOT / "build")).resolve()
SEEDS = "1-400"

# name: (file, sound code, faulty code)
FAULTS = {
    "acknowledge before the sync": (
        "src/replica/host.c",
        "syncs[done].position <= wal_durable(host->wal)",
        "true",
    ),
    "never sync the WAL": (
        "src/wal/wal.c",
        "io_disk(wal->io)->sync(io_disk(wal->io), wal->file)",
        "0",
    ),
    "skip the lease wait": (
        "src/paxos/acceptor.c",
        "paxos->grant.until_ms = step->now_ms + paxos->lease_ms;",
        "paxos->grant.until_ms = step->now_ms + paxos->lease_ms / 4;",
    ),
    "read without a lease": (
        "src/paxos/leader.c",
        "now_ms < lease_until_ms(paxos)",
        "true",
    ),
    "forget a promise": (
        "src/replica/recovery.c",
        "MAX(replica->paxos.promised, record->promised)",
        "0",
    ),
    "commit without a majority": (
        "src/paxos/leader.c",
        "paxos_majority_value(paxos, matched)",
        "UINT64_MAX",
    ),
    "lead without adopting the best log": (
        "src/paxos/candidate.c",
        "message->slot > paxos->campaign.best_slot",
        "false",
    ),
    "run a repeated write again": (
        "src/replica/outcomes.c",
        "if (found == NULL)",
        "if (true)",
    ),
    "keep old keys through a copy": (
        "src/replica/copy.c",
        "erasure_erase_some(host, range, &budget, cursor)",
        "0",
    ),
    "evaluate against committed state": (
        "src/storage/change.c",
        "version_load(request, replica_get_latest,",
        "version_load(request, request->message->update ? replica_get : replica_get_latest,",
    ),
    "leave a failed condition out of the log": (
        "src/storage/writes.c",
        "entry.request_id = request->message->request_id;",
        "if (!request->reply.refusal) entry.request_id = request->message->request_id;",
    ),
    "keep a moved index entry": (
        "src/storage/change.c",
        "if (entries.erases) put_or_erase",
        "if (entries.erases && !entries.puts) put_or_erase",
    ),
    "count from committed usage": (
        "src/storage/change.c",
        "replica_latest_summary(partition->replica)",
        "replica_summary(partition->replica)",
    ),
    "call a write in doubt unprocessed": (
        "src/router/items/batch.c",
        "!passing || part->in_doubt",
        "false",
    ),
    "read pages from any replica": (
        "src/router/items/pages.c",
        'json_is_true(request->input, "ConsistentRead")',
        "false",
    ),
    "split without draining the feed": (
        "src/storage/splitter.c",
        "feed_drain(partition)",
        "0",
    ),
    "trim the feed past its slowest reader": (
        "src/storage/feed/feed.c",
        "through = delivered_to_all(feed)",
        "through = feed->head",
    ),
    "record a write that changes nothing": (
        "src/storage/feed/translate.c",
        "bytes_equal(old_item, new_item)",
        "false",
    ),
    "add an index without a backfill": (
        "src/storage/feed/backfill.c",
        "if (reader_cares(",
        "if (slice->reader->kind != READER_INDEX && reader_cares(",
    ),
    "enable expiry without a backfill": (
        "src/storage/feed/reader.c",
        "table->expiry->backfilling",
        "false",
    ),
    "expire unconditionally": (
        "src/storage/feed/expiry.c",
        "time_s == 0 || time_s >= now_s || time_s + EXPIRY_AGE_S_MAX < now_s",
        "change->old.len == 0",
    ),
    "pass an expiry off as a client's delete": (
        "src/storage/feed/translate.c",
        "record.expired = change->expired;",
        "",
    ),
}

# name: (scenario, file, sound code, faulty code)
SCENARIO_FAULTS = {
    "replay less than a torn checkpoint holds": (
        "torn-checkpoint",
        "src/replica/checkpoint.c",
        "record_applied(host);",
        "",
    ),
    "ignore the receiver's mark": (
        "late-batches",
        "src/storage/feed/receiver.c",
        "batch->writes[i]->slot > mark",
        "true",
    ),
}


def run_scenario(program, scenario, seed):
    command = [program, "--scenario", scenario, str(seed)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def check_that_damage_strikes(scenario):
    """Most seeds lose a disk and rot something, and the rarer things are not long in coming.

    Returns what the seeds printed."""
    seeds_with, output = Counter(), ""
    for seed in range(1, 81):
        result = run_scenario(BUILD / "bin/stator-sim", scenario, seed)
        assert result.returncode == 0, result.stderr
        output += result.stdout
        counts = re.search(r"checked through (.*)", result.stdout)[1].split(", ")
        for number, name in (count.split(" ", 1) for count in counts):
            seeds_with[name] += number != "0"
        if seed >= 16 and all(seeds_with.values()):
            break
    assert all(seeds_with.values()), seeds_with
    assert seeds_with["lost disks"] > seed / 2
    assert seeds_with["rotten WALs"] + seeds_with["rotten items"] == seed
    return output


def simulate(program, seeds):
    return subprocess.run([program, "--seeds", seeds], capture_output=True, text=True, check=False)


def build_with_fault(folder, path, sound, faulty):
    pattern = r"\s+".join(map(re.escape, sound.split()))
    text, count = re.subn(pattern, faulty, (ROOT / path).read_text())
    assert count == 1, f"{path} no longer has the code that this fault replaces"
    source, faulty_object, program = (str(folder / name) for name in ("a.c", "a.o", "sim"))
    Path(source).write_text(text)

    commands = json.loads((BUILD / "compile_commands.json").read_text())
    command = shlex.split(next(c["command"] for c in commands if c["file"] == str(ROOT / path)))
    compiler = command[: command.index("-o")]
    options = ["-w", "-iquote", (ROOT / path).parent, "-c", source, "-o", faulty_object]
    subprocess.run([*compiler, *options], cwd=BUILD, check=True)

    # An object that comes first on the link line keeps its namesake in the libraries out.
    steps = subprocess.check_output(["ninja", "-t", "commands", "stator-sim"], cwd=BUILD, text=True)
    link = shlex.split(steps.splitlines()[-1].split("&&")[1])
    link[link.index("-o") + 1] = program
    subprocess.run([link[0], faulty_object, *link[1:]], cwd=BUILD, check=True)
    return program


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", FAULTS)
def test_planted_fault_is_caught(name, tmp_path):
    result = simulate(build_with_fault(tmp_path, *FAULTS[name]), SEEDS)
    print(f"{name}: {result.stderr}")
    failed = re.search(r"FAILED; replay with: stator-sim --seeds (\d+)", result.stderr)
    assert failed, "no seed noticed the fault"
    assert simulate(BUILD / "bin/stator-sim", failed[1]).returncode == 0, "it fails without it too"


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", SCENARIO_FAULTS)
def test_planted_fault_is_caught_in_a_scenario(name, tmp_path):
    scenario, *fault = SCENARIO_FAULTS[name]
    program = build_with_fault(tmp_path, *fault)
    failing = (s for s in range(1, 101) if run_scenario(program, scenario, s).returncode != 0)
    seed = next(failing, None)
    assert seed, "no seed noticed the fault"
    sound = run_scenario(BUILD / "bin/stator-sim", scenario, seed)
    assert sound.returncode == 0, f"it fails without it too: {sound.stderr}"


@pytest.mark.parametrize("scenario", ["feed", "late-batches", "lagging-indexes"])
@pytest.mark.parametrize("seed", [1, 2])
def test_feed_scenario(scenario, seed):
    result = run_scenario(BUILD / "bin/stator-sim", scenario, seed)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_node_recovers_alone_from_a_crash_between_slices(seed):
    result = run_scenario(BUILD / "bin/stator-sim", "torn-checkpoint", seed)
    assert result.returncode == 0, result.stderr


def test_a_seed_repeats_exactly():
    first, again, other = (simulate(BUILD / "bin/stator-sim", seed) for seed in ("7", "7", "8"))
    assert first.returncode == 0
    assert first.stdout == again.stdout
    assert first.stdout.split("trace")[1] != other.stdout.split("trace")[1]


def test_clients_get_work_done_under_faults():
    result = simulate(BUILD / "bin/stator-sim", "1-20")
    # The audits alone account for under 400 operations a seed.
    assert int(re.search(r"(\d+) operations checked", result.stdout)[1]) > 20_000
    # A feed that nothing happened to would pass every check.
    coverage = re.search(r"feeds checked through (.*)", result.stdout)[1].split(", ")
    assert [count for count in coverage if count.startswith("0 ")] == []
