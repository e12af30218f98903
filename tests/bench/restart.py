"""That clients hardly notice a rolling restart of every daemon."""

import argparse
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from processes import BenchError, status_number, wait_for
from report import Check, none, noted, show, show_heading, under
from stator_cluster import Stator, stator_cluster

from load import Load, Result

STALL_MS_MAX = 100
BEFORE_S = 0.5
# Long enough for a stop, a start and catching up.
AFTER_S = 3.5


def restart_under_load(stator: Stator, load: Load, node: dict[str, Any]) -> Result:
    """`stator dev` starts the daemon again. The routers share the port, as behind a balancer."""
    if status_number(node["pid"], "PPid") != stator.pid:
        raise BenchError(f"process {node['pid']} is not one of this cluster's")
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(load.run, "ycsb-a", BEFORE_S + AFTER_S)
        time.sleep(BEFORE_S)
        os.kill(node["pid"], signal.SIGTERM)
    stator.wait_until_whole(node["pid"])
    return show(f"{node['role']} in zone {node['az']}", result.result())


def measure_restart(options: argparse.Namespace, folder: Path) -> list[Check]:
    print("\nSIGTERM to each daemon in turn, under 64 clients that never retry\n")
    show_heading()
    with stator_cluster(options.build / "bin", folder, "--routers=3") as stator:
        stator.create_table()
        load = stator.load(options.keys)
        load.fill()
        calm = show("no restart", load.run("ycsb-a", BEFORE_S + AFTER_S))
        nodes = sorted(stator.status()["nodes"], key=lambda node: (node["az"], node["role"]))
        results = [restart_under_load(stator, load, node) for node in nodes]
        # Leadership goes back to the last storage node a few seconds after it does.
        results.append(show("afterwards", load.run("ycsb-a", 2 * AFTER_S)))
        wait_for("every daemon", lambda: len(stator.status()["nodes"]) == len(nodes))
    longest_ms = max(result.max_us for result in results) / 1000
    return [
        noted("Longest wait with no restart", calm.max_us / 1000, "ms"),
        under(f"Longest wait in {len(nodes)} restarts", longest_ms, STALL_MS_MAX, "ms"),
        none(f"Errors in {len(nodes)} restarts", sum(result.errors for result in results)),
    ]
