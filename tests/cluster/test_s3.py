"""Objects in a real S3 server, and in a stand-in for the faults that one cannot be made to have."""

import base64
import random
import subprocess
from contextlib import contextmanager

import pytest
from harness.backups import back_up, enable_recovery, restored_contents
from harness.client import create_table, refused
from harness.cluster import BIN, PATIENCE_S, Cluster, environment
from harness.feeds import by_key, table_contents
from harness.items import INVALID, item, put_all
from harness.s3 import KEY, s3_environment, seaweed
from harness.stand_in import Handler, serving
from harness.transfers import (
    assert_failed,
    export_items,
    finish_export,
    json_lines,
    run_import,
    start_import,
    table_of,
)

ITEMS = [item(pk=str(i), filler=f"{i:05}" * 1000) for i in range(1000)]


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("seaweed"), "data", "kept") as client:
        yield client


@contextmanager
def cluster_on(folder, endpoint, key=KEY, **settings):
    cluster = Cluster(folder, "--limits=hardware", buckets="s3", log_level="debug", **settings)
    cluster.env |= s3_environment(endpoint, key)
    try:
        yield cluster.start()
    finally:
        cluster.close()
    for text in (*map(cluster.log, cluster.commands), str(cluster.commands)):
        assert key[1] not in text


@pytest.fixture(scope="module")
def db(s3, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with cluster_on(folder, s3.meta.endpoint_url, archive="s3://kept/a", s3_part_mb=5) as cluster:
        yield cluster.db


def test_s3_keeps_the_promises_of_every_store(s3):
    # As a killed writer leaves one. The next to write that key aborts it, and no other.
    s3.create_multipart_upload(Bucket="data", Key="contract/large")
    s3.create_multipart_upload(Bucket="data", Key="contract/larger")
    result = subprocess.run(
        [BIN.parent / "tests/unit/objects_test", "s3://data/contract"],
        env=environment(**s3_environment(s3.meta.endpoint_url), STATOR_S3_PART_MB="5"),
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE_S,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    uploads = s3.list_multipart_uploads(Bucket="data")["Uploads"]
    assert [upload["Key"] for upload in uploads] == ["contract/larger"]


def test_an_import_reads_s3_in_ranges(s3, db):
    s3.put_object(Bucket="data", Key="in put/items+1.json", Body=json_lines(ITEMS))
    done = run_import(db, "data", "in put/")
    assert table_contents(db, table_of(done)) == by_key(ITEMS)


def test_a_large_export_goes_from_an_archive_in_s3_to_s3_in_parts(s3, db):
    table, rng = create_table(db), random.Random(1)
    items = [
        item(pk=str(i), noise=base64.b64encode(rng.randbytes(280_000)).decode()) for i in range(20)
    ]
    for one in items:
        db.put_item(TableName=table, Item=one)
    enable_recovery(db, table)
    started = db.export_table_to_point_in_time(TableArn=table, S3Bucket="data", S3Prefix="out")
    done = finish_export(db, started)
    _, [file], lines = export_items(
        lambda key: s3.get_object(Bucket="data", Key=key)["Body"].read(), done
    )
    assert by_key([line["Item"] for line in lines]) == by_key(items)
    assert s3.head_object(Bucket="data", Key=file["dataFileS3Key"])["ETag"] == f'"{file["etag"]}"'
    assert file["etag"].endswith("-2")


def test_a_missing_bucket_and_the_archives_are_refused(db):
    assert_failed(db, run_import(db, "absent"), "S3Error", "NoSuchBucket")
    with refused(INVALID, "archive"):
        start_import(db, "kept", "a/")


def test_another_cluster_restores_a_backup_from_s3(s3, db, tmp_path):
    table = create_table(db)
    put_all(db, table, ITEMS[:100])
    arn = back_up(db, table)
    with cluster_on(tmp_path, s3.meta.endpoint_url, archive="s3://kept/a") as other:
        assert other.command("archive", "adopt").returncode == 0
        assert restored_contents(other.db, BackupArn=arn) == by_key(ITEMS[:100])


def test_a_wrong_secret_fails_the_import(s3, tmp_path):
    with cluster_on(tmp_path, s3.meta.endpoint_url, (KEY[0], "a-wrong-secret")) as cluster:
        done = run_import(cluster.db, "data")
        assert_failed(cluster.db, done, "S3AccessDenied", "SignatureDoesNotMatch")


class FlakyS3(Handler):
    """One object, behind an empty page of the listing. Requests fail in several ways first."""

    BODY = json_lines(ITEMS[:3])

    def do_GET(self):
        attempt = self.server.attempts[self.path] = self.server.attempts.get(self.path, 0) + 1
        is_object = "list-type" not in self.path
        if attempt == 1 or (is_object and attempt in (4, 5)) or self.path.startswith("/down"):
            self.answer(503, b"<Error><Code>SlowDown</Code></Error>")
        elif attempt == 2:
            self.answer(200, b"cut short", length=100)
        elif is_object and attempt == 3:
            self.rfile.read(1)  # Silent until the client hangs up.
        elif is_object:
            self.answer(206, self.BODY)
        elif "continuation-token=a%2Bb" in self.path:
            self.list(f"<Contents><Key>f</Key><Size>{len(self.BODY)}</Size></Contents>")
        else:
            self.list(
                "<IsTruncated>true</IsTruncated><NextContinuationToken>a+b</NextContinuationToken>"
            )

    def list(self, members):
        self.answer(200, f"<ListBucketResult>{members}</ListBucketResult>".encode())


@pytest.fixture
def flaky_endpoint():
    with serving(FlakyS3, attempts={}) as endpoint:
        yield endpoint


def test_an_import_outlasts_errors_and_silence(flaky_endpoint, tmp_path):
    with cluster_on(tmp_path, flaky_endpoint, s3_timeout_s=1) as cluster:
        done = run_import(cluster.db, "flaky")
        assert table_contents(cluster.db, table_of(done)) == by_key(ITEMS[:3])


def test_an_import_gives_up_on_a_store_that_stays_down(flaky_endpoint, tmp_path):
    with cluster_on(tmp_path, flaky_endpoint, job_patience_s=1) as cluster:
        assert_failed(cluster.db, run_import(cluster.db, "down"), "S3Unreachable", "503 SlowDown")
