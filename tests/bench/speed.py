"""Stator beside etcd, nginx and Dynoxide: peak rates, latency at fixed rates, and failover."""

import argparse
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from etcd_cluster import Etcd, etcd_cluster
from processes import BenchError
from report import Check, at_least, at_most, none, show, show_heading, unchecked
from rivals import dynoxide, nginx
from stator_cluster import Stator, stator_cluster

from load import Load, Result, Workload

ITEM_BYTES = 900
# Of the other runs' length, so that checkpoints and compactions count.
WRITE_RUNS = 4
TENTH, HALF = 0.1, 0.5
SHARES_OF_PEAK = (TENTH, 0.25, HALF, 0.75)
CLIENTS = (64, 256, 1024)
SINGLE: tuple[Workload, ...] = ("get", "put")
WRITING: tuple[Workload, ...] = ("put", "ycsb-a", "batch-put", "transact-put")
OTHERS: tuple[Workload, ...] = ("ycsb-a", "ycsb-b", "batch-get", "batch-put", "transact-put")

KILLS = 3
KILL_RATE = 1000
BEFORE_KILL_S = 0.5
AFTER_KILL_S = 3.0

PLOT = """
set terminal svg size 820,340 background 'white' font 'sans-serif,12'
set multiplot layout 1,2
set grid; set key bottom right; set logscale y
set xlabel 'thousand requests a second'; set ylabel 'p99, ms'; set xrange [0:]
"""


@dataclass
class Figures:
    best: dict[str, Load] = field(default_factory=dict)
    peak: dict[str, Result] = field(default_factory=dict)
    paced: dict[tuple[str, float], Result] = field(default_factory=dict)
    stall_us: int = 0

    def errors(self) -> int:
        """Transactions on random keys are bound to meet now and then."""
        return sum(r.errors - r.conflicts for r in [*self.peak.values(), *self.paced.values()])


def baseline(name: str, result: Result) -> Result:
    if show(name, result).errors > 0:
        raise BenchError(f"{name} had errors, so its rate is no fair baseline")
    return result


def length_of(workload: Workload, seconds: float) -> float:
    return WRITE_RUNS * seconds if workload in WRITING else seconds


def at_its_best(name: str, load: Load, workload: Workload, seconds: float) -> Load:
    """With the number of clients that gives the highest rate in a short trial."""

    def rate(trial: Load) -> float:
        result = trial.run(workload, seconds / 5)
        return baseline(f"{name} {workload}, trial of {trial.clients}", result).rate

    return max((replace(load, clients=count) for count in CLIENTS), key=rate)


def measure_peak(figures: Figures, load: Load, workload: Workload, seconds: float) -> None:
    best = figures.best[workload] = at_its_best(load.system, load, workload, seconds)
    peak = best.run(workload, length_of(workload, seconds))
    figures.peak[workload] = show(f"{load.system} {workload}, {best.clients} clients", peak)


def measure_paced(figures: Figures, load: Load, workload: Workload, seconds: float) -> None:
    name, length = load.system, length_of(workload, seconds)
    clients, peak = figures.best[workload].clients, figures.peak[workload]
    for share in SHARES_OF_PEAK:
        paced = replace(load, clients=clients, per_s=round(share * peak.rate))
        # The rest are only plotted.
        is_judged = name == "stator" and share in (TENTH, HALF)
        result = paced.run(workload, length if is_judged else seconds)
        figures.paced[workload, share] = show(f"{name} {workload} at {share:.0%}", result)


def measure_unqueued(figures: Figures, load: Load, workload: Workload, seconds: float) -> None:
    """With many clients, the p99 at the peak is mostly queueing, and too easy to beat."""
    result = figures.peak[workload]
    if figures.best[workload].clients != load.clients:
        result = load.run(workload, length_of(workload, seconds))
        show(f"etcd {workload}, {load.clients} clients", result)
    figures.peak[f"unqueued {workload}"] = result


def measure_matched(figures: Figures, etcd: Figures, workload: Workload, seconds: float) -> None:
    for name in (workload, f"unqueued {workload}"):
        paced = replace(figures.best[workload], per_s=round(etcd.peak[name].rate))
        result = paced.run(workload, length_of(workload, seconds))
        figures.peak[f"matched {name}"] = show(f"as etcd's {name}", result)


def measure_lone(figures: Figures, load: Load, seconds: float) -> None:
    result = replace(load, clients=1).run("put", seconds / 3)
    figures.peak["lone"] = show(f"{load.system} lone put", result)


def fill(load: Load) -> None:
    os.sync()
    baseline(f"{load.system} fill", load.run("fill"))


def run_through_kill(load: Load, system: Stator | Etcd) -> Result:
    """With clients to spare, so that those whose requests hang do not stop the rest."""
    steady = replace(load, per_s=KILL_RATE, clients=4096, shows_errors=False)
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(steady.run, "put", BEFORE_KILL_S + AFTER_KILL_S)
        time.sleep(BEFORE_KILL_S)
        dead_pid = system.kill_leader()
    system.wait_until_whole(dead_pid)
    return show(f"{load.system} put, leader killed", result.result())


@contextmanager
def filled_etcd(options: argparse.Namespace, folder: Path) -> Iterator[tuple[Etcd, Load]]:
    folder.mkdir()
    with etcd_cluster(options.etcd, folder) as etcd:
        load = Load(options.build / "bin", "etcd", etcd.leader(), options.keys)
        load = replace(load, item_bytes=ITEM_BYTES)
        fill(load)
        yield etcd, load


def measure_etcd(options: argparse.Namespace, folder: Path) -> Figures:
    figures, seconds = Figures(), options.seconds
    with filled_etcd(options, folder / "etcd-first") as (_, load):
        measure_peak(figures, load, "get", seconds)
        measure_paced(figures, load, "get", seconds)
        measure_unqueued(figures, load, "get", seconds)
        measure_peak(figures, load, "put", seconds)
    # It keeps every revision, and past about a million it can stall for seconds.
    with filled_etcd(options, folder / "etcd-second") as (etcd, load):
        measure_unqueued(figures, load, "put", seconds)
        measure_lone(figures, load, seconds)
        measure_paced(figures, load, "put", seconds)
        # Writes sent to a dead leader hang for seconds. That is not held against it.
        figures.stall_us = max(
            run_through_kill(replace(load, address=etcd.follower()), etcd).gap_us
            for _ in range(KILLS)
        )
    if figures.errors() > 0:
        raise BenchError("etcd answered with errors, so its rates are no fair baseline")
    return figures


def measure_stator(options: argparse.Namespace, folder: Path, etcd: Figures) -> Figures:
    figures, seconds = Figures(), options.seconds
    with stator_cluster(options.build / "bin", folder) as stator:
        stator.create_table()
        load = replace(stator.load(options.keys), item_bytes=ITEM_BYTES)
        fill(load)
        # Reads come first, as for etcd: both systems go on working for a while after writes.
        for workload in SINGLE:
            measure_peak(figures, load, workload, seconds)
            measure_paced(figures, load, workload, seconds)
            measure_matched(figures, etcd, workload, seconds)
        measure_lone(figures, load, seconds)
        hot = replace(figures.best["put"], keys=1).run("put", length_of("put", seconds))
        figures.peak["hot"] = show("stator put, one item", hot)
        for workload in OTHERS:
            result = load.run(workload, length_of(workload, seconds))
            figures.peak[workload] = show(f"stator {workload}", result)
        skewed = replace(load, flags=("--zipfian",)).run("ycsb-a", length_of("ycsb-a", seconds))
        figures.peak["zipfian"] = show("stator ycsb-a, Zipfian", skewed)
        for kill in range(KILLS):
            figures.peak[f"kill {kill}"] = run_through_kill(load, stator)
            figures.stall_us = max(figures.stall_us, figures.peak[f"kill {kill}"].max_us)
        stator.create_table("sorted", sort_key=True)
        collections = replace(load, sorted_table="sorted", keys=load.keys // 4)
        collections.fill()
        figures.peak["query"] = show("stator query", collections.run("query", seconds))
    return figures


def measure_rivals(options: argparse.Namespace, folder: Path, ours: Figures) -> list[Check]:
    load = Load(options.build / "bin", "stator", "", options.keys, item_bytes=ITEM_BYTES)
    with nginx(options.nginx, folder) as address:
        fixed = replace(load, address=address, flags=("--unchecked",))
        fixed = at_its_best("nginx", fixed, "get", options.seconds)
        ceiling = baseline("nginx", fixed.run("get", options.seconds))
    checks = [at_least("Strong reads against nginx", ours.peak["get"].rate / ceiling.rate, 0.6)]
    if not (program := shutil.which("dynoxide")):
        print("dynoxide is not on PATH, and is left out; `cargo install dynoxide-rs` builds it")
        return checks
    with dynoxide(program, folder) as address:
        Stator(load.programs, 0, f"http://{address}").create_table()
        load = replace(load, address=address)
        baseline("dynoxide fill", load.run("fill"))
        for workload in SINGLE:
            length = length_of(workload, options.seconds)
            theirs = baseline(f"dynoxide {workload}", load.run(workload, length))
            ratio = ours.peak[workload].rate / theirs.rate
            checks.append(unchecked(f"Rate of {workload} against Dynoxide", ratio))
    return checks


def plot(path: Path, systems: dict[str, Figures]) -> None:
    script = PLOT
    for workload, title in (("get", "Strong reads"), ("put", "Durable writes")):
        lines = ", ".join(f"'-' with linespoints lw 2 pt 7 title '{name}'" for name in systems)
        script += f"set title '{title}'\nplot {lines}\n"
        for figures in systems.values():
            points = [figures.paced[workload, share] for share in SHARES_OF_PEAK]
            script += "".join(f"{p.rate / 1000} {p.p99_us / 1000}\n" for p in points) + "e\n"
    path.write_text(subprocess.check_output(["gnuplot"], input=script, text=True))


def judge(ours: Figures, etcd: Figures) -> list[Check]:
    def rate(name: str) -> float:
        return ours.peak[name].rate

    def etcd_rate(name: str) -> float:
        """The short trials can choose a number of streams that then does worse than the fewest."""
        return max(etcd.peak[name].rate, etcd.peak[f"unqueued {name}"].rate)

    checks = [
        at_least("Strong reads against etcd", rate("get") / etcd_rate("get"), 4),
        at_least("Writes against etcd", rate("put") / etcd_rate("put"), 3),
        at_most("A lone put, to etcd's", ours.peak["lone"].p50_us / etcd.peak["lone"].p50_us, 0.5),
    ]
    for workload in SINGLE:
        matched, unqueued = (
            ours.peak[f"matched {name}"].p99_us / etcd.peak[name].p99_us
            for name in (workload, f"unqueued {workload}")
        )
        growth = ours.paced[workload, HALF].p99_us / ours.paced[workload, TENTH].p99_us
        checks += [
            at_most(f"p99 of {workload} at etcd's peak, to etcd's", matched, 0.25),
            at_most(f"The same with {CLIENTS[0]} streams to etcd", unqueued, 0.25),
            at_most(f"p99 of {workload} at half, to a tenth", growth, 2),
        ]
    return [
        *checks,
        at_least("Writes to one item, to uniform", rate("hot") / rate("put"), 0.8),
        at_most("Stall after a kill, to etcd's", ours.stall_us / etcd.stall_us, 0.6),
        none("Errors", ours.errors()),
    ]


def measure_speed(options: argparse.Namespace, folder: Path) -> list[Check]:
    options = argparse.Namespace(**vars(options) | {"keys": 4 * options.keys})
    print(f"\n{options.keys:,} items of {ITEM_BYTES} bytes, {os.cpu_count()} cores\n")
    show_heading()
    etcd = measure_etcd(options, folder)
    ours = measure_stator(options, folder, etcd)
    if options.plot:
        plot(options.plot, {"Stator": ours, "etcd": etcd})
    return judge(ours, etcd) + measure_rivals(options, folder, ours)
