"""What a global index costs a table's writes, and how far an index and a stream lag behind them."""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import count, pairwise
from math import ceil
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from bare_client import BareClient
from processes import BenchError, wait_for
from report import Check, at_least, none, noted, show, show_heading, under
from stator_cluster import Stator, stator_cluster

from load import Load, Result

WRITE_RATIO_MIN = 0.4
LAG_MS_MAX = 20
PROBE_PAUSE_S = 0.01
POLL_PAUSE_S = 0.0005
PROBE_PATIENCE_S = 10

# Each put of the load changes `v`, so it erases one entry of this index and writes another.
INDEX = {
    "AttributeDefinitions": [{"AttributeName": key, "AttributeType": "S"} for key in ("pk", "v")],
    "GlobalSecondaryIndexes": [
        {
            "IndexName": "by-v",
            "KeySchema": [{"AttributeName": "v", "KeyType": "HASH"}],
            "Projection": {"ProjectionType": "ALL"},
        }
    ],
}
STREAM = {"StreamSpecification": {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}}
PROBE_KEY = {"pk": {"S": "probe"}}

# Called before a probe is written. Its result says whether a value can be seen yet.
Watch = Callable[[], Callable[[str], bool]]


def watch_index(stator: Stator) -> Watch:
    client = BareClient(stator)

    def shows(value: str) -> bool:
        page = client.call(
            "Query",
            TableName="bench",
            IndexName="by-v",
            KeyConditionExpression="v = :v",
            ExpressionAttributeValues={":v": {"S": value}},
        )
        return bool(page["Items"])

    return lambda: shows


def watch_shard(streams: BareClient, arn: str, shard: str) -> Callable[[str], bool]:
    place = streams.call(
        "GetShardIterator", StreamArn=arn, ShardId=shard, ShardIteratorType="LATEST"
    )

    def shows(value: str) -> bool:
        page = streams.call("GetRecords", ShardIterator=place["ShardIterator"])
        place["ShardIterator"] = page["NextShardIterator"]
        return any(r["dynamodb"]["NewImage"]["v"]["S"] == value for r in page["Records"])

    return shows


def watch_stream(stator: Stator) -> Watch:
    client, streams = BareClient(stator), BareClient(stator, "DynamoDBStreams_20120810")
    arn = client.call("DescribeTable", TableName="bench")["Table"]["LatestStreamArn"]
    shards = streams.call("DescribeStream", StreamArn=arn)["StreamDescription"]["Shards"]
    watches = {s["ShardId"]: watch_shard(streams, arn, s["ShardId"]) for s in shards}
    client.call("PutItem", TableName="bench", Item=PROBE_KEY | {"v": {"S": "first"}})
    found: list[str] = []

    def find_shard() -> bool:
        found.extend(shard for shard, shows in watches.items() if shows("first"))
        return bool(found)

    wait_for("the probe's shard", find_shard)
    return lambda: watch_shard(streams, arn, found[0])


def watch_table(stator: Stator) -> Watch:
    """The control. A strong read has no lag, so this finds what the probe itself adds."""
    client = BareClient(stator)

    def shows(value: str) -> bool:
        reply = client.call("GetItem", TableName="bench", Key=PROBE_KEY, ConsistentRead=True)
        return bool(reply["Item"]["v"]["S"] == value)

    return lambda: shows


def probe_lags_ms(stator: Stator, watch: Watch, is_over: Callable[[], bool]) -> list[float]:
    """From a write's acknowledgement to the answer that first shows it."""
    client, lags, starts_ms = BareClient(stator), [], []
    for number in count():
        starts_ms.append(time.monotonic() * 1000)
        shows = watch()
        client.call("PutItem", TableName="bench", Item=PROBE_KEY | {"v": {"S": f"probe-{number}"}})
        acknowledged = time.monotonic()
        while not shows(f"probe-{number}"):
            if time.monotonic() > acknowledged + PROBE_PATIENCE_S:
                raise BenchError("a write never showed")
            time.sleep(POLL_PAUSE_S)
        lags.append((time.monotonic() - acknowledged) * 1000)
        if is_over():
            break
        time.sleep(PROBE_PAUSE_S)
    return with_omitted(lags, median(b - a for a, b in pairwise(starts_ms)))


def with_omitted(lags: list[float], interval: float) -> list[float]:
    """A slow probe holds back those due meanwhile, which would have waited for the same answer."""
    return [lag - i * interval for lag in lags for i in range(ceil(lag / interval))]


def probe_beside(
    stator: Stator, load: Load, watch: Watch, seconds: float
) -> tuple[Result, list[float]]:
    """The load's result, and the percentiles of the lag."""
    with ThreadPoolExecutor(1) as pool:
        puts = pool.submit(load.run, "put", seconds)
        lags = probe_lags_ms(stator, watch, puts.done)
    return show(f"put, beside {len(lags)} probes", puts.result()), quantiles(lags, n=100)


@contextmanager
def filled(
    options: argparse.Namespace, folder: Path, extras: dict[str, Any]
) -> Iterator[tuple[Stator, Load]]:
    with stator_cluster(options.build / "bin", folder) as stator:
        stator.create_table(extras=extras)
        load = stator.load(options.keys)
        load.fill()
        os.sync()
        yield stator, load


def measure_feed(options: argparse.Namespace, folder: Path) -> list[Check]:
    print(f"\n{options.keys:,} items of 1 KB, {os.cpu_count()} cores\n")
    show_heading()
    with filled(options, folder / "plain", {}) as (_, load):
        plain = show("put, plain table", load.run("put", options.seconds))
    checks, errors = [], plain.errors
    readers = [("index", INDEX, watch_index), ("stream", STREAM, watch_stream)]
    for name, extras, watch_of in readers:
        with filled(options, folder / name, extras) as (stator, load):
            watch = watch_of(stator)
            peak = show(f"put, with one {name}", load.run("put", options.seconds))
            paced = replace(load, per_s=round(peak.rate / 2))
            half, lags = probe_beside(stator, paced, watch, options.seconds)
            again, floors = probe_beside(stator, paced, watch_table(stator), options.seconds)
        errors += peak.errors + half.errors + again.errors
        checks += [
            at_least(f"Writes with one {name}, to plain", peak.rate / plain.rate, WRITE_RATIO_MIN),
            noted(f"Lag of the {name}, p50", lags[49], "ms"),
            under(f"Lag of the {name}, p99", lags[98], LAG_MS_MAX, "ms"),
            noted("The probe with no lag, p50", floors[49], "ms"),
            noted("The probe with no lag, p99", floors[98], "ms"),
        ]
    return [*checks, none("Errors with a feed", errors)]
