"""The choice between a routing server and the embedded engine."""

from pathlib import Path

from wayline.errors import SettingsError
from wayline.roads.router import Router


def open_router(
    url: str | None, graph: Path | None, served_roads: str | None = None, osm: Path | None = None
) -> Router:
    """The server at `url` if one is given, whether or not it answers, and otherwise the engine on `graph`.

    `served_roads` names the server's roads, for as long as they are taken to stay the same. `osm`, the graph's file,
    is for work with so many routes that a copy of its network pays.
    """
    if url:
        from wayline.roads.remote import RemoteRouter

        router = RemoteRouter(url)
        router.roads = served_roads
        return router
    if graph is None:
        raise SettingsError(
            "there are no roads. Set `roads` to an OpenStreetMap file, or WAYLINE_OSRM_URL to a server."
        )
    from wayline.roads.embedded import EmbeddedRouter
    from wayline.roads.network.router import NetworkRouter

    return (osm and NetworkRouter.copying(osm, graph)) or EmbeddedRouter(graph)
