"""Global tables, across the regions of one `stator dev`."""

import time

import pytest
from harness.backups import back_up, mark_time, restore, set_recovery, wait_until_archived
from harness.certificates import Certificates
from harness.client import create_table, definition, error_of, get, post, put, refused
from harness.cluster import flag, run, wait_for
from harness.feeds import add_index, create_fed_table, index_on, set_expiry
from harness.regions import regions_of, replicas_of, replicate, update_replica, wait_for_replicas
from harness.streams import Consumer, streams_client
from harness.tables import describe, provision
from harness.tenants import ROOT_KEY, Account, User, administer, statement

NAMES = ("us-east-1", "eu-west-1", "ap-south-1")


@pytest.fixture(scope="module")
def regions(start_module_cluster):
    settings = {"ttl_scan_s": 1, "ttl_change_s": 0, "split_size_kb": 64, "feed_backlog_kb": 16}
    with regions_of(start_module_cluster, *NAMES, **settings) as started:
        yield started


def contents(region, table, **options):
    pages = region.db.get_paginator("scan").paginate(TableName=table, **options)
    return {item["pk"]["S"]: item["v"]["S"] for page in pages for item in page["Items"]}


def wait_for_contents(table, expected, *regions, **options):
    for region in regions:
        wait_for(
            lambda region=region: contents(region, table, **options) == expected,
            f"{region.name} to catch up",
        )


def fill(region, table, items):
    puts = [{"PutRequest": {"Item": {"pk": {"S": k}, "v": {"S": v}}}} for k, v in items.items()]
    for first in range(0, len(puts), 25):
        left = {table: puts[first : first + 25]}
        while left:
            left = region.db.batch_write_item(RequestItems=left)["UnprocessedItems"]


def delete(region, table, key):
    region.db.delete_item(TableName=table, Key={"pk": {"S": key}})


def test_a_replica_is_whole_once_it_is_active(regions):
    us, eu, ap = regions
    table = create_fed_table(us.db, index_on("v"))
    items = {f"k{n}": f"{n:0500}" for n in range(300)}
    fill(us, table, items)
    answer = update_replica(us.db, table, "Create", eu.name, MultiRegionConsistency="EVENTUAL")
    assert answer["TableStatus"] == "UPDATING"
    assert answer["GlobalTableVersion"] == "2019.11.21"
    assert answer["Replicas"] == [
        {
            "RegionName": eu.name,
            "ReplicaStatus": "CREATING",
            "ReplicaArn": answer["TableArn"].replace(us.name, eu.name),
            "GlobalSecondaryIndexes": [{"IndexName": "by-v"}],
        }
    ]
    wait_for(lambda: replicas_of(us.db, table) == {eu.name: "ACTIVE"}, "the backfill")
    assert contents(eu, table, ConsistentRead=True) == items
    wait_for_contents(table, items, eu, IndexName="by-v")
    wait_for_replicas(table, us, eu)
    assert describe(eu.db, table)["TableArn"] == answer["Replicas"][0]["ReplicaArn"]
    assert table not in ap.db.list_tables()["TableNames"]


def test_every_region_takes_writes_and_none_echoes(regions):
    table = create_fed_table(regions[0].db, stream=True)
    replicate(table, *regions)
    for region in regions:
        put(region.db, table, "k", region.name)
        wait_for_contents(table, {"k": region.name}, *regions)
    put(regions[0].db, table, "k", regions[-1].name)  # Changes nothing, so it is in no stream.
    delete(regions[0], table, "k")
    wait_for_contents(table, {}, *regions)
    for region in regions:
        wait_for(lambda r=region: not any(r.metric("replication_pending_items", table)), "quiet")
    for region in regions:
        description = describe(region.db, table)
        assert description["ItemCount"] == 0
        stream = Consumer(streams_client(region.endpoint), description["LatestStreamArn"])
        events = [record["eventName"] for record in stream.wait_for(4)]
        assert events == ["INSERT", "MODIFY", "MODIFY", "REMOVE"]


def test_regions_that_are_cut_apart_serve_split_and_converge(regions):
    us, eu, _ = regions
    table = create_table(us.db)
    before = dict.fromkeys(["deleted late", "deleted early", "rewritten"], "old")
    fill(us, table, before)
    replicate(table, us, eu)
    bulk = {f"k{n}": "x" * 1000 for n in range(500)}

    def partitions():
        return len([p for p in us.partitions(table) if p["index"] is None])

    count = partitions()
    with eu.frozen(*eu.names()):
        fill(us, table, bulk | {"deleted late": "us", "rewritten": "us", "unseen": "us"})
        delete(us, table, "deleted early")
        wait_for(lambda: partitions() > count, "a split")
        us.wait_for_lag(table, 1)
        # Their leaders die with all that is owed to the other region.
        us.kill("storage-a1", "storage-b1", "storage-c1")
    delete(eu, table, "deleted late")
    delete(eu, table, "unseen")
    fill(eu, table, {"deleted early": "eu", "rewritten": "old"})
    us.revive("storage-a1", "storage-b1", "storage-c1")
    wait_for_contents(table, bulk | {"deleted early": "eu", "rewritten": "old"}, us, eu)
    wait_for(lambda: set(us.metric("replication_lag_seconds", table)) == {0}, "no lag")


def test_settings_and_expiry_follow(regions):
    us, eu, _ = regions
    table = create_table(us.db, units=(100, 100))
    replicate(table, us, eu)
    put(us.db, table, "stays", "v")
    eu.db.update_table(TableName=table, ProvisionedThroughput=provision(100, 200))
    wait_for(
        lambda: describe(us.db, table)["ProvisionedThroughput"]["WriteCapacityUnits"] == 200,
        "the provision",
    )
    wait_for_replicas(table, us, eu)
    add_index(us.db, table, index_on("v", units=(100, 100)))
    set_expiry(us.db, table)

    def has_followed():
        expiry = eu.db.describe_time_to_live(TableName=table)["TimeToLiveDescription"]
        indexes = describe(eu.db, table).get("GlobalSecondaryIndexes", [])
        return "AttributeName" in expiry and [i["IndexStatus"] for i in indexes] == ["ACTIVE"]

    wait_for(has_followed, "the index and time to live")
    due = {"pk": {"S": "goes"}, "v": {"S": "v"}, "until": {"N": str(int(time.time()) - 1)}}
    eu.db.transact_write_items(
        TransactItems=[
            {"Put": {"TableName": table, "Item": item}}
            for item in (due, {"pk": {"S": "new"}, "v": {"S": "v"}})
        ]
    )
    wait_for_contents(table, {"stays": "v", "new": "v"}, us, eu, IndexName="by-v")


def test_replicas_leave_and_come_back(regions):
    us, eu, ap = regions
    table = create_table(us.db)
    replicate(table, us, eu, ap)
    ap.db.update_table(TableName=table, DeletionProtectionEnabled=True)
    with refused("ValidationException", "protected against deletion"):
        update_replica(eu.db, table, "Delete", ap.name)
    ap.db.update_table(TableName=table, DeletionProtectionEnabled=False)
    answer = update_replica(eu.db, table, "Delete", ap.name)
    assert {r["RegionName"]: r["ReplicaStatus"] for r in answer["Replicas"]}[ap.name] == "DELETING"
    wait_for_replicas(table, us, eu)
    assert table not in ap.db.list_tables()["TableNames"]
    put(us.db, table, "k", "v")
    wait_for_contents(table, {"k": "v"}, eu)

    us.db.delete_table(TableName=table)
    wait_for_replicas(table, eu)
    assert "GlobalTableVersion" not in describe(eu.db, table)
    replicate(table, eu, us)
    assert get(us.db, table, "k") == "v"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"ReplicaUpdates": []}, "length greater than or equal to 1"),
        ({"ReplicaUpdates": [{}]}, "exactly one action"),
        ({"ReplicaUpdates": [{"Create": {"RegionName": n}} for n in NAMES]}, "exactly one action"),
        ({"ReplicaUpdates": [{"Create": {"RegionName": NAMES[0]}}]}, "already"),
        ({"ReplicaUpdates": [{"Create": {"RegionName": "mars-1"}}]}, "not a peer"),
        ({"ReplicaUpdates": [{"Create": {"RegionName": "eu-west-1\0"}}]}, "letters, digits"),
        ({"ReplicaUpdates": [{"Delete": {"RegionName": NAMES[0]}}]}, "its own region"),
        ({"ReplicaUpdates": [{"Delete": {"RegionName": NAMES[1]}}]}, "was not found"),
        ({"ReplicaUpdates": [{"Update": {"RegionName": NAMES[1]}}]}, "does not support"),
        ({"MultiRegionConsistency": "EVENTUAL"}, "Create action"),
        (
            {
                "ReplicaUpdates": [{"Create": {"RegionName": name}} for name in NAMES[1:]],
                "MultiRegionConsistency": "STRONG",
            },
            "does not support MultiRegionConsistency STRONG",
        ),
        (
            {
                "ReplicaUpdates": [{"Create": {"RegionName": NAMES[1]}}],
                "BillingMode": "PROVISIONED",
            },
            "only operation",
        ),
    ],
)
def test_refusals(regions, fields, message):
    db = regions[0].db
    if "refusals" not in db.list_tables()["TableNames"]:
        create_table(db, "refusals")
    with refused("ValidationException", message):
        db.update_table(TableName="refusals", **fields)
    assert replicas_of(db, "refusals") == {}


def test_a_namesake_is_left_alone(regions):
    us, eu, _ = regions
    table = create_table(us.db)
    eu.db.create_table(**definition(table))
    with refused("ValidationException", "same name"):
        update_replica(us.db, table, "Create", eu.name)


@pytest.mark.parametrize("operation", ["CreateGlobalTable", "ListGlobalTables"])
def test_the_legacy_version_is_refused(regions, operation):
    reply = post(regions[0].endpoint, operation, {"GlobalTableName": "orders"})
    assert error_of(reply) == "ValidationException"
    assert "2017.11.29" in reply[1]["message"]


def test_write_quotas_must_be_equal(regions):
    us, eu, _ = regions
    table = create_table(us.db)
    peers = flag(us.commands["router-a1"], "peers")
    endpoint = us.add_router(f"--peers={peers}", "--table_write_units=50000")
    update = {"TableName": table, "ReplicaUpdates": [{"Create": {"RegionName": eu.name}}]}
    reply = post(endpoint, "UpdateTable", update)
    assert error_of(reply) == "ValidationException"
    assert "TableMaxWriteCapacityUnits is 40000" in reply[1]["message"]


def test_tombstones_are_purged_but_not_while_a_region_is_cut_off(start_cluster):
    def purged(region, table):
        return sum(region.metric("tombstones_purged_total", table))

    with regions_of(start_cluster, "a", "b", "c", tombstone_s=1) as (a, b, c):
        table, witness = create_table(a.db), create_table(a.db)
        replicate(table, a, b)
        replicate(witness, a, c)
        fill(a, table, dict.fromkeys(["stays", "goes", "goes too"], "v"))
        with b.frozen(*b.names()):
            delete(a, table, "goes")
            delete(a, table, "goes too")
            # These are younger, so the turn of the two above has come and gone.
            for count in (1, 2):
                delete(a, witness, str(count))
                wait_for(lambda count=count: purged(a, witness) >= count, "the witness's purge")
            assert purged(a, table) == 0
        for region in (a, b):
            wait_for(lambda r=region: purged(r, table) >= 2, "purges")
        wait_for_contents(table, {"stays": "v"}, a, b)
    alone = run("stator", "dev", "--port=0", f"--dir={a.folder.parent}", "--regions=a")
    assert "holds several regions" in alone.stderr


def test_a_replica_belongs_to_the_same_account_and_is_filled_over_tls(start_cluster, tmp_path):
    tls = Certificates(tmp_path).peer_settings()
    with regions_of(start_cluster, "a", "b", key=ROOT_KEY, **tls) as (a, b):
        account = Account(a)
        db = account.owner.db
        table = create_table(db, units=(10, 10))
        put(db, table, "k", "v")
        with refused("AccessDeniedException", "CreateTableReplica"):
            update_replica(account.user(statement("Allow", "UpdateTable")).db, table, "Create", "b")
        with refused("ValidationException", f"no account {account.id}"):
            update_replica(db, table, "Create", "b")
        administer(b, "CreateAccount", Name="twin", Id=account.id, WriteUnits=5)
        with refused("LimitExceededException", "above its limit of 5"):
            update_replica(db, table, "Create", "b")
        administer(b, "UpdateAccount", Account="twin", WriteUnits=10)
        update_replica(db, table, "Create", "b")
        wait_for(lambda: replicas_of(db, table) == {"b": "ACTIVE"}, "the replica")
        made = administer(b, "CreateKey", Account="twin", User="owner")
        assert get(User(b.endpoint, (made["key"]["id"], made["secret"])).db, table, "k") == "v"
        assert b.db.list_tables()["TableNames"] == []


def test_a_backup_of_a_global_table_restores_an_ordinary_one(regions):
    us, eu, _ = regions
    table = create_table(us.db)
    replicate(table, us, eu)
    fill(us, table, {"stays": "v", "goes": "v"})
    delete(us, table, "goes")
    delete(us, table, "never was")
    wait_for_contents(table, {"stays": "v"}, eu)
    restored = restore(eu.db, BackupArn=back_up(eu.db, table))
    assert replicas_of(eu.db, restored) == {}
    assert contents(eu, restored) == {"stays": "v"}


def test_a_restore_lacks_what_had_yet_to_arrive(regions):
    us, eu, _ = regions
    table = create_table(us.db)
    replicate(table, us, eu)
    put(eu.db, table, "before", "v")
    set_recovery(eu.db, table)
    late = {f"k{n}": "v" for n in range(20)}
    # With no round of the archive in between, nothing else dates them after the moment.
    with eu.frozen(*eu.names("autoadmin")):
        with eu.frozen(*eu.names("storage")):
            fill(us, table, late)
            moment = mark_time()
            time.sleep(1)
        wait_for_contents(table, late | {"before": "v"}, eu)
    wait_until_archived(eu.db, table)
    restored = restore(eu.db, SourceTableName=table, RestoreDateTime=moment)
    assert contents(eu, restored) == {"before": "v"}


def test_arrivals_wait_for_an_archive_that_is_too_far_behind(start_cluster):
    with regions_of(start_cluster, "a", "b", archive_backlog_mb=1, limits="hardware") as (a, b):
        table = create_table(a.db, units=(10, 10))
        replicate(table, a, b)
        set_recovery(b.db, table)
        items = {f"k{n}": "x" * 300_000 for n in range(10)}
        with b.frozen(*b.names("autoadmin")):
            fill(a, table, items)
            a.wait_for_lag(table, 2)
            assert len(contents(b, table)) < len(items)
        wait_for_contents(table, items, b)


def test_the_only_whole_replica_outlives_its_removal(start_cluster):
    with regions_of(start_cluster, "a", "b", request_timeout_ms=6000) as (a, b):
        table = create_table(a.db)
        put(a.db, table, "k", "v")
        # So nothing is sent to the newcomer, which is told of itself all the same.
        a.stop_peering("storage")
        update_replica(a.db, table, "Create", "b")
        wait_for(lambda: table in b.db.list_tables()["TableNames"], "the new replica")
        wait_for(lambda: replicas_of(b.db, table) == {"a": "ACTIVE"}, "it to know its source")

        def is_removed():
            update = {"TableName": table, "ReplicaUpdates": [{"Delete": {"RegionName": "a"}}]}
            return post(b.endpoint, "UpdateTable", update)[0] == 200

        with a.frozen(*a.names("autoadmin")):
            wait_for(is_removed, "the removal")
        wait_for(lambda: replicas_of(b.db, table) == {}, "the source to leave")
        assert replicas_of(a.db, table) == {}
        assert get(a.db, table, "k") == "v"


@pytest.mark.parametrize("peers", ["eu", "eu=nowhere", "e/u=h:1", "eu=h:1 eu=h:2"])
def test_bad_peers_stop_a_daemon(peers):
    result = run("stator-autoadmin", "--az=a", "--metadata=127.0.0.1:1", f"--peers={peers}")
    assert result.returncode != 0
    assert "in --peers" in result.stderr
