"""The collector's HTTP side: a POST route for each feed, GET routes for what is made of them, /health and /metrics."""

import asyncio
import math
import secrets
import socket
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from http import HTTPStatus

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from wayline.errors import ServiceError, SettingsError
from wayline.live.bodies import Refusal, check_encoding, check_size, gathered
from wayline.live.broadcast import Broadcaster
from wayline.live.collector import Collector
from wayline.live.feeds import Feed
from wayline.live.polling import Poller
from wayline.live.settings import READ_TOKEN, TOKEN, Limits

type Route = Callable[[Request], Awaitable[Response]]

FORMATS = {"protobuf": "application/x-protobuf", "json": "application/json"}
LOOPBACK = "127.0.0.1"
ADVICE = {
    HTTPStatus.UNAUTHORIZED: {"www-authenticate": "Bearer"},
    HTTPStatus.TOO_MANY_REQUESTS: {"retry-after": "1"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"retry-after": "1"},
}


@contextmanager
def serving(
    feeds: Sequence[Feed],
    database_url: str,
    token: str,
    port: int = 0,
    limits: Limits | None = None,
    read_token: str | None = None,
) -> Iterator[str]:
    """Run a collector on a thread of this process, and yield its address. Port 0 takes any that is free."""
    collector = Collector(feeds, database_url, limits or Limits())
    broadcasters = [
        Broadcaster(feed.broadcast, database_url, collector.limits.wait_s) for feed in feeds if feed.broadcast
    ]
    app = _app(collector, broadcasters, token, read_token or token)
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise SettingsError(f"cannot listen on port {port}: {error.strerror}. Choose another with --port.") from None
    # Accepted connections inherit this. Without it each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, log_level="warning", access_log=False, timeout_graceful_shutdown=10)
    )
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise ServiceError("the collector did not start")
            time.sleep(0.01)
        yield f"http://{LOOPBACK}:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()
        listener.close()
        collector.close()


def _app(collector: Collector, broadcasters: Sequence[Broadcaster], token: str, read_token: str) -> FastAPI:
    pollers = [Poller(collector, feed, feed.poll) for feed in collector.feeds if feed.poll]

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        chores = [collector.keep_tending(feed.tend) for feed in collector.feeds if feed.tend]
        chores += [broadcaster.keep_up() for broadcaster in broadcasters]
        tasks = [asyncio.create_task(chore) for chore in (*chores, *(poller.keep_polling() for poller in pollers))]
        yield
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    for feed in collector.feeds:
        app.add_route(
            f"/{feed.name}", _route(collector, feed, token), methods=["POST", "GET"] if feed.answer else ["POST"]
        )
    for broadcaster in broadcasters:
        for name in broadcaster.broadcast.names:
            app.add_route(f"/{name}", _broadcast_route(collector, broadcaster, name, token, read_token))

    @app.get("/health")
    async def health() -> Response:
        up = await collector.database_is_up()
        ages = {feed.name: collector.metrics.age_s(feed.name) for feed in collector.feeds}
        known = {name: None if math.isnan(age) else round(age, 1) for name, age in ages.items()}
        served = {"serving": broadcasters[0].problem or "ok"} if broadcasters else {}
        return JSONResponse(
            {"status": "ok" if up else "database_away", "last_row_age_s": known, **served}, 200 if up else 503
        )

    @app.get("/metrics")
    async def metrics() -> Response:
        await collector.database_is_up()
        return Response(generate_latest(collector.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app


def _route(collector: Collector, feed: Feed, token: str) -> Route:
    async def respond(request: Request) -> Response:
        _check_token(request, {TOKEN: token})
        return await (_receive if request.method == "POST" else _answer)(collector, feed, request)

    return _counted(collector, feed.name, respond)


def _broadcast_route(collector: Collector, broadcaster: Broadcaster, name: str, token: str, read_token: str) -> Route:
    """Readers take none of the places that senders need."""

    async def respond(request: Request) -> Response:
        _check_token(request, {READ_TOKEN: read_token, TOKEN: token})
        usual = "json" if request.headers.get("accept", "").startswith("application/json") else "protobuf"
        if (form := request.query_params.get("format", usual).lower()) not in FORMATS:
            raise Refusal(HTTPStatus.BAD_REQUEST, f"format must be {' or '.join(FORMATS)}")
        body = await broadcaster.answer(name, form == "json")
        return Response(body, headers={"cache-control": "no-cache", "vary": "accept"}, media_type=FORMATS[form])

    return _counted(collector, name, respond)


def _counted(collector: Collector, name: str, route: Route) -> Route:
    async def respond(request: Request) -> Response:
        try:
            response = await route(request)
        except Refusal as refusal:
            response = JSONResponse({"error": str(refusal)}, refusal.status, ADVICE.get(refusal.status))
        except Exception:
            collector.metrics.requests.labels(name, 500).inc()
            raise
        collector.metrics.requests.labels(name, int(response.status_code)).inc()
        return response

    return respond


def _check_token(request: Request, tokens: Mapping[str, str]) -> None:
    """`tokens` are those that will do, by the names of their variables."""
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    fits = (secrets.compare_digest(given.strip().encode("latin-1"), token.encode()) for token in tokens.values())
    if scheme.lower() != "bearer" or not any(fits):
        wanted = " or ".join(tokens)
        raise Refusal(HTTPStatus.UNAUTHORIZED, f"send the header Authorization: Bearer, with the collector's {wanted}")


async def _receive(collector: Collector, feed: Feed, request: Request) -> Response:
    limits = collector.limits
    check_encoding(request.headers.get("content-encoding", ""))
    check_size(int(request.headers.get("content-length", 0)), limits.body_bytes)
    with collector.admitting():
        try:
            body = await asyncio.wait_for(gathered(request.stream(), limits.body_bytes), limits.wait_s)
        except (TimeoutError, ClientDisconnect):
            raise Refusal(HTTPStatus.REQUEST_TIMEOUT, "the body did not arrive whole") from None
        receipt = await collector.store(feed, body)
    counts = receipt.counts()
    return JSONResponse({"received": sum(counts.values()), **counts, "reasons": dict(receipt.rejected)})


async def _answer(collector: Collector, feed: Feed, request: Request) -> Response:
    answer, parameters = feed.answer, dict(request.query_params)
    assert answer
    with collector.admitting():
        return await collector.run(
            lambda database: Response(to_json(answer(database, parameters)), media_type="application/json")
        )
