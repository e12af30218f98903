"""Signatures, requests from web pages, and a cluster that has no root key."""

import datetime
import gzip
import hashlib
import http.client
import json
import re
import subprocess
import sys
from contextlib import closing

import botocore.auth
import pytest
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from harness.client import PREFIX, TIMEOUT_S, dynamodb, error_of, get, post, put, refused
from harness.cluster import environment, run

KEY = ("AKIDTEST", "not/a+real/secret")
PAGE = {"Origin": "http://page.example"}


@pytest.fixture(scope="module")
def locked(cluster, tmp_path_factory):
    """The endpoint of a router that has a root key."""
    config = tmp_path_factory.mktemp("locked") / "stator.conf"
    config.write_text(f"access_key_id = {KEY[0]}\nsecret_access_key = {KEY[1]}\n")
    return cluster.add_router(f"--config={config}")


def sign(endpoint, headers=None, service="dynamodb", body=b"{}"):
    """The headers for a ListTables."""
    headers = {"X-Amz-Target": PREFIX + "ListTables"} if headers is None else headers
    request = AWSRequest("POST", endpoint + "/", headers, body)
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
        ({}, {"Authorization": "Basic dGVzdA=="}, "MissingAuthenticationTokenException"),
        ({}, {"Authorization": "AWS4-HMAC-SHA256 Credential="}, "IncompleteSignatureException"),
    ],
)
def test_a_request_changed_after_signing(locked, body, change, error):
    assert error_of(post(locked, "ListTables", body, sign(locked) | change)) == error


@pytest.mark.parametrize("separator", [",", " ", " ,  "])
def test_parameters_are_separated_by_commas_or_spaces(locked, separator):
    headers = sign(locked)
    headers["Authorization"] = headers["Authorization"].replace(", ", separator)
    assert error_of(post(locked, "ListTables", {}, headers)) is None


def test_a_date_header_serves_for_x_amz_date(locked):
    headers = sign(locked, {"X-Amz-Target": PREFIX + "ListTables", "Date": "set by the signer"})
    assert "X-Amz-Date" not in headers
    assert error_of(post(locked, "ListTables", {}, headers)) is None


def test_the_signature_covers_the_compressed_body(locked):
    packed = gzip.compress(b"{}")
    coding = {"Content-Encoding": "gzip"}
    assert error_of(post(locked, "ListTables", packed, sign(locked, body=packed) | coding)) is None
    reply = post(locked, "ListTables", packed, sign(locked) | coding)
    assert error_of(reply) == "InvalidSignatureException"


def send(endpoint, request):
    """The error that a request which botocore has signed gets."""
    address = endpoint.removeprefix("http://")
    with closing(http.client.HTTPConnection(address, timeout=TIMEOUT_S)) as connection:
        connection.request("POST", request.url.removeprefix(endpoint), b"{}", request.headers)
        response = connection.getresponse()
        return error_of((response.status, json.loads(response.read())))


@pytest.mark.parametrize("target", ["/?b=2&a=%2F~&a=1&c", "/a%20b//./c/../d/", "/..?a-b=1&a=2"])
def test_the_path_and_the_query_are_canonicalized(locked, target):
    request = AWSRequest("POST", locked + target, {"X-Amz-Target": PREFIX + "ListTables"}, b"{}")
    botocore.auth.SigV4Auth(Credentials(*KEY), "dynamodb", "us-east-1").add_auth(request)
    assert send(locked, request) is None
    request.url += "x"
    assert send(locked, request) == "InvalidSignatureException"


@pytest.mark.parametrize(
    ("minutes", "expires", "error"),
    [
        (0, 600, None),
        (-10, 60, "InvalidSignatureException"),
        (-20, 3600, "InvalidSignatureException"),
        (0, "soon", "IncompleteSignatureException"),
    ],
)
def test_a_signature_in_the_query(locked, monkeypatch, minutes, expires, error):
    then = datetime.datetime.now(datetime.UTC) + datetime.timedelta(minutes=minutes)
    monkeypatch.setattr(botocore.auth, "get_current_datetime", lambda: then)
    signer = botocore.auth.SigV4QueryAuth(Credentials(*KEY), "dynamodb", "us-east-1", expires)
    # botocore would move a body into the query.
    monkeypatch.setattr(signer, "payload", lambda _: hashlib.sha256(b"{}").hexdigest())
    request = AWSRequest("POST", locked + "/", {"X-Amz-Target": PREFIX + "ListTables"})
    signer.add_auth(request)
    assert send(locked, request) == error
    request.headers["Authorization"] = sign(locked)["Authorization"]
    assert send(locked, request) == "IncompleteSignatureException"


def test_faults_are_reported_in_order(locked):
    """Starts with everything wrong, and mends one thing at a time."""
    now = sign(locked)["X-Amz-Date"]
    parts = {"target": "Nothing", "algorithm": "Bearer", "signed": "", "date": "no\xe9n"}
    parts |= {"key": "a/b", "day": "1", "service": "s3", "end": "\xe9"}
    for error, message, mend in [
        ("UnknownOperation", "", {"target": "ListTables"}),
        ("MissingAuthenticationToken", "^Request is missing", {"algorithm": "AWS4-MD5"}),
        (
            "IncompleteSignature",
            "^Authorization header requires 'Signature' parameter. .* 'SignedHeaders' parameter.$",
            {"signed": "SignedHeaders=host;x-amz-target Signature=0"},
        ),
        ("IncompleteSignature", "'algorithm': 'AWS4-MD5'", {"algorithm": "AWS4-HMAC-SHA256"}),
        ("IncompleteSignature", "exactly 5 slash-delimited", {"key": "other"}),
        ("IncompleteSignature", r"Got 'no\?n'", {"date": "20010203T040506Z"}),
        (
            "InvalidSignature",
            r"^Signature expired: 20010203T040506Z is now earlier than \w{16} \(\w{16} - 15 min.\)",
            {"date": "29990203T040506Z"},
        ),
        ("InvalidSignature", r"^Signature not yet current: .* \+ 15 min.\)$", {"date": now}),
        ("InvalidSignature", "correct service: 'dynamodb'", {"service": "dynamodb"}),
        ("InvalidSignature", r"'aws4_request', not '\?'", {"end": "aws4_request"}),
        ("InvalidSignature", f"'1' != '{now[:8]}'", {"day": now[:8]}),
        ("UnrecognizedClient", "security token", {"key": KEY[0]}),
        ("InvalidSignature", "does not match the signature", {}),
    ]:
        header = "{algorithm} Credential={key}/{day}/r/{service}/{end} {signed}".format(**parts)
        headers = {"Authorization": header, "X-Amz-Date": parts["date"]}
        reply = post(locked, parts["target"], b"not JSON", headers)
        assert error_of(reply) == error + "Exception", reply
        assert re.search(message, reply[1]["message"]), reply
        parts |= mend


def cross_origin(endpoint, method, headers):
    """The status, and the Access-Control headers without that prefix."""
    address = endpoint.removeprefix("http://")
    with closing(http.client.HTTPConnection(address, timeout=TIMEOUT_S)) as connection:
        connection.request(method, "/", b"{}" if method == "POST" else None, headers)
        response = connection.getresponse()
        found = (line.partition("Access-Control-") for line in response.headers)
        return response.status, {name: response.headers[p + name] for _, p, name in found if p}


ALLOWED = {
    "Allow-Origin": "*",
    "Expose-Headers": "x-amzn-RequestId,x-amzn-ErrorType,x-amzn-ErrorMessage,Date",
}


def test_web_pages_may_read_every_response(locked):
    for method, headers, status in [
        ("POST", sign(locked), 200),
        ("POST", {"X-Amz-Target": PREFIX + "ListTables"}, 400),
        ("POST", {"Content-Length": str(1 << 30)}, 413),
        ("GET", {}, 200),
        ("PUT", {}, 404),
    ]:
        assert cross_origin(locked, method, headers | PAGE) == (status, ALLOWED)
        assert cross_origin(locked, method, headers) == (status, {})


def test_a_preflight_allows_what_it_asks_for(locked):
    allowed = ALLOWED | {"Max-Age": "172800"}
    assert cross_origin(locked, "OPTIONS", PAGE) == (200, allowed)
    asked = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "a, b"}
    allowed |= {"Allow-Methods": "POST", "Allow-Headers": "a, b"}
    assert cross_origin(locked, "OPTIONS", PAGE | asked) == (200, allowed)
    assert cross_origin(locked, "OPTIONS", asked) == (404, {})


def test_what_a_preflight_echoes_stays_in_its_header(locked):
    asked = {"Access-Control-Request-Headers": "%s\x85\r\n Access-Control-Extra: 1"}
    _, headers = cross_origin(locked, "OPTIONS", PAGE | asked)
    assert set(headers) == {*ALLOWED, "Max-Age", "Allow-Headers"}
    assert re.fullmatch(r"%s\?+ *Access-Control-Extra: 1", headers["Allow-Headers"])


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
    put(cluster.db, table, "key", "shared")
    stranger = dynamodb(cluster.endpoint, ("any", "thing"), region="sa-east-1")
    assert get(stranger, table, "key") == "shared"


def test_without_a_root_key_web_pages_are_refused(cluster):
    assert error_of(post(cluster.endpoint, "ListTables", {}, PAGE)) == "AccessDeniedException"
    for method, status in [("OPTIONS", 403), ("POST", 400), ("GET", 200)]:
        assert cross_origin(cluster.endpoint, method, PAGE) == (status, {})
    open_router = cluster.add_router("--allow_anonymous=yes")
    assert error_of(post(open_router, "ListTables", {}, PAGE)) is None
    assert cross_origin(open_router, "GET", PAGE) == (200, ALLOWED)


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
