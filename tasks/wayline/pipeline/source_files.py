"""The files of a source, each parsed once for its content and kept in the lake."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from wayline.database.connection import lock
from wayline.datasets.files import suggestion
from wayline.datasets.settings import fingerprint
from wayline.errors import InputError, SettingsError
from wayline.machine.home import code_version
from wayline.machine.threads import MAX_THREADS, side_by_side
from wayline.pipeline.hashes import content_hashes
from wayline.pipeline.raw import Layout, parse_file, read_options
from wayline.reading.source import SourceOrder
from wayline.runs.run import Run


@dataclass(frozen=True)
class SourceFile:
    name: str
    path: Path
    sha256: str
    raw: str = ""
    """Its rows in the lake."""
    members: Sequence[dict[str, Any]] = ()
    error: str | None = None
    manifest: str = ""
    skipped: Sequence[str] = ()
    """The members of an archive that hold no data."""

    @property
    def dates(self) -> set[date]:
        return {date.fromisoformat(day) for member in self.members for day in member["days"]}


def parse_source(
    run: Run[Any], layout: Layout, found: Sequence[tuple[str, Path]], order: SourceOrder, setting: str = "source"
) -> list[SourceFile]:
    dataset = run.dataset
    known = [field.name for field in layout.fields]
    if unknown := [name for name in dataset.source.columns if name not in known]:
        raise SettingsError(f"{setting}.columns.{unknown[0]} is not a field. {suggestion(unknown[0], known)}")
    hashes = content_hashes([path for _, path in found], f"{dataset.name}/{setting}")
    files = [SourceFile(name, path, sha256) for (name, path), sha256 in zip(found, hashes, strict=True)]
    source = dataset.source.model_dump(mode="json", exclude={"path"})
    settings = fingerprint(source, read_options(dataset).only_file, dataset.zone, dataset.kind)
    # Runs of several dates at once wait here for the first, and then find its work done.
    with run.database.transaction():
        lock(run.database, "ingest", dataset.name)
        return side_by_side(lambda file: _parsed(run, file, layout, settings, order), files, MAX_THREADS)


def parse_expired(run: Run[Any], layout: Layout, files: Sequence[SourceFile], order: SourceOrder) -> None:
    """Parse again the files whose rows have expired from the lake."""
    with run.database.transaction():
        lock(run.database, "ingest", run.dataset.name)
        for file in files:
            if not run.lake.exists(file.raw):
                parse_file(run.lake, file.raw, file.name, file.path, run.dataset, layout, order)


def _told(error: InputError, file: SourceFile, layout: Layout) -> str:
    if not layout.alias or layout.alias(str(error)) == str(error):
        return str(error)
    return (
        f"the source file whose SHA-256 starts with {file.sha256[:12]} cannot be read. Its name and the cause could "
        "show ids, so they are not stored. `wayline init` on the files tells both."
    )


def _parsed(run: Run[Any], file: SourceFile, layout: Layout, settings: str, order: SourceOrder) -> SourceFile:
    reading = fingerprint(file.name, order.dates_beside(file.name), settings, code_version())
    stem = f"_raw/{file.sha256[:24]}-{reading[:12]}"

    def prepared_with(manifest: dict[str, Any]) -> str:
        days = {date.fromisoformat(day) for member in manifest["members"] for day in member["days"]}
        return fingerprint(layout.prepared_with(sorted(days)))

    manifest = run.lake.read_json(f"{stem}.json") if run.lake.exists(f"{stem}.json") else None
    if manifest is None or manifest["prepared_with"] != prepared_with(manifest):
        raw = f"{stem}-{run.id}.parquet"  # Another run may still be reading the earlier one.
        try:
            manifest = parse_file(run.lake, raw, file.name, file.path, run.dataset, layout, order)
        except InputError as error:
            return SourceFile(file.name, file.path, file.sha256, error=_told(error, file, layout))
        manifest |= {"raw": raw, "prepared_with": prepared_with(manifest)}
        run.lake.write_json(f"{stem}.json", manifest)
    if manifest["has_left_out"] and not manifest["members"]:  # Its name would tell whose it is.
        file = replace(file, name="")
    return replace(
        file, raw=manifest["raw"], members=manifest["members"], manifest=f"{stem}.json", skipped=manifest["skipped"]
    )
