"""A place on S3, or on a server that speaks it, in the terms of Arrow and of Hadoop."""

import os
import re
import time
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Self
from urllib.parse import parse_qsl, quote, unquote, urlencode

from pyarrow import fs

from wayline import addresses
from wayline.errors import ServiceError, SettingsError

FORM = "s3://KEY:SECRET@bucket/prefix?endpoint_override=https://host:port&region=REGION"
OPTIONS = ("endpoint_override", "scheme", "region", "session_token")
# Arrow gives no error codes, so this goes by its words.
REFUSED = re.compile(r"ACCESS_DENIED|INVALID_ACCESS_KEY_ID|SIGNATURE_DOES_NOT_MATCH|HTTP status 30\d|configured region")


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

    def reach(self) -> None:
        """Waits for a server that may be starting again, and says what is wrong with the keys or the bucket."""
        deadline = time.monotonic() + addresses.PATIENCE_S
        while True:
            try:
                # Keys that are limited to a prefix may list that, but may not ask about the bucket.
                if not self.filesystem.get_file_info(fs.FileSelector(self.root, allow_not_found=True)):
                    self._require_bucket()
                return
            except OSError as error:
                if REFUSED.search(str(error)):
                    raise SettingsError(f"{self} is refused. Check the keys and the region. {error}") from None
                if time.monotonic() >= deadline:
                    raise ServiceError(f"cannot reach {self} at {self.endpoint or 'AWS'}: {error}") from None
            time.sleep(0.5)

    def _require_bucket(self) -> None:
        try:
            if self.filesystem.get_file_info(self.bucket).type == fs.FileType.NotFound:
                raise SettingsError(f"{self.endpoint or 'AWS'} has no bucket {self.bucket}. Make it first.")
        except OSError as error:
            if not REFUSED.search(str(error)):
                raise


@cache
def _filesystem(store: Store) -> fs.FileSystem:
    options = {"access_key": store.key, "secret_key": store.secret, "session_token": store.token}
    if store.endpoint:
        options["scheme"], _, options["endpoint_override"] = store.endpoint.partition("://")
    return fs.S3FileSystem(
        region=store.region or ("us-east-1" if store.endpoint else fs.resolve_s3_region(store.bucket)),
        allow_delayed_open=True,  # A small file is then one request.
        connect_timeout=15,
        request_timeout=120,
        **{name: value for name, value in options.items() if value},
    )
