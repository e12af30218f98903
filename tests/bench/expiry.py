"""That expiry costs by the items that expire, and not by those that stay."""

import argparse
import time
from pathlib import Path

from bare_client import BareClient
from processes import BenchError, cpu_seconds, wait_for
from report import Check, at_most, noted
from stator_cluster import Stator, stator_cluster

BATCH_ITEMS = 25
DUE_ITEMS = 20_000
DAY_S = 86_400
# Long enough to write them, for the nodes to rest, and for the sweeps that find nothing.
DUE_AFTER_S = 60
SWEEPS = 8
COST_RATIO_MAX = 1.5


def enable_expiry(client: BareClient) -> None:
    def is_enabled() -> bool:
        described = client.call("DescribeTimeToLive", TableName="bench")["TimeToLiveDescription"]
        return bool(described["TimeToLiveStatus"] == "ENABLED")

    wanted = {"Enabled": True, "AttributeName": "expires"}
    client.call("UpdateTimeToLive", TableName="bench", TimeToLiveSpecification=wanted)
    wait_for("time to live", is_enabled)


def put_items(client: BareClient, name: str, count: int, expires_s: int) -> None:
    for first in range(0, count, BATCH_ITEMS):
        items = [
            {"pk": {"S": f"{name}-{number}"}, "expires": {"N": str(expires_s)}}
            for number in range(first, min(first + BATCH_ITEMS, count))
        ]
        left = {"bench": [{"PutRequest": {"Item": item}} for item in items]}
        while left:
            left = client.call("BatchWriteItem", RequestItems=left)["UnprocessedItems"]


def count_items(stator: Stator) -> int:
    pages = stator.client().get_paginator("scan").paginate(TableName="bench", Select="COUNT")
    return sum(page["Count"] for page in pages)


def cpu_ms_of_sweeps(pids: list[int]) -> float:
    before_s = sum(map(cpu_seconds, pids))
    time.sleep(SWEEPS)
    return (sum(map(cpu_seconds, pids)) - before_s) * 1000


def measure_table(programs: Path, folder: Path, staying: int) -> tuple[float, float]:
    """The storage nodes' CPU time in sweeps that find nothing, and in those that find items."""
    with stator_cluster(programs, folder, "--set=ttl_scan_s=1") as stator:
        stator.create_table()
        client = BareClient(stator)
        enable_expiry(client)
        put_items(client, "stays", staying, int(time.time()) + DAY_S)
        due_s = int(time.time()) + DUE_AFTER_S
        put_items(client, "goes", DUE_ITEMS, due_s)
        stator.wait_until_rested()
        pids = stator.storage_pids()
        if time.time() > due_s - SWEEPS:
            raise BenchError("the items were due before the nodes had rested")
        time.sleep(due_s - SWEEPS - time.time())
        costs = cpu_ms_of_sweeps(pids), cpu_ms_of_sweeps(pids)
        if (left := count_items(stator)) != staying:
            raise BenchError(f"{left} items are left, not {staying}")
        return costs


def measure_expiry(options: argparse.Namespace, folder: Path) -> list[Check]:
    checks, costs = [], []
    for staying in (options.keys, 10 * options.keys):
        idle_ms, busy_ms = measure_table(options.build / "bin", folder / str(staying), staying)
        costs.append(busy_ms)
        checks += [
            noted(f"CPU to expire none of {staying:,}", idle_ms, "ms"),
            noted(f"CPU to expire {DUE_ITEMS:,} more", busy_ms, "ms"),
        ]
    ratio = at_most("Expiry, ten times the items", costs[1] / costs[0], COST_RATIO_MAX)
    return [*checks, ratio]
