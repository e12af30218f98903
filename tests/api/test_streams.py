"""The Streams API."""

import re
import time

import pytest
from harness.client import create_table, put, refused
from harness.cluster import wait_for
from harness.items import INVALID, item, padded, plain, put_all
from harness.streams import Consumer, create_streamed, iterator_of, shards_of, streams_client

NOT_FOUND = "ResourceNotFoundException"
TRIMMED = "TrimmedDataAccessException"


@pytest.fixture(scope="module")
def streams(cluster):
    return streams_client(cluster.endpoint)


class OneShard:
    """A small table, whose stream has a single shard."""

    def __init__(self, db, streams, view="NEW_AND_OLD_IMAGES"):
        self.db, self.streams = db, streams
        self.table, self.arn = create_streamed(db, view, units=(100, 100))
        (self.shard,) = shards_of(streams, self.arn)

    def write(self, *keys):
        for key in keys:
            put(self.db, self.table, key, "v")

    def iterator(self, kind="TRIM_HORIZON", **options):
        return iterator_of(self.streams, self.arn, self.shard, kind, **options)

    def records(self, count):
        return Consumer(self.streams, self.arn).wait_for(count)

    def read(self, iterator, **options):
        return self.streams.get_records(ShardIterator=iterator, **options)

    def keys(self, iterator):
        return keys_of(self.read(iterator)["Records"])


@pytest.fixture
def one(db, streams):
    return OneShard(db, streams)


def keys_of(records):
    return [plain(record["dynamodb"]["Keys"])["pk"] for record in records]


def sequence_of(record):
    return record["dynamodb"]["SequenceNumber"]


def describe(streams, arn):
    return streams.describe_stream(StreamArn=arn)["StreamDescription"]


def disable(db, streams, table, arn):
    db.update_table(TableName=table, StreamSpecification={"StreamEnabled": False})
    wait_for(lambda: describe(streams, arn)["StreamStatus"] == "DISABLED", "the stream to close")


@pytest.mark.parametrize("view", ["KEYS_ONLY", "NEW_IMAGE", "OLD_IMAGE", "NEW_AND_OLD_IMAGES"])
def test_records_have_the_images_of_their_view(db, streams, view):
    one = OneShard(db, streams, view)
    key, first, second = item(pk="k"), item(pk="k", v="one"), item(pk="k", v="three")
    for written in (first, first, second):
        db.put_item(TableName=one.table, Item=written)
    for _ in range(2):
        db.delete_item(TableName=one.table, Key=key)
    one.write("last")
    *records, last = one.records(4)
    assert keys_of([last]) == ["last"]
    assert len({record["eventID"] for record in records}) == 3
    changes = [("INSERT", None, first), ("MODIFY", first, second), ("REMOVE", second, None)]
    for record, (name, old, new) in zip(records, changes, strict=True):
        images = {"Keys": key, "OldImage": "OLD" in view and old, "NewImage": "NEW" in view and new}
        images = {field: image for field, image in images.items() if image}
        size = sum(len(k) + len(v) for image in images.values() for k, v in plain(image).items())
        body = record.pop("dynamodb")
        assert re.fullmatch(r"\d{21,40}", body.pop("SequenceNumber"))
        assert body.pop("ApproximateCreationDateTime").microsecond == 0
        assert body == images | {"SizeBytes": size, "StreamViewType": view}
        assert re.fullmatch("[0-9a-f]{32}", record.pop("eventID"))
        assert record == {
            "eventName": name,
            "eventVersion": "1.1",
            "eventSource": "aws:dynamodb",
            "awsRegion": "us-east-1",
        }


def test_a_new_stream_has_a_shard_for_every_partition(cluster, db, streams):
    table, arn = create_streamed(db, "KEYS_ONLY", types="SN", units=(100, 5000))
    description = describe(streams, arn)
    assert description["StreamStatus"] == "ENABLED"
    assert description["KeySchema"] == db.describe_table(TableName=table)["Table"]["KeySchema"]
    assert re.fullmatch(rf"arn:aws:dynamodb:us-east-1:\d{{12}}:table/{table}/stream/.+", arn)
    assert arn.endswith("/" + description["StreamLabel"])
    ids = [shard["ShardId"] for shard in description["Shards"]]
    assert len(ids) == len([p for p in cluster.partitions(table) if p["index"] is None]) > 2
    assert ids == sorted(ids)
    created_ms = description["CreationRequestDateTime"].timestamp() * 1000
    for name in ids:
        assert 28 <= len(name) <= 65
        assert int(name.split("-")[1]) == pytest.approx(created_ms, rel=1e-4)
    assert shards_of(streams, arn, Limit=2) == description["Shards"]
    assert shards_of(streams, arn, ExclusiveStartShardId=ids[-1]) == []


def test_iterators_start_where_they_are_told_to(one):
    one.write("a", "b", "c")
    middle = sequence_of(one.records(3)[1])
    start = one.shard["SequenceNumberRange"]["StartingSequenceNumber"]
    assert one.keys(one.iterator()) == ["a", "b", "c"]
    assert one.keys(one.iterator("AT_SEQUENCE_NUMBER", SequenceNumber=start)) == ["a", "b", "c"]
    assert one.keys(one.iterator("AT_SEQUENCE_NUMBER", SequenceNumber=middle)) == ["b", "c"]
    assert one.keys(one.iterator("AFTER_SEQUENCE_NUMBER", SequenceNumber=middle)) == ["c"]
    assert one.keys(one.iterator("LATEST")) == []


def test_latest_divides_the_writes_before_it_from_those_after(one):
    iterators = []
    for i in range(10):
        one.write(str(i))
        iterators.append(one.iterator("LATEST"))
    one.records(10)
    for i, iterator in enumerate(iterators):
        assert one.keys(iterator) == [str(later) for later in range(i + 1, 10)]


def test_an_iterator_starts_at_a_timestamp(one):
    one.write(*"abcde")
    time.sleep(1 - time.time() % 1)  # Records are dated to the second.
    one.write(*"fgh")
    records = one.records(8)
    times = [record["dynamodb"]["ApproximateCreationDateTime"].timestamp() for record in records]
    for moment in (1, times[0], times[0] + 0.5, times[-1]):
        later = [r for r, made in zip(records, times, strict=True) if made >= moment]
        assert one.keys(one.iterator("AT_TIMESTAMP", Timestamp=moment)) == keys_of(later)
    with refused(INVALID, "future"):
        one.iterator("AT_TIMESTAMP", Timestamp=time.time() + 3600)


def test_pages_end_at_the_limit_or_a_megabyte(one):
    put_all(one.db, one.table, [padded(300_000, pk=str(i)) for i in range(5)])
    records = one.records(5)
    assert len(one.read(one.iterator(), Limit=2)["Records"]) == 2
    first = one.read(one.iterator())
    assert first["Records"] == records[:3]
    assert one.read(first["NextShardIterator"])["Records"] == records[3:]


def test_any_router_takes_an_iterator_and_sees_its_stream_close(cluster, one):
    other = streams_client(cluster.add_router())
    one.write("a")
    one.records(1)
    page = other.get_records(ShardIterator=one.iterator())
    assert keys_of(page["Records"]) == ["a"]
    disable(one.db, one.streams, one.table, one.arn)
    iterator = page["NextShardIterator"]
    wait_for(lambda: "NextShardIterator" not in other.get_records(ShardIterator=iterator), "an end")


def test_an_edited_iterator_is_refused(db, streams, one):
    arn, place = one.iterator().split("|")
    edits = [f"{OneShard(db, streams).arn}|{place}", arn, place, f"{arn}|{place}00"]
    for at in range(0, len(place), 16):
        edits.append(f"{arn}|{place[:at]}{'10'[place[at] == '1']}{place[at + 1 :]}")
    for edited in edits:
        with refused(INVALID, "Invalid ShardIterator"):
            one.read(edited)


def test_refusals(streams, one):
    start = one.shard["SequenceNumberRange"]["StartingSequenceNumber"]
    for kind, options in [
        ("LATEST", {"SequenceNumber": start}),
        ("AT_SEQUENCE_NUMBER", {}),
        ("AT_TIMESTAMP", {}),
        ("AT_SEQUENCE_NUMBER", {"SequenceNumber": "x" * 24}),
        ("AT_SEQUENCE_NUMBER", {"SequenceNumber": str(int(start) + 10**9)}),
        ("EARLIEST", {}),
    ]:
        with refused(INVALID):
            one.iterator(kind, **options)
    for name in ("x" * 30, one.shard["ShardId"][:-16] + "0" * 16):
        with refused(NOT_FOUND):
            iterator_of(streams, one.arn, {"ShardId": name})
    with refused(INVALID, "limit"):
        one.read(one.iterator(), Limit=1001)
    with refused(INVALID, "Invalid StreamArn"):
        describe(streams, one.arn.partition("/stream/")[0])
    with refused(NOT_FOUND):
        describe(streams, one.arn + "0")
    with refused(NOT_FOUND):
        streams.list_streams(TableName="absent")


def test_a_disabled_stream_stays_readable_and_ends(db, streams, one):
    one.write("a", "b")
    disable(db, streams, one.table, one.arn)
    one.write("unseen")
    records = Consumer(streams, one.arn, Limit=1).read_to_end()
    assert keys_of(records) == ["a", "b"]
    (shard,) = shards_of(streams, one.arn)
    assert shard["SequenceNumberRange"]["EndingSequenceNumber"] == sequence_of(records[-1])
    assert "NextShardIterator" not in one.read(one.iterator("LATEST"))


def test_streams_are_listed_open_and_closed(db, streams, one):
    assert streams.list_streams(TableName=create_table(db))["Streams"] == []
    disable(db, streams, one.table, one.arn)
    again = {"StreamEnabled": True, "StreamViewType": "KEYS_ONLY"}
    reply = db.update_table(TableName=one.table, StreamSpecification=again)
    arns = [one.arn, reply["TableDescription"]["LatestStreamArn"]]
    first = streams.list_streams(TableName=one.table, Limit=1)
    rest = streams.list_streams(
        TableName=one.table, ExclusiveStartStreamArn=first["LastEvaluatedStreamArn"]
    )
    assert [stream["StreamArn"] for stream in first["Streams"] + rest["Streams"]] == arns
    assert "LastEvaluatedStreamArn" not in rest
    assert set(arns) <= {stream["StreamArn"] for stream in streams.list_streams()["Streams"]}


def test_a_stream_outlives_its_table(db, streams, one):
    one.write("a")
    one.records(1)
    db.delete_table(TableName=one.table)
    assert keys_of(Consumer(streams, one.arn).read_to_end()) == ["a"]
    assert describe(streams, one.arn)["StreamStatus"] == "DISABLED"
    assert len(streams.list_streams(TableName=one.table)["Streams"]) == 1


def test_shards_split_with_their_partitions(start_cluster):
    cluster = start_cluster("--limits=hardware", split_size_kb=32)
    db, streams = cluster.db, streams_client(cluster.endpoint)
    table, arn = create_streamed(db, "NEW_IMAGE", units=(100, 100))
    consumer = Consumer(streams, arn, Limit=37)
    for turn in range(4):
        put_all(db, table, [padded(1000, pk=str(i), turn=str(turn)) for i in range(100)])
        wait_for(lambda: len(shards_of(streams, arn)) >= 3, "a split")
        consumer.poll()
    disable(db, streams, table, arn)
    turns = {}
    for record in consumer.read_to_end():
        image = plain(record["dynamodb"]["NewImage"])
        turns.setdefault(image["pk"], []).append(image["turn"])
    assert turns == {str(i): list("0123") for i in range(100)}

    shards = shards_of(streams, arn, Limit=2)
    for shard in shards:
        name, numbers = shard["ShardId"], shard["SequenceNumberRange"]
        children = shards_of(streams, arn, ShardFilter={"Type": "CHILD_SHARDS", "ShardId": name})
        assert children == [other for other in shards if other.get("ParentShardId") == name]
        assert len(children) in (0, 2)
        start, end = int(numbers["StartingSequenceNumber"]), int(numbers["EndingSequenceNumber"])
        lineage = [start, *(int(sequence_of(record)) for record in consumer.by_shard[name]), end]
        assert lineage == sorted(lineage)
        for child in children:
            assert int(child["SequenceNumberRange"]["StartingSequenceNumber"]) > end
            assert child["ShardId"] > name


def test_an_expiry_is_marked_as_the_services(start_cluster):
    cluster = start_cluster("--limits=hardware", ttl_scan_s=1)
    one = OneShard(cluster.db, streams_client(cluster.endpoint))
    expiry = {"Enabled": True, "AttributeName": "until"}
    one.db.update_time_to_live(TableName=one.table, TimeToLiveSpecification=expiry)
    one.db.put_item(TableName=one.table, Item=item(pk="k", until=int(time.time()) - 60))
    written, expired = one.records(2)
    assert "userIdentity" not in written
    assert expired["eventName"] == "REMOVE"
    assert expired["userIdentity"] == {"PrincipalId": "dynamodb.amazonaws.com", "Type": "Service"}


def is_refused(streams, code, call):
    try:
        call()
    except streams.exceptions.ClientError as error:
        assert error.response["Error"]["Code"] == code
        return True
    return False


def test_old_records_are_trimmed_and_iterators_expire(start_cluster):
    cluster = start_cluster("--limits=hardware", stream_retention_s=1, ttl_scan_s=1)
    streams = streams_client(cluster.endpoint)
    impatient = streams_client(cluster.add_router("--stream_iterator_s=1"))
    one = OneShard(cluster.db, streams)
    latest, horizon = one.iterator("LATEST"), one.iterator()
    one.write("old")
    start = one.shard["SequenceNumberRange"]["StartingSequenceNumber"]
    wait_for(lambda: is_refused(streams, TRIMMED, lambda: one.read(latest)), "the record to age")
    assert one.keys(horizon) == []
    with refused("ExpiredIteratorException"):
        impatient.get_records(ShardIterator=horizon)

    def seek_start():
        one.iterator("AT_SEQUENCE_NUMBER", SequenceNumber=start)

    wait_for(lambda: is_refused(streams, TRIMMED, seek_start), "the record to be erased")
    with refused(TRIMMED):
        one.read(latest)
    assert one.keys(one.iterator("LATEST")) == one.keys(horizon) == []


def test_a_trim_is_noticed_in_a_shard_that_spans_partitions(start_cluster):
    cluster = start_cluster(
        "--limits=hardware", stream_retention_s=2, ttl_scan_s=1, split_size_kb=32
    )
    # This router takes no record for too old, so only its absence can tell.
    streams = streams_client(cluster.add_router("--stream_retention_s=3600"))
    one = OneShard(cluster.db, streams)

    def grow():
        one.db.put_item(TableName=one.table, Item=padded(20000, pk="k", at=str(time.time())))
        partitions = cluster.status()["partitions"]
        return sum(p["table"] == one.table and p["index"] is not None for p in partitions) > 3

    wait_for(grow, "the stream's table to split")
    latest = one.iterator("LATEST")
    one.write("missed")
    wait_for(lambda: is_refused(streams, TRIMMED, lambda: one.read(latest)), "the trim to show")


def test_a_shard_ends_even_if_all_of_it_was_trimmed(start_cluster):
    cluster = start_cluster(
        "--limits=hardware", stream_retention_s=1, ttl_scan_s=1, split_size_kb=32
    )
    streams = streams_client(cluster.endpoint)
    one = OneShard(cluster.db, streams, "KEYS_ONLY")
    latest, horizon = one.iterator("LATEST"), one.iterator()
    for key in "abcd":
        one.db.put_item(TableName=one.table, Item=padded(10000, pk=key))

    def is_unlisted():
        return one.shard["ShardId"] not in [s["ShardId"] for s in shards_of(streams, one.arn)]

    wait_for(is_unlisted, "the parent to age")
    with refused(TRIMMED):
        one.read(latest)
    wait_for(lambda: "NextShardIterator" not in one.read(horizon), "the shard to end")


def take_turns(one, count):
    iterators = [one.iterator() for _ in range(count)]
    for _ in range(5):
        iterators = [one.read(iterator)["NextShardIterator"] for iterator in iterators]


def test_aws_limits_allow_a_shard_two_readers_at_once(start_cluster, one):
    take_turns(one, 3)
    cluster = start_cluster("--limits=aws")
    limited = OneShard(cluster.db, streams_client(cluster.endpoint))
    for _ in range(3):
        take_turns(limited, 2)
    with refused("LimitExceededException", "two others"):
        take_turns(limited, 3)
