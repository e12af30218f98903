"""Stator against itself: many partitions, many items, and more data than memory."""

import argparse
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

from processes import BenchError, major_faults, status_number, wait_for
from report import Check, at_least, at_most, none, show, show_heading, unchecked, under
from speed import ITEM_BYTES, SINGLE, length_of
from stator_cluster import REQUEST_WINDOW_S, Stator, stator_cluster

from load import Load, Result, Workload

PARTITIONS = 1000
PARTITION_WRITE_UNITS = 1000
REPLICAS = 3
DATA_TO_MEMORY = 4
# Long enough for a new leader to show in `stator status`.
SETTLE_S = 1
SAMPLE_EVERY_S = 0.25
# The default of checkpoint_kb.
CHECKPOINT_MB = 64
OUTCOME_BYTES = 160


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
    return {w: show(f"{w}, {label}", load.run(w, length_of(w, seconds))) for w in SINGLE}


def at_half(
    stator: Stator, keys: int, peak: dict[str, Result], seconds: float
) -> dict[str, Result]:
    """In a new table, so that both sizes go through the same steps."""
    load = fill(stator, keys)
    stator.wait_until_rested()

    def paced(workload: Workload) -> Result:
        half = replace(load, per_s=round(peak[workload].rate / 2))
        return show(f"{workload}, paced", half.run(workload, length_of(workload, seconds)))

    return {"get": paced("get"), "put": paced("put"), "get after puts": paced("get")}


def evict_from_cache(folder: Path) -> None:
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def heap_bound_mb(writes_per_s: float) -> int:
    """Two write buffers, each a quarter over at most, and the outcomes of recent writes."""
    return round(2 * 1.25 * CHECKPOINT_MB + writes_per_s * REQUEST_WINDOW_S * OUTCOME_BYTES / 2**20)


def limit_file(cgroup: Path) -> Path:
    # cgroup v2 has the one, and v1 the other.
    for name in ("memory.max", "memory.limit_in_bytes"):
        if (cgroup / name).exists():
            return cgroup / name
    raise BenchError(f"{cgroup} is not a memory cgroup")


def heap_mb(pid: int) -> float:
    try:
        return status_number(pid, "RssAnon") / 1024
    except (OSError, StopIteration) as error:
        raise BenchError("a storage node died, perhaps for want of memory") from error


def measure_cold(options: argparse.Namespace, folder: Path, keys: int) -> list[Check]:
    limit = REPLICAS * keys * ITEM_BYTES // DATA_TO_MEMORY
    limit_file(options.cgroup).write_text(str(limit))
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
        pids = stator.storage_pids()
        faults_before = sum(map(major_faults, pids))
        heaps_mb: list[float] = []
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(peaks, load, f"in {limit >> 20} MB", options.seconds)
            while wait([running], SAMPLE_EVERY_S).not_done:
                heaps_mb += map(heap_mb, pids)
        cold = running.result()
        faults = sum(map(major_faults, pids)) - faults_before
        time.sleep(SETTLE_S)
        elections = len(stator.ballots().items() - ballots.items())
    return [
        none("Elections with data larger than memory", elections),
        none("Errors with data larger than memory", sum(r.errors for r in cold.values())),
        under("Largest heap then", max(heaps_mb), heap_bound_mb(cold["put"].rate), "MB"),
        unchecked("Disk reads then, to requests", faults / sum(r.succeeded for r in cold.values())),
    ]


def measure_scale(options: argparse.Namespace, folder: Path) -> list[Check]:
    programs, keys, seconds = options.build / "bin", 4 * options.keys, options.seconds
    if options.cgroup:
        limit_file(options.cgroup)  # A mistake should not wait for the last step.
    print(f"\nItems of {ITEM_BYTES} bytes, {os.cpu_count()} cores\n")
    show_heading()
    with stator_cluster(programs, folder / "few") as stator:
        few = peaks(fill(stator, keys), "4 partitions", seconds)
    with stator_cluster(programs, folder / "split") as stator:
        many = peaks(fill(stator, keys, PARTITIONS), f"{PARTITIONS} partitions", seconds)
    with stator_cluster(programs, folder / "small") as stator:
        small = at_half(stator, keys, few, seconds)
    with stator_cluster(programs, folder / "large") as stator:
        large = at_half(stator, 10 * keys, few, seconds)
    checks = [
        none("Errors", sum(r.errors for run in (few, small, many, large) for r in run.values()))
    ]
    checks += [
        at_least(f"Rate of {w}, 1,000 partitions to 4", many[w].rate / few[w].rate, 0.8)
        for w in SINGLE
    ]
    checks += [
        at_most(f"p99 of {name}, 10x the items", large[name].p99_us / small[name].p99_us, 1.5)
        for name in small
    ]
    if options.cgroup:
        checks += measure_cold(options, folder / "large", 10 * keys)
    else:
        print("Without --cgroup, data larger than memory is left out")
    shutil.rmtree(folder / "large/stator")
    return checks
