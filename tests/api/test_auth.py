import datetime
import json
import subprocess
import sys

import botocore.auth
import pytest
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from harness.client import PREFIX, TIMEOUT_S, dynamodb, error_of, post, refused
from harness.cluster import environment, run

KEY = ("AKIDTEST", "not/a+real/secret")
PAGE = {"Origin": "http://page.example"}


@pytest.fixture(scope="module")
def locked(cluster, tmp_path_factory):
    """The endpoint of a router that has a root key."""
    config = tmp_path_factory.mktemp("locked") / "stator.conf"
    config.write_text(f"access_key_id = {KEY[0]}\nsecret_access_key = {KEY[1]}\n")
    return cluster.add_router(f"--config={config}")


def sign(endpoint, headers=None, service="dynamodb"):
    """The headers for a ListTables whose body is `{}`."""
    headers = {"X-Amz-Target": PREFIX + "ListTables"} if headers is None else headers
    request = AWSRequest("POST", endpoint + "/", headers, b"{}")
    botocore.auth.SigV4Auth(Credentials(*KEY), service, "us-east-1").add_auth(request)
    return dict(request.headers)


def test_the_root_key_works_in_any_region(locked):
    for region in ("us-east-1", "eu-west-3", "us-east-1"):
        dynamodb(locked, KEY, region=region).list_tables()


def test_header_values_are_canonicalized(locked):
    headers = {"X-Amz-Target": PREFIX + "ListTables", "X-Spaced": "a  \t b ", "X-Empty": ""}
    assert error_of(post(locked, "ListTables", {}, sign(locked, headers | PAGE))) is None


def test_other_keys_are_refused(locked):
    with refused("InvalidSignatureException"):
        dynamodb(locked, (KEY[0], "wrong")).list_tables()
    with refused("UnrecognizedClientException"):
        dynamodb(locked, ("AKIDOTHER", KEY[1])).list_tables()
    assert error_of(post(locked, "ListTables", {})) == "MissingAuthenticationTokenException"


@pytest.mark.parametrize(
    ("body", "change", "error"),
    [
        ({"Limit": 1}, {}, "InvalidSignatureException"),
        ({}, {"X-Amz-Target": PREFIX + "DeleteTable"}, "InvalidSignatureException"),
        ({}, {"Host": "elsewhere"}, "InvalidSignatureException"),
        ({}, {"X-Amz-Date": "yesterday"}, "IncompleteSignatureException"),
        ({}, {"Authorization": "Basic dGVzdA=="}, "IncompleteSignatureException"),
        ({}, {"Authorization": "AWS4-HMAC-SHA256 Credential="}, "IncompleteSignatureException"),
    ],
)
def test_a_request_changed_after_signing(locked, body, change, error):
    assert error_of(post(locked, "ListTables", body, sign(locked) | change)) == error


def test_the_operation_must_be_signed(locked):
    # GetItem and DeleteItem take the same body, so one signature would do for both.
    reply = post(locked, "ListTables", {}, sign(locked, {}))
    assert error_of(reply) == "IncompleteSignatureException"


def test_a_signature_for_another_service(locked):
    reply = post(locked, "ListTables", {}, sign(locked, service="s3"))
    assert error_of(reply) == "InvalidSignatureException"


@pytest.mark.parametrize(
    ("minutes", "error"),
    [
        (-20, "InvalidSignatureException"),
        (-10, None),
        (10, None),
        (20, "InvalidSignatureException"),
    ],
)
def test_clock_skew(locked, monkeypatch, minutes, error):
    then = datetime.datetime.now(datetime.UTC) + datetime.timedelta(minutes=minutes)
    monkeypatch.setattr(botocore.auth, "get_current_datetime", lambda: then)
    assert error_of(post(locked, "ListTables", {}, sign(locked))) == error


def test_the_status_command_signs(locked):
    command = ("stator", "status", "--endpoint", locked)
    assert "missing Authentication Token" in run(*command).stderr
    result = run(*command, STATOR_ACCESS_KEY_ID=KEY[0], STATOR_SECRET_ACCESS_KEY=KEY[1])
    assert result.returncode == 0, result.stderr


def test_without_a_root_key_all_keys_share_the_tables(cluster, table):
    dynamodb(cluster.endpoint, ("any", "thing"), region="sa-east-1").describe_table(TableName=table)


def test_without_a_root_key_web_pages_are_refused(cluster):
    assert error_of(post(cluster.endpoint, "ListTables", {}, PAGE)) == "AccessDeniedException"
    open_router = cluster.add_router("--allow_anonymous=yes")
    assert error_of(post(open_router, "ListTables", {}, PAGE)) is None


def test_without_a_root_key_only_loopback_is_served():
    # With no --metadata it would stop before listening, even if this check were broken.
    result = run("stator-router", "--http=0.0.0.0:0")
    assert result.returncode == 1
    assert "to serve beyond loopback" in result.stderr


def test_the_aws_cli(locked, tmp_path):
    def aws(command, *arguments):
        target = ["--table-name=cli", f"--endpoint-url={locked}", "--region=us-east-1"]
        result = subprocess.run(
            [sys.executable, "-m", "awscli", "dynamodb", command, *target, *arguments],
            env=environment(
                HOME=str(tmp_path),
                AWS_ACCESS_KEY_ID=KEY[0],
                AWS_SECRET_ACCESS_KEY=KEY[1],
                AWS_MAX_ATTEMPTS="1",
            ),
            stdout=subprocess.PIPE,
            timeout=TIMEOUT_S,
            check=True,
        )
        return json.loads(result.stdout or "{}")

    item = {"pk": {"S": "key"}, "v": {"N": "1"}}
    aws(
        "create-table",
        "--key-schema=AttributeName=pk,KeyType=HASH",
        "--attribute-definitions=AttributeName=pk,AttributeType=S",
        "--billing-mode=PAY_PER_REQUEST",
    )
    aws("put-item", f"--item={json.dumps(item)}")
    assert aws("get-item", '--key={"pk":{"S":"key"}}', "--consistent-read") == {"Item": item}
