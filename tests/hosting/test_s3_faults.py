"""The lake and the inputs on a real S3 server whose answers fail."""

import os
import subprocess
from datetime import date
from functools import partial
from importlib.metadata import distribution

import pyarrow as pa
import pytest
from pyarrow import fs

from tests.s3_faults import BUSY, CUT_ANSWER, CUT_REQUEST, DENIED, FaultyS3, Refusal
from wayline.datasets import buckets
from wayline.datasets.buckets import mirrored
from wayline.errors import SettingsError
from wayline.lake.files import Lake, day_folder
from wayline.lake.s3 import Store
from wayline.machine import addresses
from wayline.runtime.programs import install_jars, install_java

pytestmark = pytest.mark.services
LARGE = 11 << 20
"""More than one part of an upload."""


@pytest.fixture(scope="module")
def bucket(s3):
    return s3.bucket()


@pytest.fixture
def front(s3, bucket, tmp_path, monkeypatch):
    """Inputs are read through it. Nothing is tried a second time, by Arrow or by wayline."""
    with FaultyS3(s3) as front:
        monkeypatch.setenv("WAYLINE_HOME", str(tmp_path))
        monkeypatch.setenv(addresses.LAKE, front.uri(bucket))
        monkeypatch.setattr(addresses, "PATIENCE_S", 0)
        once = partial(fs.S3FileSystem, retry_strategy=fs.AwsStandardS3RetryStrategy(1))
        monkeypatch.setattr(fs, "S3FileSystem", once)
        yield front


@pytest.fixture
def lake(front, bucket, tmp_path):
    return Lake(front.uri(bucket), tmp_path.name)


def first(fault, method, query=""):
    """The fault, for the first request of the kind."""
    left = [fault]
    return lambda request: left.pop() if left and request.command == method and query in request.path else None


def put(filesystem, path, content):
    with filesystem.open_output_stream(path) as stream:
        stream.write(content)


@pytest.mark.parametrize(
    ("size", "fault", "method", "query"),
    [
        *((1000, fault, "PUT", "") for fault in (DENIED, BUSY, CUT_REQUEST)),
        (LARGE, DENIED, "POST", "uploads"),
        (LARGE, BUSY, "PUT", "partNumber=1"),
        (LARGE, CUT_REQUEST, "PUT", "partNumber=2"),
        (LARGE, DENIED, "POST", "uploadId"),
    ],
)
def test_a_failed_upload_fails_the_write_and_leaves_the_old_object(front, lake, size, fault, method, query):
    lake.write_json("note.json", "old")
    front.fault = first(fault, method, query)
    with pytest.raises(OSError, match="AWS Error"):
        lake.write_json("note.json", "n" * size)
    assert lake.read_json("note.json") == "old"


def test_a_large_object_and_an_empty_one_arrive_whole(lake):
    for content in (os.urandom(LARGE), b""):
        with lake.creating("file.gz") as stream:
            stream.write(content)
        assert lake.filesystem.open_input_file(lake.locate("file.gz")).read() == content


def test_a_draft_counts_only_if_it_and_its_mark_are_there(front, lake):
    folder = day_folder("pings", day := date(2026, 3, 2), "run")
    draft = lake.draft(f"{folder}/clean-0.parquet", pa.table({"n": [1]}))
    front.fault = first(DENIED, "PUT")
    with pytest.raises(OSError, match="ACCESS_DENIED"):
        lake.commit(draft)
    assert lake.parts("pings", day, "run") == []
    lake.remove(draft)
    with pytest.raises(FileNotFoundError, match="lacks"):
        lake.commit(draft)


@pytest.mark.parametrize(
    ("call", "path", "fault", "method"),
    [
        (Lake.remove, "a/b.json", DENIED, "DELETE"),
        (Lake.remove_folder, "a", BUSY, "GET"),
        (Lake.remove_folder, "a", DENIED, "POST"),
        (Lake.remove_folder, "a", Refusal(200, "AccessDenied", of_key=True), "POST"),
        (Lake.exists, "a/b.json", DENIED, "HEAD"),
        (Lake.names, "a", DENIED, "GET"),
        (Lake.names, "a", CUT_ANSWER, "GET"),
        (Lake.read_json, "a/b.json", CUT_ANSWER, "GET"),
    ],
)
def test_a_failed_request_never_passes_for_a_deletion_or_an_absence(front, lake, call, path, fault, method):
    lake.write_json("a/b.json", "there")
    front.fault = first(fault, method)
    with pytest.raises(OSError):  # noqa: PT011
        call(lake, path)


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        (Refusal(400, "ExpiredToken"), "token has expired"),
        (Refusal(403, "RequestTimeTooSkewed"), "clock"),
        (Refusal(400, "AuthorizationHeaderMalformed", "eu-west-1"), "Check the region"),
    ],
)
def test_a_refusal_is_told_at_once(front, bucket, refusal, advice):
    front.fault = lambda request: refusal
    for call in (Store.of(front.uri(bucket)).reach, lambda: mirrored(f"s3://{bucket}/a.csv")):
        with pytest.raises(SettingsError, match=advice):
            call()


def test_a_busy_server_is_waited_for(front, bucket, monkeypatch):
    monkeypatch.setattr(addresses, "PATIENCE_S", 120)
    front.fault = first(BUSY, "GET")
    Store.of(front.uri(bucket)).reach()


def test_an_input_may_be_in_another_region_than_the_lake(s3, front, bucket):
    put(s3.filesystem, f"{bucket}/far/a.csv", b"far")
    elsewhere = Refusal(301, "PermanentRedirect", "eu-west-1")
    front.fault = lambda request: None if "/eu-west-1/" in request.headers["Authorization"] else elsewhere
    assert (mirrored(f"s3://{bucket}/far") / "a.csv").read_bytes() == b"far"


def test_an_input_that_is_named_in_full_needs_only_the_right_to_get_it(s3, front, bucket):
    allowed = [f"/{bucket}/got/{name}" for name in ("a.csv", "zones.dbf", "zones.shp")]
    for path in allowed:
        put(s3.filesystem, path[1:], b"got")
    front.fault = lambda request: None if request.path in allowed else DENIED
    mirrored(f"s3://{bucket}/got/a.csv")
    folder = mirrored(f"s3://{bucket}/got/zones.shp").parent
    assert [path.read_bytes() for path in folder.iterdir()] == [b"got"] * 3
    with pytest.raises(SettingsError, match="Check the keys"):
        mirrored(f"s3://{bucket}/got")


@pytest.mark.parametrize("new", [b"n" * (3 << 20), b"short"], ids=["as long", "shorter"])
def test_an_input_that_is_replaced_during_its_download_arrives_in_one_version(s3, front, bucket, monkeypatch, new):
    monkeypatch.setattr(buckets, "BLOCK_BYTES", 1 << 20, raising=False)
    put(s3.filesystem, path := f"{bucket}/moving.csv", b"o" * (3 << 20))
    waiting = [s3.filesystem]  # Arrow makes no file system while a request is under way.

    def replace_midway(request):
        if waiting and not request.headers.get("Range", "bytes=0-").startswith("bytes=0-"):
            put(waiting.pop(), path, new)

    front.fault = replace_midway
    assert mirrored(f"s3://{path}").read_bytes() == new


PROFILES = """
[profile legacy]
sso_start_url = http://127.0.0.1:9/start
sso_region = eu-west-1
sso_account_id = 1
sso_role_name = made-up
[profile current]
sso_session = own
sso_account_id = 1
sso_role_name = made-up
[sso-session own]
sso_start_url = http://127.0.0.1:9/start
sso_region = eu-west-1
"""
SIGN_IN = """
class SignIn {
    public static void main(String[] profiles) {
        for (String name : profiles) {
            try {
                software.amazon.awssdk.auth.credentials.ProfileCredentialsProvider.create(name).resolveCredentials();
            } catch (RuntimeException error) {
                System.out.println(error);
            }
        }
    }
}
"""


@pytest.mark.long
def test_sparks_jars_take_an_sso_profile_as_far_as_looking_for_its_token(tmp_path):
    (tmp_path / "config").write_text(PROFILES)
    (tmp_path / "SignIn.java").write_text(SIGN_IN)
    jars = [*install_jars(), distribution("pyspark").locate_file("pyspark/jars/*")]
    env = {"HOME": str(tmp_path), "AWS_CONFIG_FILE": str(tmp_path / "config"), "AWS_EC2_METADATA_DISABLED": "true"}
    env["AWS_ENDPOINT_URL"] = "http://127.0.0.1:9"
    java = [install_java() / "bin/java", "-XX:TieredStopAtLevel=1", f"-Duser.home={tmp_path}"]
    command = [*java, "-cp", os.pathsep.join(map(str, jars)), tmp_path / "SignIn.java", "legacy", "current"]
    legacy, current = subprocess.run(
        command, env=env, stdout=subprocess.PIPE, text=True, check=True
    ).stdout.splitlines()
    assert ".aws/sso/cache" in legacy
    assert "Unable to load SSO token" in current
