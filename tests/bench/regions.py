"""What a second region costs a table's writes, and how far it lags behind them."""

import argparse
import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import quantiles

from bare_client import BareClient
from feed import PROBE_KEY, Watch, probe_lags_ms
from processes import wait_for
from report import Check, none, noted, show, show_heading, unchecked, under
from stator_cluster import Stator, stator_cluster

LAG_MS_MAX = 100
CATCH_UP_S = 3
HOME, ABROAD = "us-east-1", "eu-west-1"


def watch_item(stator: Stator) -> Watch:
    client = BareClient(stator)

    def shows(value: str) -> bool:
        reply = client.call("GetItem", TableName="bench", Key=PROBE_KEY, ConsistentRead=True)
        return bool(reply.get("Item", {}).get("v") == {"S": value})

    return lambda: shows


def add_replica(home: Stator) -> float:
    """Returns the seconds until it is ACTIVE."""
    client, started = BareClient(home), time.monotonic()
    client.call(
        "UpdateTable", TableName="bench", ReplicaUpdates=[{"Create": {"RegionName": ABROAD}}]
    )
    wait_for(
        "the replica",
        lambda: client.call("DescribeTable", TableName="bench")["Table"]["TableStatus"] == "ACTIVE",
    )
    return time.monotonic() - started


def measure_regions(options: argparse.Namespace, folder: Path) -> list[Check]:
    print(f"\n{options.keys:,} items of 1 KB, two regions on {os.cpu_count()} cores\n")
    show_heading()
    with stator_cluster(options.build / "bin", folder, f"--regions={HOME},{ABROAD}") as home:
        host, _, port = home.endpoint.rpartition(":")
        abroad = replace(home, endpoint=f"{host}:{int(port) + 1}")
        home.create_table()
        load = home.load(options.keys)
        load.fill()
        plain = show("put, one region", load.run("put", options.seconds))
        backfill_s = add_replica(home)
        os.sync()
        peak = show("put, two regions", load.run("put", options.seconds))
        time.sleep(CATCH_UP_S)
        with ThreadPoolExecutor(1) as pool:
            half = pool.submit(
                replace(load, per_s=round(peak.rate / 2)).run, "put", options.seconds
            )
            lags = probe_lags_ms(home, watch_item(abroad), half.done)
        errors = plain.errors + peak.errors + show("put, at half of that", half.result()).errors
    percentiles = quantiles(lags, n=100)
    return [
        unchecked("Writes with two regions, to one", peak.rate / plain.rate),
        noted("Adding a replica", backfill_s, "s"),
        noted(f"Lag of a region, p50 of {len(lags)}", percentiles[49], "ms"),
        under("Lag of a region, p99", percentiles[98], LAG_MS_MAX, "ms"),
        none("Errors with two regions", errors),
    ]
