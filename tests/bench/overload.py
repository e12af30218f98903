"""Goodput and memory at three times the peak, and a quiet table beside a throttled one."""

import argparse
import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import median

from processes import status_number
from report import Check, at_least, at_most, none, noted, show, show_heading, unchecked, under
from stator_cluster import Stator, stator_cluster

from load import Load, Result, Workload

GOODPUT_MIN = 0.8
SLOWDOWN_MAX = 2
ROUTER_MB_MAX = 256

CONNECTIONS = 4096
QUIET_PER_S = 500
QUIET_KEYS = 100
PROVISION = 1000
ROUNDS = 3
# For a neighbour to open its connections, and to spend what it has banked.
RAMP_S = 1


def start_quiet(stator: Stator) -> Load:
    stator.create_table("quiet", sort_key=True)
    stator.wait_until_whole()
    quiet = replace(stator.load(QUIET_KEYS), sorted_table="quiet")
    quiet.fill()
    return replace(quiet, per_s=QUIET_PER_S)


def beside(quiet: Load, noisy: Load, workload: Workload, seconds: float) -> tuple[Result, Result]:
    with ThreadPoolExecutor(1) as pool:
        flood = pool.submit(noisy.run, workload, seconds + RAMP_S)
        time.sleep(RAMP_S)
        return quiet.run("get", seconds), flood.result()


def measure_flood(load: Load, quiet: Load, workload: Workload, seconds: float) -> list[Check]:
    shares, failures = [], 0
    for _ in range(ROUNDS):
        peak = show(f"{workload}, closed loop", load.run(workload, seconds))
        flood = replace(load, clients=CONNECTIONS, per_s=round(3 * peak.rate), flags=("--drop",))
        flooded = show(f"{workload}, three times that", flood.run(workload, seconds))
        shares.append(flooded.goodput / peak.rate)
        failures += flooded.errors - flooded.throttled
    alone = show("quiet, alone", quiet.run("get", seconds / 2))
    shared, _ = beside(quiet, flood, workload, seconds / 2)
    show("quiet, beside that", shared)
    sent = flooded.succeeded + flooded.errors
    return [
        at_least(f"Goodput of {workload} at 3x, to its peak", median(shares), GOODPUT_MIN),
        unchecked("  In the worst round", min(shares)),
        noted("  Arrivals that found a connection", 100 * sent / (sent + flooded.unsent), "%"),
        noted("  Of those, throttled", 100 * flooded.throttled / sent, "%"),
        none("  Errors other than throttling", failures),
        none("  Errors of the quiet table", shared.errors),
        unchecked("  Its p99, to alone", shared.p99_us / alone.p99_us),
        unchecked("  Its p99, to the flood's median", shared.p99_us / flooded.p50_us),
    ]


def peak_mb(stator: Stator, role: str) -> float:
    nodes = [node for node in stator.status()["nodes"] if node["role"] == role]
    return max(status_number(node["pid"], "VmHWM") for node in nodes) / 1024


def measure_throttled_neighbour(programs: Path, folder: Path, seconds: float) -> list[Check]:
    with stator_cluster(programs, folder, "--limits=aws", "--set=burst_s=1") as stator:
        stator.create_table(units=(PROVISION, PROVISION))
        quiet = start_quiet(stator)
        stator.load(QUIET_KEYS).fill()
        noisy = replace(stator.load(QUIET_KEYS), per_s=3 * PROVISION)
        slowdowns, errors = [], 0
        for _ in range(ROUNDS):
            alone = show("quiet, alone", quiet.run("get", seconds))
            shared, throttled = beside(quiet, noisy, "get", seconds)
            show("throttled neighbour", throttled)
            show("quiet, beside that", shared)
            slowdowns.append(shared.p99_us / alone.p99_us)
            errors += shared.errors
    return [
        at_most("Quiet p99 beside throttling, to alone", median(slowdowns), SLOWDOWN_MAX),
        none("  Errors of the quiet table", errors),
    ]


def measure_overload(options: argparse.Namespace, folder: Path) -> list[Check]:
    programs, seconds = options.build / "bin", options.seconds * 2 / 3
    print(f"\nOpen loops on up to {CONNECTIONS} connections, {os.cpu_count()} cores\n")
    show_heading()
    with stator_cluster(programs, folder / "hardware") as stator:
        stator.create_table()
        quiet = start_quiet(stator)
        load = stator.load(options.keys)
        load.fill()
        checks = measure_flood(load, quiet, "put", seconds)
        checks += measure_flood(load, quiet, "get", seconds)
        checks += [
            under("Peak memory of the router", peak_mb(stator, "router"), ROUTER_MB_MAX, "MB"),
            noted("Peak memory of a storage node", peak_mb(stator, "storage"), "MB"),
        ]
    return checks + measure_throttled_neighbour(programs, folder / "aws", seconds / 2)
