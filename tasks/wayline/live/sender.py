"""Sends bodies to a collector, again and again until it has committed them."""

import time
from collections import Counter
from contextlib import AbstractContextManager
from typing import Any

import httpx
from pydantic_core import from_json

from wayline.datasets import web
from wayline.errors import InputError, ServiceError, SettingsError
from wayline.live.settings import TOKEN
from wayline.runtime.downloads import retry_after_s

TRY_AGAIN = {408, 429, 502, 503, 504}
LONGEST_PAUSE_S = 2.0


class Sender(AbstractContextManager["Sender"]):
    def __init__(self, url: str, token: str, patience_s: float = 60.0) -> None:
        """`patience_s` is how long one body is tried for."""
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in {"http", "https"} or not address.host:
            raise SettingsError("the collector's address must look like http://127.0.0.1:8750")
        self._name = f"the collector at {address.netloc.decode()}"
        self._url, self._patience_s = url.rstrip("/"), patience_s
        self._client = web.client(httpx.Client, timeout_s=90)
        self._client.headers.update({b"authorization": f"Bearer {token}".encode()})
        self.totals: Counter[str] = Counter()
        """Sums of the collector's answers (received, stored, duplicates, rejected), and retries."""

    def __exit__(self, *error: object) -> None:
        self._client.close()

    def send(self, feed: str, body: bytes) -> dict[str, Any]:
        """Returns the collector's answer."""
        answer = self._request("POST", feed, content=body)
        self.totals.update({name: value for name, value in answer.items() if isinstance(value, int)})
        return answer

    def ask(self, feed: str, **parameters: Any) -> dict[str, Any]:
        return self._request("GET", feed, params=parameters)

    def _request(self, method: str, feed: str, **arguments: Any) -> dict[str, Any]:
        url = f"{self._url.removesuffix(f'/{feed}')}/{feed}"
        deadline, pause_s = time.monotonic() + self._patience_s, 0.1
        while True:
            try:
                response = self._client.request(method, url, **arguments)
                if response.status_code not in TRY_AGAIN:
                    return self._answer(feed, response)
                cause = _complaint(response)
                wait_s = max(pause_s, retry_after_s(response.headers.get("Retry-After", "")))
            except httpx.TransportError as error:
                cause, wait_s = f"{type(error).__name__}. Is `wayline collect` running?", pause_s
            if time.monotonic() + wait_s > deadline:
                raise ServiceError(f"gave up on {self._name} after {self.totals['received']:,} rows: {cause}")
            self.totals["retries"] += 1
            time.sleep(wait_s)
            pause_s = min(2 * pause_s, LONGEST_PAUSE_S)

    def summary(self) -> str:
        text = "Sent {:,} rows: {:,} stored, {:,} duplicates, {:,} rejected. Requests tried again: {:,}."
        return text.format(*(self.totals[name] for name in ("received", "stored", "duplicates", "rejected", "retries")))

    def _answer(self, feed: str, response: httpx.Response) -> dict[str, Any]:
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise SettingsError(f"{self._name} has another token. Set {TOKEN} to it.")
        if response.status_code == httpx.codes.NOT_FOUND:
            raise SettingsError(f"{self._name} does not take {feed}. Check the address, and the kind of its dataset.")
        if not response.is_success or "json" not in response.headers.get("content-type", ""):
            raise InputError(f"{self._name} refused a request: {_complaint(response)}")
        return _json(response)


def _json(response: httpx.Response) -> dict[str, Any]:
    try:
        return dict(from_json(response.content))
    except (ValueError, TypeError):
        return {}


def _complaint(response: httpx.Response) -> str:
    return str(_json(response).get("error", f"HTTP {response.status_code}"))
