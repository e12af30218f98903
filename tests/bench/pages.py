"""That a Query costs what it reads, and that a Scan does not hold up the reads beside it."""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median

from processes import BenchError
from report import Check, at_most, none, show, show_heading, unchecked
from stator_cluster import Stator, stator_cluster

from load import Load, Result

QUERY_RATIO_MAX = 1.2
GET_RATIO_MAX = 2.0
# Were a page read in one go, a GetItem could wait for the whole of it.
GET_TO_PAGE_RATIO_MAX = 0.5

ROUNDS = 5
# The keys that one Query page stretches over: LOAD_QUERY_ITEMS in each of LOAD_COLLECTIONS.
PAGE_SPAN = 100 * 16

Round = dict[str, Result]


def fill(stator: Stator, table: str, keys: int) -> Load:
    """Returns a load of one client, which measures a request's cost rather than a queue's."""
    stator.create_table(table, sort_key=True)
    load = replace(stator.load(keys), sorted_table=table)
    show(f"fill, {table} table", load.fill())
    return replace(load, clients=1)


def measure_round(small: Load, large: Load, seconds: float) -> Round:
    results = {
        "Query, small table": small.run("query", seconds),
        "Query, large table": replace(large, keys=small.keys).run("query", seconds),
        "GetItem alone": large.run("get", seconds),
    }
    with ThreadPoolExecutor(1) as pool:
        scan = pool.submit(large.run, "scan", seconds)
        results["GetItem beside Scan"] = large.run("get", seconds)
        results["Scan"] = scan.result()
    return {name: show(name, result) for name, result in results.items()}


def judge(rounds: list[Round]) -> list[Check]:
    query = median(r["Query, large table"].p50_us / r["Query, small table"].p50_us for r in rounds)
    p50 = median(r["GetItem beside Scan"].p50_us / r["GetItem alone"].p50_us for r in rounds)
    p99 = median(r["GetItem beside Scan"].p99_us / r["GetItem alone"].p99_us for r in rounds)
    to_page = median(r["GetItem beside Scan"].p99_us / r["Scan"].p50_us for r in rounds)
    return [
        at_most("Query in a table ten times the size", query, QUERY_RATIO_MAX),
        at_most("GetItem p50 beside a Scan, to alone", p50, GET_RATIO_MAX),
        unchecked("GetItem p99 beside a Scan, to alone", p99),
        at_most("GetItem p99 beside a Scan, to its page", to_page, GET_TO_PAGE_RATIO_MAX),
        none("Errors in pages", sum(result.errors for r in rounds for result in r.values())),
    ]


def measure_pages(options: argparse.Namespace, folder: Path) -> list[Check]:
    if options.keys <= PAGE_SPAN:
        raise BenchError(f"pages need --keys above {PAGE_SPAN}")
    print(f"\n{options.keys:,} and {10 * options.keys:,} items of 1 KB, {os.cpu_count()} cores\n")
    show_heading()
    with ExitStack() as stack:
        loads = []
        # A cluster for each, since the tables of a node share one B-tree.
        for table, keys in [("small", options.keys), ("large", 10 * options.keys)]:
            stator = stack.enter_context(stator_cluster(options.build / "bin", folder / table))
            loads.append(fill(stator, table, keys))
        os.sync()
        small, large = loads
        return judge([measure_round(small, large, options.seconds / ROUNDS) for _ in range(ROUNDS)])
