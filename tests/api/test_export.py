"""ExportTableToPointInTime, DescribeExport and ListExports."""

from datetime import datetime

import pytest
from harness.backups import enable_recovery, wait_until_archived
from harness.client import create_table, refused
from harness.feeds import by_key, table_contents
from harness.items import INVALID, item
from harness.tables import describe
from harness.transfers import (
    export_items,
    finish_export,
    run_import,
    table_of,
)

BEFORE = [item(pk=str(i), v=i, filler="x" * 1000) for i in range(100)]
CHANGED, ADDED = item(pk="1", v="last"), item(pk="new")


@pytest.fixture(scope="module")
def cluster(start_module_cluster):
    """Its exports have several files."""
    return start_module_cluster("--limits=hardware", job_step_kb=1)


@pytest.fixture(scope="module")
def db(cluster):
    return cluster.db


@pytest.fixture(scope="module")
def history(db):
    """A table's ARN, and the times before and after some changes to it."""
    table = create_table(db)
    for one in BEFORE:
        db.put_item(TableName=table, Item=one)
    enable_recovery(db, table)
    before = wait_until_archived(db, table)
    for one in (item(pk="1", v="first"), CHANGED, ADDED, item(pk="brief")):
        db.put_item(TableName=table, Item=one)
    for key in ("brief", "2"):
        db.delete_item(TableName=table, Key=item(pk=key))
    return describe(db, table)["TableArn"], before, wait_until_archived(db, table)


def export(cluster, arn, **members):
    started = cluster.db.export_table_to_point_in_time(TableArn=arn, S3Bucket="bucket", **members)
    done = finish_export(cluster.db, started)
    return done, *export_items(
        lambda key: (cluster.folder / "buckets/bucket" / key).read_bytes(), done
    )


def test_a_full_export_is_the_table_at_its_time_and_imports_again(cluster, db, history):
    arn, before, _ = history
    done, summary, files, lines = export(cluster, arn, S3Prefix="full", ExportTime=before)
    assert by_key([line["Item"] for line in lines]) == by_key(BEFORE)
    assert len(files) > 1
    folder = f"full/AWSDynamoDB/{done['ExportArn'].rpartition('/')[2]}"
    assert done["ExportManifest"] == f"{folder}/manifest-summary.json"
    assert datetime.fromisoformat(summary["exportTime"]) == done["ExportTime"]
    assert (summary["exportArn"], summary["tableArn"]) == (done["ExportArn"], arn)
    assert summary["tableId"] == done["TableId"] == describe(db, arn)["TableId"]
    assert table_contents(db, table_of(run_import(db, "bucket", f"{folder}/data/"))) == by_key(
        BEFORE
    )

    *_, lines = export(cluster, arn)
    assert by_key([line["Item"] for line in lines]) == table_contents(db, arn)


@pytest.mark.parametrize("view", ["NEW_AND_OLD_IMAGES", "NEW_IMAGE"])
def test_an_incremental_export_has_the_net_change_to_each_item(cluster, history, view):
    arn, before, after = history
    period = {"ExportFromTime": before, "ExportToTime": after, "ExportViewType": view}
    done, summary, files, lines = export(
        cluster, arn, ExportType="INCREMENTAL_EXPORT", IncrementalExportSpecification=period
    )
    for line in lines:
        assert before <= int(line.pop("Metadata")["WriteTimestampMicros"]["N"]) / 1e6 < after
    old = (lambda i: {"OldImage": BEFORE[i]}) if "OLD" in view else (lambda _: {})
    assert sorted(lines, key=lambda line: line["Keys"]["pk"]["S"]) == [
        {"Keys": item(pk="1"), "NewImage": CHANGED} | old(1),
        {"Keys": item(pk="2")} | old(2),
        {"Keys": item(pk="new"), "NewImage": ADDED},
    ]
    assert (summary["outputView"], summary["exportType"]) == (view, done["ExportType"])
    assert files[0]["dataFileS3Key"].startswith("AWSDynamoDB/data/")


def test_a_client_token_names_one_export_which_is_listed(cluster, db, history):
    arn = history[0]
    done = export(cluster, arn, ClientToken="once")[0]
    assert export(cluster, arn, ClientToken="once")[0] == done
    with refused("ExportConflictException"):
        export(cluster, arn, ClientToken="once", S3Prefix="other")
    summary = {name: done[name] for name in ("ExportArn", "ExportStatus", "ExportType")}
    assert db.list_exports(TableArn=arn)["ExportSummaries"].count(summary) == 1
    assert db.list_exports(TableArn=f"{arn}-other")["ExportSummaries"] == []


def test_refusals(cluster, db, history):
    arn, before, after = history
    backwards = {"ExportFromTime": after, "ExportToTime": before}
    for code, members in [
        (INVALID, {"ExportFormat": "ION"}),
        (INVALID, {"S3Prefix": ".."}),
        (INVALID, {"ExportType": "INCREMENTAL_EXPORT"}),
        ("InvalidExportTimeException", {"ExportTime": before - 3600}),
        ("InvalidExportTimeException", {"ExportTime": after + 3600}),
        (
            "InvalidExportTimeException",
            {"ExportType": "INCREMENTAL_EXPORT", "IncrementalExportSpecification": backwards},
        ),
    ]:
        with refused(code):
            export(cluster, arn, **members)
    with refused("PointInTimeRecoveryUnavailableException"):
        export(cluster, create_table(db))
    with refused("TableNotFoundException"):
        export(cluster, "no-such-table")
    with refused("ExportNotFoundException"):
        db.describe_export(ExportArn=f"{arn}/export/01234567890123-a1b2c3d4")


def test_a_damaged_archive_fails_the_export_by_name(cluster, db):
    table = create_table(db)
    db.put_item(TableName=table, Item=ADDED)
    shelves = cluster.folder / "archive/tables"
    others = set(shelves.glob("*"))
    enable_recovery(db, table)
    [ours] = set(shelves.glob("*")) - others
    victim = next(ours.rglob("*.items"))
    victim.write_bytes(victim.read_bytes()[:-1])
    done = finish_export(db, db.export_table_to_point_in_time(TableArn=table, S3Bucket="failed"))
    assert (done["ExportStatus"], done["FailureCode"]) == ("FAILED", "DamagedArchive")
    assert victim.name in done["FailureMessage"]
    assert not list((cluster.folder / "buckets/failed").rglob("manifest-*"))
