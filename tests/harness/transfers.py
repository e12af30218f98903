"""Imports and exports, and the files that they take."""

import base64
import gzip
import hashlib
import json
import uuid

from harness.client import definition
from harness.cluster import wait_for


def json_lines(items):
    return "".join(json.dumps({"Item": one}) + "\n" for one in items).encode()


def fill_bucket(cluster, files, bucket=None):
    """Makes a bucket in the cluster's own folder, and returns its name."""
    bucket = bucket or f"b-{uuid.uuid4().hex[:12]}"
    for key, data in files.items():
        path = cluster.folder / "buckets" / bucket / key
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return bucket


def import_request(bucket, prefix="", table=None, **members):
    return {
        "S3BucketSource": {"S3Bucket": bucket, "S3KeyPrefix": prefix},
        "InputFormat": "DYNAMODB_JSON",
        "TableCreationParameters": table or definition(f"t-{uuid.uuid4().hex[:12]}"),
    } | members


def start_import(db, *args, **members):
    return db.import_table(**import_request(*args, **members))["ImportTableDescription"]


def describe_import(db, started):
    return db.describe_import(ImportArn=started["ImportArn"])["ImportTableDescription"]


def finish_import(db, started):
    wait_for(lambda: describe_import(db, started)["ImportStatus"] != "IN_PROGRESS", "the import")
    return describe_import(db, started)


def run_import(db, *args, **members):
    return finish_import(db, start_import(db, *args, **members))


def table_of(description):
    return description["TableCreationParameters"]["TableName"]


def assert_failed(db, description, code, message):
    """And that it has left no table."""
    assert (description["ImportStatus"], description["FailureCode"]) == ("FAILED", code)
    assert message in description["FailureMessage"]
    assert description["ImportedItemCount"] == 0

    def is_gone():
        pages = db.get_paginator("list_tables").paginate()
        return table_of(description) not in pages.build_full_result()["TableNames"]

    wait_for(is_gone, "the table to be removed")


def finish_export(db, started):
    def ended():
        arn = started["ExportDescription"]["ExportArn"]
        description = db.describe_export(ExportArn=arn)["ExportDescription"]
        return description["ExportStatus"] != "IN_PROGRESS" and description

    return wait_for(ended, "the export")


def export_items(read, description):
    """Reads an export as its users do, checking every sum. Returns its summary, files and lines."""

    def read_manifest(key):
        text = read(key)
        assert read(key.removesuffix("json") + "checksum").decode() == hashlib.md5(text).hexdigest()
        return [json.loads(line) for line in text.splitlines()]

    assert description["ExportStatus"] == "COMPLETED", description
    [summary] = read_manifest(description["ExportManifest"])
    files, lines = read_manifest(summary["manifestFilesS3Key"]), []
    for file in files:
        data = read(file["dataFileS3Key"])
        assert base64.b64decode(file["md5Checksum"]) == hashlib.md5(data).digest()
        found = [json.loads(line) for line in gzip.decompress(data).splitlines()]
        assert len(found) == file["itemCount"]
        lines += found
    assert summary["itemCount"] == description["ItemCount"] == len(lines)
    return summary, files, lines
