"""A place on S3, or on a server that speaks it, in the terms of Arrow and of Hadoop."""

import os
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Self
from urllib.parse import parse_qsl, quote, unquote, urlencode

import pyarrow as pa
from pyarrow import fs

from wayline.errors import ServiceError, SettingsError
from wayline.machine import addresses

FORM = "s3://KEY:SECRET@bucket/prefix?endpoint_override=https://host:port&region=REGION"
OPTIONS = ("endpoint_override", "scheme", "region", "session_token")
# Arrow gives no error codes, so this goes by its words.
PASSING = re.compile(
    r"AWS Error (NETWORK_CONNECTION|SLOW_DOWN|THROTTLING|SERVICE_UNAVAILABLE|INTERNAL_FAILURE|REQUEST_TIMEOUT"
    r"|UNKNOWN \(HTTP status (5..|408|429)\))"
)
LOCATED = re.compile(r"bucket is located in '([\w-]+)'")
ADVICE = {
    "ExpiredToken|TokenRefreshRequired": "The session token has expired. Renew it",
    "REQUEST_TIME_TOO_SKEWED|REQUEST_EXPIRED": "This machine's clock differs from the server's. Set it right",
    r"Redirect|HTTP status 30\d|AuthorizationHeaderMalformed|LocationConstraint|configured region": "Check the region",
    "": "Check the keys and the region",
}
ONE_REQUEST_BYTES = 5 << 20
"""Less than the part that Arrow gathers before it sends anything."""


def is_s3(text: str) -> bool:
    return text.startswith("s3://")


@dataclass(frozen=True)
class Store:
    bucket: str
    prefix: str = ""
    endpoint: str = ""
    """A URL. Empty for AWS itself."""
    region: str = ""
    key: str = field(default="", repr=False)
    secret: str = field(default="", repr=False)
    token: str = field(default="", repr=False)
    """Without keys, each machine looks for its own, as AWS's tools do."""

    @classmethod
    def of(cls, uri: str) -> Self:
        """What the URI leaves out comes from AWS's own variables."""
        login, _, place = uri.removeprefix("s3://").partition("?")[0].rpartition("@")
        bucket, _, prefix = place.partition("/")
        options, variable = dict(parse_qsl(uri.partition("?")[2])), os.environ.get
        if not re.fullmatch(r"[\w.-]+", bucket) or options.keys() - set(OPTIONS) or (login and ":" not in login):
            raise SettingsError(f"a place on S3 must look like {FORM}, where all but the bucket may be left out")
        endpoint = options.get("endpoint_override") or variable("AWS_ENDPOINT_URL_S3") or variable("AWS_ENDPOINT_URL")
        if endpoint and "://" not in endpoint:
            endpoint = f"{options.get('scheme', 'https')}://{endpoint}"
        region = options.get("region") or variable("AWS_REGION") or variable("AWS_DEFAULT_REGION")
        keys = [variable(f"AWS_{name}", "") for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN")]
        if login:
            keys = [*map(unquote, login.split(":", 1)), options.get("session_token", "")]
        return cls(bucket, unquote(prefix).strip("/"), (endpoint or "").rstrip("/"), region or "", *keys)

    def __str__(self) -> str:
        return f"s3://{self.root}"

    @property
    def root(self) -> str:
        """As `filesystem` knows it."""
        return f"{self.bucket}/{self.prefix}".rstrip("/")

    @property
    def uri(self) -> str:
        """With the keys, so that it means the same on every machine."""
        login = f"{quote(self.key, safe='')}:{quote(self.secret, safe='')}@" if self.key else ""
        options = {"endpoint_override": self.endpoint, "region": self.region, "session_token": self.token}
        query = urlencode({name: value for name, value in options.items() if value})
        return f"s3://{login}{quote(self.root)}?{query}".rstrip("?")

    @property
    def filesystem(self) -> fs.FileSystem:
        return _filesystem(replace(self, prefix=""))

    def hadoop_settings(self) -> dict[str, str]:
        """They hold for this bucket alone."""
        settings = {
            "endpoint": self.endpoint,
            "endpoint.region": self.filesystem.region,
            "path.style.access": "true" if self.endpoint else "",
            "access.key": self.key,
            "secret.key": self.secret,
            "session.token": self.token,
            "aws.credentials.provider": ""
            if self.key
            else "software.amazon.awssdk.auth.credentials.DefaultCredentialsProvider",
        }
        return {f"fs.s3a.bucket.{self.bucket}.{name}": value for name, value in settings.items() if value}

    def put(self, path: str, content: pa.Buffer) -> None:
        """Store an object whole, or fail and leave the earlier one as it is.

        Arrow cannot give up an upload: a stream that is dropped becomes an object with whatever it has been given. So
        nothing may fail between opening the stream and its one write, after which closing reports every fault.
        """
        filesystem = _filesystem(replace(self, prefix=""), delayed=content.size <= ONE_REQUEST_BYTES)

        def send() -> None:
            with filesystem.open_output_stream(path, compression=None) as stream:
                stream.write(content)

        with ThreadPoolExecutor(1) as aside:  # Ctrl-C interrupts only the main thread.
            aside.submit(send).result()

    def in_its_region(self) -> Self:
        """With the region that the server gives for the bucket, which it tells even to keys that may not list it."""
        try:
            self.filesystem.get_file_info(self.bucket)
        except OSError as error:
            if located := LOCATED.search(str(error)):
                return replace(self, region=located[1])
            if not is_refusal(error):
                raise
        return self

    def reach(self) -> None:
        """Says what is wrong with the keys or the bucket."""
        # Keys that are limited to a prefix may list that, but may not ask about the bucket.
        if not self.patiently(lambda: self.filesystem.get_file_info(fs.FileSelector(self.root, allow_not_found=True))):
            self.require_bucket()

    def require_bucket(self) -> None:
        found = self.patiently(lambda: self.info(self.bucket))
        if found and found.type == fs.FileType.NotFound:
            raise SettingsError(f"{self.endpoint or 'AWS'} has no bucket {self.bucket}. Make it first.")

    def info(self, path: str) -> fs.FileInfo | None:
        """None if the server will not say. Keys that may not list get that answer for an object that is absent."""
        try:
            return self.filesystem.get_file_info(path)
        except OSError as error:
            if not is_refusal(error):
                raise
        return None

    def patiently[T](self, request: Callable[[], T]) -> T:
        """Waits for a server that may be starting again, and tells a refusal at once."""
        deadline = time.monotonic() + addresses.PATIENCE_S
        while True:
            try:
                return request()
            except OSError as error:
                if is_refusal(error):
                    advice = next(text for words, text in ADVICE.items() if re.search(words, str(error)))
                    raise SettingsError(f"{self} is refused. {advice}. {error}") from None
                if not PASSING.search(str(error)):
                    raise
                if time.monotonic() >= deadline:
                    raise ServiceError(f"cannot reach {self} at {self.endpoint or 'AWS'}: {error}") from None
            time.sleep(0.5)


def is_refusal(error: OSError) -> bool:
    """Whether the server has answered, and would answer the same again."""
    return "AWS Error" in str(error) and not PASSING.search(str(error))


@cache
def _filesystem(store: Store, delayed: bool = False) -> fs.FileSystem:
    """If `delayed`, a small file is one request. But a large one whose upload cannot start is then stored empty."""
    options = {"access_key": store.key, "secret_key": store.secret, "session_token": store.token}
    if store.endpoint:
        options["scheme"], _, options["endpoint_override"] = store.endpoint.partition("://")
    return fs.S3FileSystem(
        region=store.region or ("us-east-1" if store.endpoint else fs.resolve_s3_region(store.bucket)),
        allow_delayed_open=delayed,
        connect_timeout=15,
        request_timeout=120,
        **{name: value for name, value in options.items() if value},
    )
