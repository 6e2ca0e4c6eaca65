"""What befalls files of taxi trips on their way to a planner."""

from collections.abc import Iterator
from dataclasses import replace

import h3
import numpy as np
import osmium

from benchmarks.degrading.taxis import FLEET, SAVED, Source
from benchmarks.degrading.trial import Case, Harm
from wayline.taxi.ingest.layout import ENDS


def cases() -> Iterator[Case[Source]]:
    for minutes in (5, 15):
        yield Case(f"rounded to {minutes} min", [rounded(minutes)])
    yield Case("centroids", [centroids])
    yield Case("as Chicago publishes", AS_CHICAGO)
    # Nothing in a file tells that it is a sample, and fewer riders pool less.
    yield Case("sampled to a half", [sampled(0.5)], changes=(FLEET, SAVED))
    yield Case("missing parties", [without_parties], happened=[with_parties], changes=(SAVED,))
    yield Case("a cropped extract", [cropped(0.1)], changes=(SAVED,))
    yield Case("files that overlap", [lambda source, _: replace(source, copies=len(source.trips) // 2)])


def rounded(minutes: int) -> Harm[Source]:
    def harm(source: Source, random: np.random.Generator) -> Source:
        times = source.trips[["pickup_time", "dropoff_time"]]
        return replace(source, trips=source.trips.assign(**(times / (60 * minutes)).round().astype(int) * 60 * minutes))

    return harm


def with_durations(source: Source, random: np.random.Generator) -> Source:
    return replace(source, trips=source.trips.eval("trip_seconds = dropoff_time - pickup_time"))


def centroids(source: Source, random: np.random.Generator) -> Source:
    """Of hexagons of 0.7 km², which is about the size of a census tract."""
    trips = source.trips.copy()
    for columns in ([f"{end}_lat", f"{end}_lon"] for end in ENDS):
        given = (trips[columns].abs() <= (90, 180)).all(axis=1) & trips[columns].any(axis=1)
        places = trips.loc[given, columns].to_numpy().tolist()
        trips.loc[given, columns] = [h3.cell_to_latlng(h3.latlng_to_cell(*place, 8)) for place in places]
    return replace(source, trips=trips)


def sampled(share: float) -> Harm[Source]:
    return lambda source, random: replace(source, trips=source.trips[random.random(len(source.trips)) < share])


def with_parties(source: Source, random: np.random.Generator) -> Source:
    return replace(source, trips=source.trips.assign(passengers=random.choice(source.parties, len(source.trips))))


def without_parties(source: Source, random: np.random.Generator) -> Source:
    return replace(source, trips=source.trips.drop(columns="passengers"))


def cropped(share: float) -> Harm[Source]:
    """The roads end short of that share of the pickups, in the north."""

    def harm(source: Source, random: np.random.Generator) -> Source:
        north, file = source.trips["pickup_lat"].quantile(1 - share), source.folder / f"cropped-{source.roads.name}"
        kept = set[int]()
        with osmium.SimpleWriter(file, overwrite=True) as writer:
            for item in osmium.FileProcessor(source.roads):
                if isinstance(item, osmium.osm.Node) and item.lat <= north:
                    kept.add(item.id)
                    writer.add(item)
                elif isinstance(item, osmium.osm.Way) and all(node.ref in kept for node in item.nodes):
                    writer.add(item)
        return replace(source, roads=file)

    return harm


AS_CHICAGO = [with_durations, rounded(15), centroids]
