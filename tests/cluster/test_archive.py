"""The archive through killed daemons, a lost cluster, damage and an outage."""

import random
import shutil
import time
from functools import partial

import pytest
from botocore.exceptions import ClientError
from harness.backups import (
    back_up,
    enable_recovery,
    mark_time,
    restore,
    restored_contents,
    set_recovery,
    wait_until_archived,
)
from harness.client import create_table, dynamodb, put, refused
from harness.cluster import wait_for
from harness.feeds import create_fed_table, index_on, table_contents
from harness.items import item, put_all
from harness.regions import regions_of, replicate

SMALL = {"archive_every_ms": 200, "archive_object_kb": 16}
# The archive advances only when a request hurries it.
UNHURRIED = {"archive_every_ms": 3600000}


def churn(db, table, rng, count=100, size=300):
    keys = rng.sample(range(10 * count), count)
    put_all(db, table, (item(pk=str(key), filler=rng.randbytes(size).hex()) for key in keys))
    for key in keys[:5]:
        db.delete_item(TableName=table, Key=item(pk=str(key)))


def restorable_id(cluster, table):
    lines = [line.split() for line in cluster.command("archive", "list").stdout.splitlines()]
    (found,) = (words[0] for words in lines if words[-1] == table and "-" not in words)
    return found


def test_restores_span_killed_leaders_splits_and_snapshots(start_cluster):
    cluster = start_cluster(
        "--limits=hardware", split_size_kb=96, snapshot_after_kb=128, snapshot_gap_s=0, **SMALL
    )
    db, rng = cluster.db, random.Random(1)
    table = create_table(db, units=(1, 1))
    churn(db, table, rng)
    set_recovery(db, table)
    past = []
    for find_victim in (lambda: cluster.leaders(table)[0], cluster.active_autoadmin):
        churn(db, table, rng)
        past.append((mark_time(), table_contents(db, table)))
        victim = find_victim()
        churn(db, table, rng)
        cluster.kill(victim)
        churn(db, table, rng)
        past.append((mark_time(), table_contents(db, table)))
        cluster.revive(victim)
    wait_until_archived(db, table)
    assert len(cluster.partitions(table)) > 2
    assert len(list(cluster.folder.glob("archive/tables/*/manifests/*"))) > 2
    for moment, contents in past:
        assert restored_contents(db, SourceTableName=table, RestoreDateTime=moment) == contents
    result = cluster.command("verify", table)
    assert result.returncode == 0, result
    assert sum(int(line.split()[-2]) for line in result.stdout.splitlines()) == len(past[-1][1])


def test_a_new_cluster_restores_from_the_archive_alone(start_cluster, tmp_path):
    old = start_cluster("--limits=hardware", archive=tmp_path, **SMALL)
    rng = random.Random(2)
    table = create_fed_table(old.db, index_on("filler", "KEYS_ONLY"))
    churn(old.db, table, rng)
    arn, backed_up = back_up(old.db, table), table_contents(old.db, table)
    set_recovery(old.db, table)
    churn(old.db, table, rng)
    earlier = table_contents(old.db, table)
    second = int(time.time()) + 1
    wait_for(lambda: time.time() > second + 0.02, "the next second")
    churn(old.db, table, rng)
    latest = table_contents(old.db, table)
    wait_until_archived(old.db, table)
    old.kill(*old.names())
    old.stop()
    for folder in old.folder.glob("*/"):
        shutil.rmtree(folder)
    objects = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    new = start_cluster("--limits=hardware", archive=tmp_path)
    assert new.db.list_tables()["TableNames"] == []
    assert new.command("archive", "adopt").returncode == 0
    source = restorable_id(new, table)
    when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))
    for words, contents in (([table], latest), (["earlier", "--time", when], earlier)):
        result = new.command("archive", "restore", source, *words)
        assert result.returncode == 0, result
        assert table_contents(new.db, words[0]) == contents
    assert new.db.scan(TableName=table, IndexName="by-filler")["Count"] == len(latest)
    assert [b["BackupArn"] for b in new.db.list_backups()["BackupSummaries"]] == [arn]
    assert restored_contents(new.db, BackupArn=arn) == backed_up
    new.db.delete_backup(BackupArn=arn)
    assert new.db.list_backups()["BackupSummaries"] == []
    assert objects == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


def test_a_damaged_or_missing_object_is_named_and_no_table_is_left(start_cluster):
    cluster = start_cluster("--limits=hardware", **SMALL)
    db, rng, archive = cluster.db, random.Random(3), cluster.folder / "archive"
    table = create_table(db, units=(1, 1))
    churn(db, table, rng)
    set_recovery(db, table)
    churn(db, table, rng)
    wait_until_archived(db, table)
    source = restorable_id(cluster, table)
    for ending in ("items", "changes", "manifest"):
        path = max(archive.rglob(f"*.{ending}"))
        sound = path.read_bytes()
        flipped = sound[:20] + bytes([sound[20] ^ 1]) + sound[21:]
        for fault, spoil in (("damaged", flipped), ("missing", None)):
            path.write_bytes(spoil) if spoil else path.unlink()
            report = f"{path.relative_to(archive)} is {fault}"
            result = cluster.command("archive", "restore", source, f"{ending}-{fault}")
            assert result.returncode == 1
            assert report in result.stderr
            wait_for(lambda: db.list_tables()["TableNames"] == [table], "the target to go")
        result = cluster.command("verify", table)
        assert result.returncode == 1
        assert report in result.stdout
        path.write_bytes(sound)
    assert table_contents(db, restore(db, SourceTableName=table)) == table_contents(db, table)


def test_archiving_waits_for_a_newest_manifest_that_is_missing(start_cluster):
    cluster = start_cluster("--limits=hardware", **SMALL)
    db = cluster.db
    table = create_table(db, units=(1, 1))
    set_recovery(db, table)
    put(db, table, "trimmed", "1")
    for _ in range(2):  # By then the partition has been told to trim.
        wait_until_archived(db, table)
    newest = min(cluster.folder.glob("archive/tables/*/manifests/*/*"))
    sound = newest.read_bytes()
    newest.unlink()
    cluster.kill(cluster.active_autoadmin())
    put(db, table, "kept", "2")
    report = f"{newest.name} is missing"
    wait_for(lambda: any(report in cluster.log(n) for n in cluster.names("autoadmin")), "a report")
    with refused("InvalidRestoreTimeException"):
        restore(db, SourceTableName=table)
    newest.write_bytes(sound)
    wait_until_archived(db, table)
    assert sorted(restored_contents(db, SourceTableName=table)) == ["kept", "trimmed"]


def test_an_outage_stops_neither_splits_nor_writes_until_the_backlog_is_full(start_cluster):
    cluster = start_cluster("--limits=hardware", split_size_kb=128, archive_backlog_mb=1, **SMALL)
    db, archive = cluster.db, cluster.folder / "archive"
    table = create_table(db, units=(1, 1))
    set_recovery(db, table)
    archive.rename(cluster.folder / "away")
    archive.write_text("not a folder")
    churn(db, table, random.Random(4), count=300)
    wait_for(lambda: len(cluster.partitions(table)) > 1, "a split")
    moment, contents = mark_time(), table_contents(db, table)

    hasty, written = dynamodb(cluster.add_router("--request_timeout_ms=2000")), []

    def write_on():
        for number in range(100):
            put(hasty, table, "hot", f"{number:>50000}")
            written.append(number)

    with pytest.raises(ClientError):
        write_on()
    assert 5 < len(written) < 15
    wait_for(lambda: "not being archived" in cluster.command("status").stdout, "the status")
    assert cluster.command("status").stdout.startswith("DEGRADED")
    pending = db.create_backup(TableName=table, BackupName="pending")["BackupDetails"]
    assert pending["BackupStatus"] == "CREATING"
    with refused("ResourceInUseException", "backed up"):
        db.delete_table(TableName=table)

    archive.unlink()
    (cluster.folder / "away").rename(archive)
    put(db, table, "hot", "again")
    wait_until_archived(db, table)
    assert restored_contents(db, SourceTableName=table, RestoreDateTime=moment) == contents
    wait_for(lambda: cluster.command("status").returncode == 0, "the status to clear")


def test_a_deleted_table_comes_back_with_its_last_writes(start_cluster):
    cluster = start_cluster("--limits=hardware", **UNHURRIED)
    db = cluster.db
    table = create_table(db, units=(1, 1))
    enable_recovery(db, table)
    churn(db, table, random.Random(5))
    contents = table_contents(db, table)
    db.delete_table(TableName=table)
    cluster.kill(cluster.active_autoadmin())
    cluster.active_autoadmin()
    result = cluster.command("archive", "restore", restorable_id(cluster, table), "again")
    assert result.returncode == 0, result
    assert table_contents(db, "again") == contents


def test_another_regions_writes_keep_their_times_and_heed_the_backlog(start_cluster):
    start = partial(start_cluster, "--limits=hardware", archive_backlog_mb=1, **UNHURRIED)
    with regions_of(start, "us-east-1", "eu-west-1") as (us, eu):
        table = create_table(us.db, units=(1, 1))
        replicate(table, us, eu)
        enable_recovery(eu.db, table)
        with eu.frozen(*eu.names("storage")):
            put(us.db, table, "first", "v")  # The rest gather in one batch behind it.
            mark_time()
            put_all(us.db, table, (item(pk=f"early-{n}") for n in range(19)))
            moment, early = mark_time(), table_contents(us.db, table)
            put_all(us.db, table, (item(pk=f"late-{n}") for n in range(20)))

        def count():
            return len(table_contents(eu.db, table))

        wait_for(lambda: count() == 40, "the writes to arrive")
        assert restored_contents(eu.db, SourceTableName=table, RestoreDateTime=moment) == early

        put_all(us.db, table, (item(pk=f"large-{n}", v="x" * 50000) for n in range(40)))
        wait_for(lambda: count() >= 60, "the backlog to fill")
        us.wait_for_lag(table, 2)
        assert count() < 80
        set_recovery(eu.db, table, enabled=False)
        wait_for(lambda: count() == 80, "the rest")
