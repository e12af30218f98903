"""One cluster under every workload and random faults, checked after each round of them."""

import os
import random
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest
from faults import Faults
from harness.bank import Bank
from harness.client import create_table, reconnecting
from harness.cluster import wait_for
from harness.load import Load
from harness.metrics import total
from usage import MB, Usage, allocated_mb
from workloads import Bulk, Feed

SECONDS = int(os.environ.get("STATOR_SOAK_SECONDS", 15))
SEED = int(os.environ.get("STATOR_SOAK_SEED", 1))
ROUND_S = min(SECONDS / 4, 40)
# Between a client's steps, so that Python leaves the daemons some of a small machine.
THINK_S = 0.02
# All that is kept for a time is kept for this long, which the first third of a run must outlast.
KEPT_S = 60
JUDGED_FROM_S = 4 * KEPT_S
KEY = "soak", "a-secret-for-the-soak"
METRICS_TOKEN = "a-token-for-the-soak"
# A replica that went wrong would otherwise be mended, and no client would be any the wiser.
REPAIR = re.compile(r".*(?:will be repaired|is damaged).*")
SETTINGS = {
    "request_window_s": KEPT_S,
    "token_window_s": KEPT_S,
    "stream_retention_s": KEPT_S,
    "console_history_s": KEPT_S,
    "checkpoint_kb": 1024,
    "wal_segment_kb": 256,
    "wal_keep_kb": 2048,
    # Splits the bulk table as it fills, but not the stream, which would leave empty partitions.
    "split_size_kb": 1536,
    "ttl_scan_s": 1,
    "scrub_every_s": 30,
    "archive_every_ms": 500,
    "snapshot_after_kb": 1024,
    "snapshot_gap_s": 0,
}
# The catalog changes so little that, with the sizes above, its WAL would fill for most of a run.
METADATA_FLAGS = ["--checkpoint_kb=16", "--wal_segment_kb=16", "--wal_keep_kb=64"]


def start(start_cluster, config):
    config.write_text(f"metrics_token = {METRICS_TOKEN}\n")
    options = "--limits=hardware", "--storage-per-az=2", "--routers=3"
    cluster = start_cluster(*options, key=KEY, config=config, **SETTINGS)
    metadata = cluster.names("metadata")
    cluster.kill(*metadata)
    for name in metadata:
        cluster.commands[name] += METADATA_FLAGS
    cluster.revive(*metadata)
    return cluster


class Soak:
    def __init__(self, cluster):
        self.cluster = cluster
        db = reconnecting(cluster.db)
        # The history shares its table with the bulk, and so goes through its splits and copies.
        table = create_table(db)
        load, bank, feed, bulk = Load(db, table), Bank(db), Feed(cluster), Bulk(cluster, table)
        self.workloads = [load, bank, feed, bulk]
        steps = [*[load.step] * 4, *[bank.step] * 2, feed.step, feed.follow, bulk.step]
        self.clients = [(step, random.Random(f"{SEED}/{i}")) for i, step in enumerate(steps)]
        self.faults = Faults(cluster, SEED)
        self.usage = Usage(cluster, self.faults.spared)
        self.checked, self.work = Counter(), {}

    @contextmanager
    def round(self):
        """Runs the clients for the length of a `with` block, whose end checks what they did."""
        stopping = threading.Event()

        def run(step, rng):
            step(rng)
            while not stopping.wait(THINK_S):
                step(rng)

        # Or every connection would in time be to the router that is never killed.
        self.cluster.db.close()
        with ThreadPoolExecutor(len(self.clients)) as pool:
            running = [pool.submit(run, *client) for client in self.clients]
            try:
                yield
            finally:
                stopping.set()
        for client in running:
            client.result()
        wait_for(self.cluster.is_safe, "the cluster to heal")
        for workload in self.workloads:
            self.checked.update(workload.check())

    def run(self):
        started = time.monotonic()
        while time.monotonic() < started + SECONDS:
            ends = min(time.monotonic() + ROUND_S, started + SECONDS)
            with self.round():
                while time.monotonic() < ends:
                    for _ in self.faults.one_of_each():
                        self.usage.sample()
            print(f"{time.monotonic() - started:5.0f} s: {self.faults.counts.total()} faults")
        self.count_work()
        with self.round():
            self.faults.kill_everything()
        assert REPAIR.findall(self.logs()) == []

    def logs(self):
        return "".join(map(self.cluster.log, self.cluster.names()))

    def count_work(self):
        """A restart zeroes a daemon's counters, so only the spared zone's cover the run."""
        az = self.faults.spared_zone
        counter = partial(total, self.cluster, token=METRICS_TOKEN, role="storage", az=az)
        self.work = {
            f"checkpoints in zone {az}": int(counter("checkpoints_total")),
            f"MB of WAL written in zone {az}": int(counter("wal_written_bytes_total") / MB),
            "copies to replicas": self.logs().count("the copy is complete"),
            "partitions at the end": len(self.cluster.status()["partitions"]),
        }

    def report(self):
        parts = {"Checked": self.checked, "Faults": self.faults.counts, "Work": self.work}
        for title, counts in parts.items():
            print(f"\n{title}", *(f"{n:10,} {what}" for what, n in counts.items()), sep="\n")
        print(f"\n{self.usage.table()}")
        archive_mb = allocated_mb(self.cluster.folder / "archive")
        print(f"The archive, which keeps every change for days, has {archive_mb:.1f} MB.")


@pytest.mark.timeout(SECONDS + 600)
def test_nothing_is_lost_and_usage_levels_off(start_cluster, tmp_path):
    cluster = start(start_cluster, tmp_path / "stator.conf")
    print(f"\nSeed {SEED}, for {SECONDS} s. The logs, with faults.log, are in {cluster.folder}")
    soak = Soak(cluster)
    try:
        soak.run()
    finally:
        soak.report()
    if SECONDS < JUDGED_FROM_S:
        print(f"Growth is judged only in a run of {JUDGED_FROM_S} s or more.")
    else:
        assert soak.usage.growing() == []
        assert [what for what, count in {**soak.checked, **soak.work}.items() if count == 0] == []
