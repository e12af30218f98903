"""The simulator can fail: each fault below is planted in a copy of one source file, and must be
caught by a checker or an invariant."""

import re

import pytest
from simulator import build_with_fault, check_fails, check_passes, run, scenario, seeds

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
    "return the new item from a statement that wants the old": (
        "src/router/statements/action.c",
        "statement->returned;",
        "message->update ? PB__RETURNED__RETURNED_ALL_NEW : statement->returned;",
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
    "copy the outcomes of entries that are applied anyway": (
        "busy-copy",
        "src/replica/copy.c",
        "skip_own_outcomes(replica);",
        "",
    ),
    "leave out outcomes from before a copy": (
        "busy-copy",
        "src/replica/copy.c",
        "copy->began_slot = replica->applied;",
        "",
    ),
    "leave out outcomes once a copy is resumed": (
        "busy-copy",
        "src/replica/recovery.c",
        "replica->copy.began_slot = replica->applied;",
        "",
    ),
    "end a chunk where it began": (
        "scrub-agreement",
        "src/replica/copy_source.c",
        "chunk.end_key = pb_of(writer.end);",
        "chunk.end_key = request->from_key;",
    ),
    "take a batch that leaves a gap": (
        "feed",
        "src/storage/feed/receiver.c",
        "mark < batch->after",
        "false",
    ),
    "add rounds behind a refused one": (
        "feed-recovery",
        "src/storage/feed/reader.c",
        "round_at(reader, i)->courier.refused",
        "false",
    ),
    "ignore the receiver's mark": (
        "late-batches",
        "src/storage/feed/receiver.c",
        "batch->writes[i]->slot > mark",
        "true",
    ),
}


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", FAULTS)
def test_planted_fault_is_caught(name, tmp_path):
    result = run(seeds(SEEDS), build_with_fault(tmp_path, *FAULTS[name]))
    print(f"{name}: {result.stderr}")
    failed = re.search(r"FAILED; replay with: stator-sim --seeds (\d+)", result.stderr)
    assert failed, "no seed noticed the fault"
    check_passes(seeds(failed[1]))


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", SCENARIO_FAULTS)
def test_planted_fault_is_caught_in_a_scenario(name, tmp_path):
    where, *fault = SCENARIO_FAULTS[name]
    program = build_with_fault(tmp_path, *fault)
    check_fails(program, (scenario(where, seed) for seed in range(1, 101)))


@pytest.mark.parametrize("name", ["feed", "late-batches", "lagging-indexes", "feed-recovery"])
@pytest.mark.parametrize("seed", [1, 2])
def test_feed_scenario(name, seed):
    check_passes(scenario(name, seed))


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_node_recovers_alone_from_a_crash_between_slices(seed):
    check_passes(scenario("torn-checkpoint", seed))


@pytest.mark.parametrize("seed", [1, 2])
def test_the_copy_of_a_busy_partition_ends(seed):
    check_passes(scenario("busy-copy", seed))


def test_a_seed_repeats_exactly():
    # Not by check_passes, which would compare one run with itself.
    first, again, other = (run(seeds(seed)) for seed in (7, 7, 8))
    assert first.returncode == 0
    assert first.stdout == again.stdout
    assert first.stdout.split("trace")[1] != other.stdout.split("trace")[1]


def test_clients_get_work_done_under_faults():
    output = check_passes(seeds("1-20"))
    # The audits alone account for under 400 operations a seed.
    assert int(re.search(r"(\d+) operations checked", output)[1]) > 20_000
    # A feed that nothing happened to would pass every check.
    coverage = re.search(r"feeds checked through (.*)", output)[1].split(", ")
    assert [count for count in coverage if count.startswith("0 ")] == []
