"""That load causes no election, a dead leader only a short wait, and a start is quick and small."""

import argparse
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from processes import ms_since
from report import Check, none, show, show_heading, under
from stator_cluster import Stator, stator_cluster

from load import Load, Result, Workload

STALL_MS_MAX = 1000
START_MS_MAX = 1000
IDLE_MB_MAX = 100

WORKLOADS: tuple[Workload, ...] = ("fill", "put", "get")
KILLS = 4
BEFORE_KILL_S = 0.5
AFTER_KILL_S = 2.0
# Long enough for a new leader to show in `stator status`.
SETTLE_S = 1.0


def measure_failover(stator: Stator, load: Load) -> Result:
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(load.run, "ycsb-a", BEFORE_KILL_S + AFTER_KILL_S)
        time.sleep(BEFORE_KILL_S)
        dead_pid = stator.kill_leader()
    stator.wait_until_whole(dead_pid)
    return show("stator mixed, leader killed", result.result())


def measure_items(options: argparse.Namespace, folder: Path) -> list[Check]:
    programs, keys = options.build / "bin", options.keys
    print(f"\n{keys:,} items of 1 KB, 64 requests in flight, {os.cpu_count()} cores\n")
    show_heading()
    started_s = time.monotonic()
    with stator_cluster(programs, folder) as stator:
        stator.status()  # A signed request, through the router to the metadata leader.
        fresh_ms = ms_since(started_s)
        stator.create_table()
        stator.wait_until_whole()
        time.sleep(SETTLE_S)
        idle_mb = stator.resident_mb()

        ballots = stator.ballots()
        loaded = [show(w, stator.load(keys).run(w, options.seconds)) for w in WORKLOADS]
        time.sleep(SETTLE_S)
        elections = len(stator.ballots().items() - ballots.items())

        failovers = [measure_failover(stator, stator.load(keys)) for _ in range(KILLS)]
    stall_ms = max(result.max_us for result in failovers) / 1000

    started_s = time.monotonic()
    with stator_cluster(programs, folder) as stator:
        # One strong read from each client: enough keys to need every partition's leader.
        first_reads = stator.load(keys).run("get")
        restart_ms = ms_since(started_s)

    return [
        none("Errors under load", sum(result.errors for result in loaded)),
        none("Partitions with an election under load", elections),
        under(f"Longest wait in {KILLS} leader kills", stall_ms, STALL_MS_MAX, "ms"),
        none(f"Errors in {KILLS} leader kills", sum(result.errors for result in failovers)),
        under("Fresh start to first reply", fresh_ms, START_MS_MAX, "ms"),
        under("Restart to strong reads", restart_ms, START_MS_MAX, "ms"),
        none("Errors after the restart", first_reads.errors),
        under("Idle resident memory", idle_mb, IDLE_MB_MAX, "MB"),
    ]
