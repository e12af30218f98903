"""Stator against itself: many partitions, many items, and more data than memory."""

import argparse
import os
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

from processes import BenchError, major_faults, status_number, wait_for
from report import Check, at_least, at_most, none, show, show_heading, unchecked, under
from speed import ITEM_BYTES, SINGLE, length_of
from stator_cluster import REQUEST_WINDOW_S, Stator, stator_cluster

from load import Load, Result, Workload

ROUNDS = 3
USUAL_PARTITIONS = 4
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

Phases = dict[str, Result]


class Round(NamedTuple):
    small: Phases
    large: Phases


def fill(stator: Stator, keys: int, partitions: int = USUAL_PARTITIONS) -> Load:
    warm = {"WriteUnitsPerSecond": partitions * PARTITION_WRITE_UNITS}
    stator.create_table(extras={"WarmThroughput": warm})
    stator.wait_until_whole()
    if (found := len(stator.status()["partitions"])) != partitions:
        raise BenchError(f"the table has {found} partitions, not {partitions}")
    load = replace(stator.load(keys), item_bytes=ITEM_BYTES)
    show(f"fill, {keys:,} items", load.fill())
    os.sync()
    return load


def peaks(load: Load, label: str, seconds: float) -> Phases:
    return {w: show(f"{w}, {label}", load.run(w, length_of(w, seconds))) for w in SINGLE}


def in_turns(small: Callable[[], Phases], large: Callable[[], Phases]) -> list[Round]:
    """Each goes first in turn, so that a drift in the machine's speed does not always help one."""
    rounds = []
    for index in range(ROUNDS):
        results = {run: run() for run in ((large, small) if index % 2 else (small, large))}
        rounds.append(Round(results[small], results[large]))
    return rounds


def peaks_when_new(options: argparse.Namespace, folder: Path, keys: int, partitions: int) -> Phases:
    """Alone on the machine, since the heartbeats of idle partitions would slow another cluster."""
    with stator_cluster(options.build / "bin", folder) as stator:
        results = peaks(fill(stator, keys, partitions), f"{partitions} partitions", options.seconds)
    shutil.rmtree(folder / "stator")
    return results


def at_half(stator: Stator, load: Load, peak: dict[str, float], seconds: float) -> Phases:
    def paced(workload: Workload) -> Result:
        half = replace(load, per_s=round(peak[workload] / 2))
        return show(
            f"{workload}, {load.keys:,} items", half.run(workload, length_of(workload, seconds))
        )

    results = {"get": paced("get"), "put": paced("put"), "get after puts": paced("get")}
    stator.wait_until_rested()
    return results


def compare_sizes(
    options: argparse.Namespace, folder: Path, keys: int, peak: dict[str, float]
) -> list[Round]:
    with (
        stator_cluster(options.build / "bin", folder / "small") as small,
        stator_cluster(options.build / "bin", folder / "large") as large,
    ):
        small_load, large_load = fill(small, keys), fill(large, 10 * keys)
        large.wait_until_rested()
        return in_turns(
            lambda: at_half(small, small_load, peak, options.seconds),
            lambda: at_half(large, large_load, peak, options.seconds),
        )


def judge(partitions: list[Round], sizes: list[Round]) -> list[Check]:
    results = [result for r in partitions + sizes for phases in r for result in phases.values()]
    checks = [none("Errors", sum(result.errors for result in results))]
    for workload in SINGLE:
        ratio = median(r.large[workload].rate / r.small[workload].rate for r in partitions)
        checks.append(at_least(f"Rate of {workload}, 1,000 partitions to 4", ratio, 0.8))
    for name in sizes[0].small:
        ratio = median(r.large[name].p99_us / r.small[name].p99_us for r in sizes)
        checks.append(at_most(f"p99 of {name}, 10x the items", ratio, 1.5))
    return checks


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
    keys = 4 * options.keys
    if options.cgroup:
        limit_file(options.cgroup)  # A mistake should not wait for the last step.
    print(f"\nItems of {ITEM_BYTES} bytes, {os.cpu_count()} cores\n")
    show_heading()
    partitions = in_turns(
        lambda: peaks_when_new(options, folder / "few", keys, USUAL_PARTITIONS),
        lambda: peaks_when_new(options, folder / "many", keys, PARTITIONS),
    )
    peak: dict[str, float] = {w: median(r.small[w].rate for r in partitions) for w in SINGLE}
    checks = judge(partitions, compare_sizes(options, folder, keys, peak))
    if options.cgroup:
        checks += measure_cold(options, folder / "large", 10 * keys)
    else:
        print("Without --cgroup, data larger than memory is left out")
    shutil.rmtree(folder / "large/stator")
    return checks
