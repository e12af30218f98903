"""Stator against itself: many partitions, many items, and more data than memory."""

import argparse
import os
import shutil
import time
from dataclasses import replace
from pathlib import Path

from processes import BenchError, status_number, wait_for
from report import Check, at_least, at_most, none, noted, show, show_heading
from speed import ITEM_BYTES, SINGLE, WRITE_RUNS
from stator_cluster import Stator, stator_cluster

from load import Load, Result

PARTITIONS = 1000
PARTITION_WRITE_UNITS = 1000
REPLICAS = 3
DATA_TO_MEMORY = 4
# Long enough for a new leader to show in `stator status`.
SETTLE_S = 1


def fill(stator: Stator, keys: int, partitions: int = 4) -> Load:
    warm = {"WriteUnitsPerSecond": partitions * PARTITION_WRITE_UNITS}
    stator.create_table(extras={"WarmThroughput": warm})
    stator.wait_until_whole()
    if (found := len(stator.status()["partitions"])) != partitions:
        raise BenchError(f"the table has {found} partitions, not {partitions}")
    load = replace(stator.load(keys), item_bytes=ITEM_BYTES)
    show(f"fill, {keys:,} items", load.fill())
    os.sync()
    return load


def peaks(load: Load, label: str, seconds: float) -> dict[str, Result]:
    lengths = {"get": seconds, "put": WRITE_RUNS * seconds}
    return {w: show(f"{w}, {label}", load.run(w, lengths[w])) for w in SINGLE}


def at_half(load: Load, peak: dict[str, Result], seconds: float) -> dict[str, Result]:
    paced = {w: replace(load, per_s=round(peak[w].rate / 2)) for w in SINGLE}
    return {w: show(f"{w}, paced", paced[w].run(w, seconds)) for w in SINGLE}


def evict_from_cache(folder: Path) -> None:
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure_cold(options: argparse.Namespace, folder: Path, keys: int) -> list[Check]:
    limit = REPLICAS * keys * ITEM_BYTES // DATA_TO_MEMORY
    # cgroup v2 has the one, and v1 the other.
    files = [options.cgroup / name for name in ("memory.max", "memory.limit_in_bytes")]
    next(filter(Path.exists, files)).write_text(str(limit))
    os.sync()
    evict_from_cache(folder)
    with stator_cluster(options.build / "bin", folder) as stator:
        wait_for("the partitions", lambda: stator.status()["partitions"])
        stator.wait_until_whole()
        for pid in stator.pids():
            (options.cgroup / "cgroup.procs").write_text(str(pid))
        load = replace(stator.load(keys), item_bytes=ITEM_BYTES)
        # Leaders first go back to where they belong.
        show("get, warming up", load.run("get", 10))
        ballots = stator.ballots()
        cold = peaks(load, f"in {limit >> 20} MB", options.seconds)
        nodes = [node for node in stator.status()["nodes"] if node["role"] == "storage"]
        heap_mb = max(status_number(node["pid"], "RssAnon") for node in nodes) / 1024
        time.sleep(SETTLE_S)
        elections = len(stator.ballots().items() - ballots.items())
    return [
        none("Elections with data larger than memory", elections),
        none("Errors with data larger than memory", sum(r.errors for r in cold.values())),
        noted("Heap of a storage node then", heap_mb, "MB"),
    ]


def measure_scale(options: argparse.Namespace, folder: Path) -> list[Check]:
    programs, keys, seconds = options.build / "bin", 4 * options.keys, options.seconds
    print(f"\nItems of {ITEM_BYTES} bytes, {os.cpu_count()} cores\n")
    show_heading()
    with stator_cluster(programs, folder / "small") as stator:
        load = fill(stator, keys)
        few = peaks(load, "4 partitions", seconds)
        small = at_half(load, few, seconds)
    with stator_cluster(programs, folder / "split") as stator:
        many = peaks(fill(stator, keys, PARTITIONS), f"{PARTITIONS} partitions", seconds)
    with stator_cluster(programs, folder / "large") as stator:
        large = at_half(fill(stator, 10 * keys), few, seconds)
    checks = [
        none("Errors", sum(r.errors for run in (few, small, many, large) for r in run.values()))
    ]
    for w in SINGLE:
        checks += [
            at_least(f"Rate of {w}, 1,000 partitions to 4", many[w].rate / few[w].rate, 0.8),
            at_most(f"p99 of {w}, ten times the items", large[w].p99_us / small[w].p99_us, 1.5),
        ]
    if options.cgroup:
        checks += measure_cold(options, folder / "large", 10 * keys)
    shutil.rmtree(folder / "large/stator")
    return checks
