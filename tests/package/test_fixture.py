"""This build opens the folders that earlier ones wrote.

The daemons' clocks are set with libfaketime, so today's date does not matter: once to when the
fixture was made, and once to years later, when its stream, tokens and history have run out.
"""

import json
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import fixture_contents as kept
import pytest
from fixture_contents import EVENTS, IMPORTED, ORDERS, PRIVATE, SHARED
from harness import backups, feeds
from harness.client import dynamodb, get, put, refused
from harness.cluster import Cluster, run, wait_for
from harness.regions import regions_of
from harness.tables import describe
from harness.tenants import DENIED

FIXTURES = sorted(kept.FOLDER.glob("format-*.tar.xz"))
# Time to live ignores what expired more than five years ago.
YEARS_S = 3 * 365 * kept.DAY_S


@contextmanager
def opened(fixture, folder, age_s, *, archive_only=False):
    subprocess.run(["tar", "-xf", fixture, "-C", folder], check=True)
    facts = json.loads((folder / "facts.json").read_text())
    if archive_only:
        for daemon in folder.glob("*/*-[abc]1/"):
            shutil.rmtree(daemon)
    offset_s = round(facts["made"] + age_s - time.time())
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    clock = {"LD_PRELOAD": str(library), "FAKETIME": f"{offset_s:+}", "DONT_FAKE_MONOTONIC": "1"}

    def start(*options, **settings):
        dev = Cluster(folder, *options, key=tuple(facts["root"]), **settings)
        dev.env |= clock
        stack.callback(dev.close)
        return dev.start()

    def signing_time():
        return datetime.now(UTC) + timedelta(seconds=offset_s)

    with ExitStack() as stack:
        stack.enter_context(mock.patch("botocore.auth.get_current_datetime", signing_time))
        home, away = stack.enter_context(regions_of(start, *kept.REGIONS, ttl_scan_s=1))
        home.env |= clock
        yield SimpleNamespace(
            home=home, away=away, db=home.db, facts=facts, is_old=age_s == YEARS_S
        )


@pytest.fixture(scope="module", params=FIXTURES, ids=lambda path: path.name.partition(".")[0])
def fixture(request):
    return request.param


@pytest.fixture(scope="module", params=[10, YEARS_S], ids=["at once", "years later"])
def old(request, fixture, tmp_path_factory):
    with opened(fixture, tmp_path_factory.mktemp("fixture"), request.param) as cluster:
        yield cluster


def orders_at(stage):
    return feeds.by_key(kept.orders_at(stage))


def test_items_and_indexes(old):
    assert feeds.table_contents(old.db, ORDERS) == orders_at(2)
    assert len([p for p in old.home.partitions(ORDERS) if p["index"] is None]) > 1
    assert len(feeds.wait_until_index_matches(old.db, ORDERS, "state")) == len(orders_at(2)) - 1
    log = {"KeyConditionExpression": "pk = :p", "ExpressionAttributeValues": {":p": {"S": "log"}}}
    assert old.db.query(TableName=EVENTS, **log)["Items"] == kept.events()
    assert (
        old.db.query(TableName=EVENTS, IndexName="by-rank", **log)["Items"] == kept.events()[::-1]
    )
    arn = describe(old.db, EVENTS)["TableArn"]
    assert old.db.list_tags_of_resource(ResourceArn=arn)["Tags"] == kept.TAGS
    assert feeds.table_contents(old.db, IMPORTED) == feeds.by_key([kept.order(1, "new")])


def test_what_lasts_only_a_while(old):
    if old.is_old:
        for region in (old.home, old.away):
            wait_for(lambda db=region.db: not get(db, SHARED, "lapses"), "the item to expire")
        return
    assert get(old.db, SHARED, "lapses") == "3"
    old.db.transact_write_items(**kept.payment())
    replay = feeds.Replay(old.home, ORDERS)
    wait_for(lambda: replay.advance() == orders_at(2), "the stream to rebuild its table")
    then = {"SourceTableName": ORDERS, "RestoreDateTime": old.facts["moment"]}
    assert backups.restored_contents(old.db, **then) == orders_at(1)
    job = old.db.describe_import(ImportArn=old.facts["import"])["ImportTableDescription"]
    assert job["ImportStatus"] == "COMPLETED"
    assert [job["ExportStatus"] for job in old.db.list_exports()["ExportSummaries"]] == [
        "COMPLETED"
    ]


def test_the_backup_and_the_latest_moment(old):
    assert backups.restored_contents(old.db, BackupArn=old.facts["backup"]) == orders_at(0)
    wait_for(lambda: "LatestRestorableDateTime" in backups.recovery_of(old.db, ORDERS), "recovery")
    latest = {"SourceTableName": ORDERS, "UseLatestRestorableTime": True}
    assert backups.restored_contents(old.db, **latest) == orders_at(2)


def test_keys_and_policies(old):
    owner, reader, barred = (
        dynamodb(old.home.endpoint, old.facts[user]) for user in ("owner", "reader", "barred")
    )
    assert owner.list_tables()["TableNames"] == [PRIVATE]
    assert get(reader, PRIVATE, "key") == "value"
    with refused(DENIED):
        put(reader, PRIVATE, "key", "other")
    with refused(DENIED, "resource-based policy"):
        get(barred, PRIVATE, "key")


def test_the_regions_go_on_replicating(old):
    assert (get(old.away.db, SHARED, "from home"), get(old.db, SHARED, "deleted")) == ("1", None)
    put(old.away.db, SHARED, "new", "4")
    wait_for(lambda: get(old.db, SHARED, "new") == "4", "the write to arrive")


def test_a_new_cluster_reads_the_archive_alone(fixture, tmp_path):
    with opened(fixture, tmp_path, YEARS_S, archive_only=True) as new:
        assert new.db.list_tables()["TableNames"] == []
        assert new.home.command("archive", "adopt").returncode == 0
        assert backups.restored_contents(new.db, BackupArn=new.facts["backup"]) == orders_at(0)


def test_this_builds_format_has_a_fixture():
    number = run("stator", "--version").stdout.split()[-1]
    assert kept.FOLDER / f"format-{number}.tar.xz" in FIXTURES, "run scripts/fixture"
