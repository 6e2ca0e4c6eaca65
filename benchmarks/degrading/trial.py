"""Publishes a set as it is and then harmed, and holds each headline of the harmed run against the clean one's."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal, Protocol

import numpy as np

from tests.driving import Pipeline
from wayline.database.connection import Connection
from wayline.errors import InputError
from wayline.reports.day import SHARE, Figure

CLOSE_POINTS, CLOSE_SHARE = 0.03, 0.15

type Harm[S] = Callable[[S, np.random.Generator], S]
type Headlines = Mapping[tuple[str, str], Figure]
"""By the part of the set that each is about, which is empty for the whole, and by name."""


class Subject[S](Protocol):
    """A real set. `S` is its source, in whatever form its kind's harms take."""

    name: str

    @property
    def period(self) -> Sequence[date]:
        """Its first and last date, or nothing for all."""

    def source(self) -> S: ...

    def write(self, source: S, folder: Path, name: str) -> Path:
        """Returns the dataset file."""

    def headlines(self, database: Connection, dataset: str) -> Headlines: ...

    def broken_laws(self, database: Connection, dataset: str) -> list[str]:
        """Found from the published tables, without trusting the gates."""


@dataclass(frozen=True)
class Case[S]:
    name: str
    harms: Sequence[Harm[S]]
    happened: Sequence[Harm[S]] = ()
    """What befell the service itself, and so is part of the truth."""
    changes: Sequence[str] = ()
    """The headlines that are rightly others afterwards, and are not compared."""


@dataclass(frozen=True)
class Verdict:
    case: str
    part: str
    clean: Figure
    harmed: Figure

    @property
    def is_covered(self) -> bool | None:
        """None without bounds."""
        if self.harmed.low is None or self.harmed.high is None:
            return None
        return self.harmed.low - 1e-9 <= self.clean.value <= self.harmed.high + 1e-9

    @property
    def outcome(self) -> Literal["close", "covered", "withheld", "wrong"]:
        if self.harmed.value is None:
            return "withheld" if self.harmed.cause else "wrong"
        allowed = CLOSE_POINTS if self.clean.unit == SHARE else CLOSE_SHARE * abs(self.clean.value)
        if abs(self.harmed.value - self.clean.value) <= allowed:
            return "close"
        return "covered" if self.is_covered else "wrong"

    def __str__(self) -> str:
        bounds = f" ({self.harmed.low:.4g} to {self.harmed.high:.4g})" if self.is_covered is not None else ""
        return f"{self.case}: {f'{self.part} {self.clean.name}'.strip()} is {self.harmed}{bounds}, not {self.clean}"


@dataclass
class Trial[S]:
    subject: Subject[S]
    pipeline: Pipeline
    folder: Path
    seed: int = 0

    def __post_init__(self) -> None:
        self.broken_laws: list[str] = []
        self._source, self._runs = self.subject.source(), 0
        self.clean = self._publish("clean", self._source)

    def verdicts(self, case: Case[S]) -> Iterator[Verdict]:
        """A run that a gate stops has no headlines. None of the harms is so bad, so that counts as wrong."""
        random, source = np.random.default_rng([self.seed, zlib.crc32(case.name.encode())]), self._source
        for harm in case.happened:
            source = harm(source, random)
        truth = self._publish(case.name, source) if case.happened else self.clean
        for harm in case.harms:
            source = harm(source, random)
        found = self._publish(case.name, source)
        for (part, name), clean in truth.items():
            # The report says which parts the feed has too little of.
            absent = Figure(name, None, cause="not seen" * bool(part and found))
            if clean.value is not None and name not in case.changes:
                yield Verdict(case.name, part, clean, found.get((part, name), absent))

    def _publish(self, case: str, source: S) -> Headlines:
        self._runs += 1
        name, database = f"degraded-{self.subject.name}-{self.seed}-{self._runs}", self.pipeline.database
        try:
            self.pipeline.steps(self.subject.write(source, self.folder, name), *self.subject.period)
        except InputError as error:
            self.broken_laws.append(f"{case}: {error}")
            return {}
        if stopped := self.pipeline.latest(name).problems:
            self.broken_laws.append(f"{case}: {stopped}")
        self.broken_laws += [f"{case}: {law}" for law in self.subject.broken_laws(database, name)]
        return self.subject.headlines(database, name)
