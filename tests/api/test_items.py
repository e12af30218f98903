"""PutItem, GetItem and DeleteItem: values, keys and their limits."""

import uuid

import pytest
from harness.client import create_table, error_of, get, post, put, refused
from harness.cluster import wait_for

KEY = {"pk": {"S": "key"}}
ITEM_BYTES_MAX = 400 * 1024


def round_trip(db, table, value):
    db.put_item(TableName=table, Item=KEY | {"v": value})
    return db.get_item(TableName=table, Key=KEY, ConsistentRead=True)["Item"]["v"]


def nested(depth):
    return {"S": "core"} if depth == 1 else {"L": [nested(depth - 1)]}


def test_put_get_and_delete(db, table):
    key = {"pk": {"S": "cycle"}}
    first, second = key | {"a": {"N": "1"}}, key | {"b": {"N": "2"}}
    old = {"TableName": table, "ReturnValues": "ALL_OLD"}
    assert get(db, table, "cycle") is None
    assert "Attributes" not in db.put_item(Item=first, **old)
    assert db.put_item(Item=second, **old)["Attributes"] == first
    assert "Attributes" not in db.put_item(TableName=table, Item=second)
    wait_for(lambda: db.get_item(TableName=table, Key=key).get("Item") == second, "the item")
    assert db.delete_item(Key=key, **old)["Attributes"] == second
    assert "Attributes" not in db.delete_item(Key=key, **old)
    assert get(db, table, "cycle") is None


@pytest.mark.parametrize(
    "value",
    [
        {"S": ""},
        {"S": '"\\/\0\x1f\x7f\n é 日本 😀' * 3},
        {"N": "-12.5"},
        *({"B": bytes(range(256))[:size]} for size in (0, 1, 2, 3, 256)),
        {"BOOL": True},
        {"BOOL": False},
        {"NULL": True},
        {"L": []},
        {"M": {}},
        {"L": [{"S": "["}, {"S": "["}, {"NULL": True}, {"M": {"{": {"L": [{"N": "1"}]}}}]},
        {"M": {"a\0b": {"B": b"\0"}, "a": {"SS": ["x"]}, "é": {"M": {}}}},
        nested(32),
    ],
)
def test_values_come_back_as_they_went(db, table, value):
    assert round_trip(db, table, value) == value


@pytest.mark.parametrize(
    ("kind", "members"),
    [("SS", ["b", "", "a"]), ("NS", ["10", "-1", "0", "0.5"]), ("BS", [b"\xff", b"", b"\0"])],
)
def test_sets_keep_their_members(db, table, kind, members):
    assert sorted(round_trip(db, table, {kind: members})[kind]) == sorted(members)


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("-0.00", "0"),
        ("0e999999999999999999999", "0"),
        ("+007.500", "7.5"),
        (".5", "0.5"),
        ("5.", "5"),
        ("-1.5E+3", "-1500"),
        ("15e-4", "0.0015"),
        ("9" * 38, "9" * 38),
        ("1" + "0" * 100, "1" + "0" * 100),
        ("9." + "9" * 37 + "e125", "9" * 38 + "0" * 88),
        ("-1e-130", "-0." + "0" * 129 + "1"),
    ],
)
def test_numbers_are_exact_and_normalized(db, table, given, stored):
    assert round_trip(db, table, {"N": given}) == {"N": stored}


NOT_NUMBERS = ["", " 1", "1 ", ".", "-", "1e", "1e+", "1.2.3", "NaN", "Infinity", "0x1", "١"]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        *(({"N": text}, "cannot be converted to a numeric value") for text in NOT_NUMBERS),
        ({"N": "1" * 39}, "more than 38 significant digits"),
        ({"N": "1e126"}, "Number overflow"),
        ({"N": "1e99999999999999999999"}, "Number overflow"),
        ({"N": "1e-131"}, "Number underflow"),
        ({}, "AttributeValue is empty"),
        ({"S": "a", "N": "1"}, "more than one datatypes"),
        ({"NULL": False}, "must have the value of true"),
        ({"SS": []}, "may not be empty"),
        ({"NS": []}, "may not be empty"),
        ({"BS": []}, "should not be empty"),
        ({"SS": ["a", "b", "a"]}, "duplicates"),
        ({"NS": ["1", "1.0"]}, "duplicates"),
        ({"M": {"": {"S": "a"}}}, "Empty attribute name"),
        (nested(33), "Nesting Levels"),
    ],
)
def test_a_bad_value(db, table, value, message):
    with refused("ValidationException", message):
        round_trip(db, table, value)


def test_the_size_limit_is_exact(db, table):
    room = ITEM_BYTES_MAX - len("pk" + "key" + "v")
    # Control characters are six times as long in JSON, which must not count.
    assert round_trip(db, table, {"S": "\1" * room}) == {"S": "\1" * room}
    assert round_trip(db, table, {"B": b"x" * room}) == {"B": b"x" * room}
    with refused("ValidationException", "Item size has exceeded"):
        round_trip(db, table, {"S": "x" * (room - 1) + "é"})


@pytest.mark.parametrize(("kind", "encode"), [("S", str), ("B", str.encode)])
def test_keys_of_full_length_differ_in_their_last_byte(db, kind, encode):
    table = create_table(db, types=kind * 2)

    def key(partition, sort):
        return {"pk": {kind: encode(partition)}, "sk": {kind: encode(sort)}}

    keys = [
        key("p" * 2047 + last, "s" * length + end)
        for last in "ab"
        for length in (0, 484, 485, 511, 1023)
        for end in "\0b"
    ]
    items = [each | {"v": {"N": str(i)}} for i, each in enumerate(keys)]
    for item in items:
        db.put_item(TableName=table, Item=item)
    db.delete_item(TableName=table, Key=keys[-1])
    found = [db.get_item(TableName=table, Key=k, ConsistentRead=True).get("Item") for k in keys]
    assert found == [*items[:-1], None]
    for bad, message in [
        (key("p" * 2049, "s"), "Size of hashkey"),
        (key("p", "s" * 1025), "size of all range keys"),
        (key("p", ""), "cannot contain an empty"),
    ]:
        with refused("ValidationException", message):
            db.put_item(TableName=table, Item=bad)


def test_a_lone_partition_key_of_full_length(db, table):
    put(db, table, "é" * 1024, "value")
    assert get(db, table, "é" * 1024) == "value"


def test_equal_numbers_are_one_key(db):
    table = create_table(db, types="NN")
    db.put_item(TableName=table, Item={"pk": {"N": "100"}, "sk": {"N": "-0"}})
    key = {"pk": {"N": "1.0e2"}, "sk": {"N": "0.0"}}
    assert "Item" in db.get_item(TableName=table, Key=key, ConsistentRead=True)


@pytest.mark.parametrize(
    "key", [{}, {"pk": {"N": "1"}}, {"id": {"S": "a"}}, KEY | {"v": {"S": "a"}}]
)
def test_a_key_must_match_the_schema(db, table, key):
    for call in (db.get_item, db.delete_item):
        with refused("ValidationException", "does not match the schema"):
            call(TableName=table, Key=key)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Item": {"v": {"S": "a"}}}, "Missing the key pk"),
        ({"Item": {"pk": {"N": "1"}}}, "Type mismatch for key pk expected: S actual: N"),
        ({"Item": {"pk": {"S": ""}}}, "cannot contain an empty string"),
        ({"ReturnValues": "ALL_NEW"}, "can only be ALL_OLD or NONE"),
        ({"ReturnValues": ""}, "enum value set"),
    ],
)
def test_a_bad_put(db, table, change, message):
    with refused("ValidationException", message):
        db.put_item(**{"TableName": table, "Item": KEY} | change)


def test_consumed_capacity(db, table):
    def units(call, **arguments):
        reply = call(TableName=table, ReturnConsumedCapacity="TOTAL", **arguments)
        return reply["ConsumedCapacity"]["CapacityUnits"]

    key = {"pk": {"S": "units"}}
    assert units(db.get_item, Key=key) == 0.5
    assert units(db.put_item, Item=key | {"v": {"S": "x" * 4096}}) == 5
    assert units(db.get_item, Key=key, ConsistentRead=True) == 2
    assert units(db.delete_item, Key=key) == 5


def test_a_repeated_invocation_is_applied_once(cluster, db, table):
    def send(endpoint, value, invocation):
        item = {"pk": {"S": "once"}, "v": {"S": value}}
        body = {"TableName": table, "Item": item, "ReturnValues": "ALL_OLD"}
        return post(endpoint, "PutItem", body, {"amz-sdk-invocation-id": invocation})

    other = cluster.add_router()
    invocation = str(uuid.uuid4())
    put(db, table, "once", "before")
    first = send(cluster.endpoint, "repeated", invocation)
    put(db, table, "once", "after")
    assert send(cluster.endpoint, "repeated", invocation) == first
    assert send(other, "repeated", invocation) == first
    assert get(db, table, "once") == "after"

    assert error_of(send(other, "another body", invocation)) is None
    assert get(db, table, "once") == "another body"
    assert error_of(send(other, "repeated", str(uuid.uuid4()))) is None
    assert get(db, table, "once") == "repeated"
