"""An export that was accepted fails, and says why, when its archive or bucket cannot be used."""

import pytest
from harness.backups import enable_recovery
from harness.client import create_table, put
from harness.cluster import wait_for
from harness.s3 import s3_environment
from harness.stand_in import Handler, serving
from harness.transfers import finish_export

REFUSALS = {
    "denied": (403, "AccessDenied"),
    "absent": (404, "NoSuchBucket"),
    "down": (503, "SlowDown"),
}


class RefusingS3(Handler):
    """The bucket's name chooses the refusal."""

    def do_GET(self):
        status, code = REFUSALS[self.path.split("/")[1].partition("?")[0]]
        self.answer(status, f"<Error><Code>{code}</Code></Error>".encode())


@pytest.fixture(scope="module")
def refusing_endpoint():
    with serving(RefusingS3) as endpoint:
        yield endpoint


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        (["--archive=s3://denied/a"], "S3AccessDenied", "403 AccessDenied"),
        (["--archive=s3://absent/a"], "S3Error", "404 NoSuchBucket"),
        (["--archive=s3://down/a", "--job_patience_s=1"], "S3Unreachable", "503 SlowDown"),
        (["--archive=tape://shelf"], "InvalidArchive", "expected a folder or s3://BUCKET/PREFIX"),
        (["--buckets="], "S3NoSuchBucket", "its operator can set `buckets`"),
    ],
)
def test_an_export_fails_by_name(start_cluster, refusing_endpoint, flags, code, message):
    cluster = start_cluster("--limits=hardware")
    db, bucket = cluster.db, cluster.folder / "buckets/out"
    table = create_table(db, units=(1, 1))
    put(db, table, "key", "value")
    enable_recovery(db, table)
    # Only a sound archive lets an export start, so it must be held up while the settings change.
    # A link to itself gives an error that the job takes for a passing one.
    bucket.parent.mkdir(exist_ok=True)
    bucket.symlink_to(bucket)
    started = db.export_table_to_point_in_time(TableArn=table, S3Bucket=bucket.name)
    autoadmin = cluster.active_autoadmin()
    wait_for(lambda: "will try again" in cluster.log(autoadmin), "the export to be held up")

    cluster.kill(*cluster.names("autoadmin"))
    bucket.unlink()
    cluster.env |= s3_environment(refusing_endpoint)
    cluster.commands["autoadmin-a1"] += flags
    cluster.revive("autoadmin-a1")

    done = finish_export(db, started)
    assert (done["ExportStatus"], done["FailureCode"]) == ("FAILED", code), done
    assert message in done["FailureMessage"]
    assert not list(bucket.rglob("manifest-*"))
