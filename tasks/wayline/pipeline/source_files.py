"""The files of a source, parsed once for their content and kept in the lake, the small ones in bundles."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from wayline.database.connection import lock
from wayline.datasets.downloads import origins_of
from wayline.datasets.files import suggestion
from wayline.datasets.settings import fingerprint
from wayline.errors import InputError, SettingsError
from wayline.machine.home import code_version
from wayline.machine.threads import MAX_THREADS, side_by_side
from wayline.pipeline.bundles import bundles, files_in
from wayline.pipeline.hashes import content_hashes
from wayline.pipeline.raw import Account, InputFile, Layout, parse_file, parse_files, read_options
from wayline.reading.source import SourceOrder
from wayline.runs.run import Run


@dataclass(frozen=True)
class SourceFile:
    name: str
    origin: str
    sha256: str
    raw: str = ""
    """The file in the lake that has its rows."""
    members: Sequence[dict[str, Any]] = ()
    error: str | None = None
    manifest: str = ""
    skipped: Sequence[str] = ()
    """The members of an archive that hold no data."""
    bundle: Sequence[InputFile] = ()
    """All the files that have their rows in `raw`."""

    @cached_property
    def dates(self) -> set[date]:
        return {date.fromisoformat(day) for member in self.members for day in member["days"]}


def parse_source(
    run: Run[Any], layout: Layout, found: Sequence[tuple[str, Path]], order: SourceOrder, setting: str = "source"
) -> list[SourceFile]:
    dataset = run.dataset
    known = [field.name for field in layout.fields]
    if unknown := [name for name in dataset.source.columns if name not in known]:
        raise SettingsError(f"{setting}.columns.{unknown[0]} is not a field. {suggestion(unknown[0], known)}")
    paths = [path for _, path in found]
    hashes = content_hashes(paths, f"{dataset.name}/{setting}")
    files = [InputFile(name, path, sha256) for (name, path), sha256 in zip(found, hashes, strict=True)]
    source = dataset.source.model_dump(mode="json", exclude={"path"})
    settings = fingerprint(source, read_options(dataset).only_file, dataset.zone, dataset.kind)
    origins, parsed = dict(zip(paths, origins_of(paths), strict=True)), dict[InputFile, SourceFile]()

    def parse(groups: Sequence[Sequence[InputFile]]) -> None:
        work = partial(_parsed, run, layout, settings, order, origins)
        for own in side_by_side(work, groups, MAX_THREADS):
            parsed.update(own)

    # Runs of several dates at once wait here for the first, and then find its work done.
    with run.database.transaction():
        lock(run.database, "ingest", dataset.name)
        parse(bundles(files, order, expires=dataset.retention_days is not None))
        parse([[file] for file in files if file not in parsed])
    return [parsed[file] for file in files]


def parse_expired(run: Run[Any], layout: Layout, files: Iterable[SourceFile], order: SourceOrder) -> None:
    """Parse again the files whose rows have expired from the lake."""
    with run.database.transaction():
        lock(run.database, "ingest", run.dataset.name)
        for raw, bundle in {file.raw: file.bundle for file in files}.items():
            if not run.lake.exists(raw) and None in _parse(run, raw, bundle, layout, order):
                with suppress(FileNotFoundError):
                    run.lake.remove(raw)
                raise InputError("a file that was read before cannot be read now. Start a new run.")


def lake_files(files: Iterable[SourceFile]) -> list[str]:
    return sorted({path for file in files for path in (file.raw, file.manifest) if path})


def _told(error: InputError, file: InputFile, layout: Layout) -> str:
    if not layout.alias or layout.alias(str(error)) == str(error):
        return str(error)
    return (
        f"the source file whose SHA-256 starts with {file.sha256[:12]} cannot be read. Its name and the cause could "
        "show ids, so they are not stored. `wayline init` on the files tells both."
    )


def _parse(
    run: Run[Any], raw: str, bundle: Sequence[InputFile], layout: Layout, order: SourceOrder
) -> list[Account | None]:
    if len(bundle) == 1:
        return [parse_file(run.lake, raw, bundle[0], run.dataset, layout, order)]
    return parse_files(run.lake, raw, bundle, run.dataset, layout, order)


def _parsed(
    run: Run[Any],
    layout: Layout,
    settings: str,
    order: SourceOrder,
    origins: Mapping[Path, str],
    bundle: Sequence[InputFile],
) -> dict[InputFile, SourceFile]:
    """Of several files, one that cannot be read is left out. It is tried alone in every run, which tells why."""
    contents = [(file.name, file.sha256, order.dates_beside(file.name)) for file in bundle]
    stem = f"_raw/{fingerprint(contents, settings, code_version())[:32]}"

    def prepared_with(manifest: dict[str, Any]) -> str:
        days = {day for own in files_in(manifest) for member in own["members"] for day in member["days"]}
        return fingerprint(layout.prepared_with(sorted(map(date.fromisoformat, days))))

    manifest = run.lake.read_json(f"{stem}.json") if run.lake.exists(f"{stem}.json") else None
    if manifest is None or manifest["prepared_with"] != prepared_with(manifest):
        raw = f"{stem}-{run.id}.parquet"  # Another run may still be reading the earlier one.
        try:
            accounts = zip(bundle, _parse(run, raw, bundle, layout, order), strict=True)
        except InputError as error:
            if len(bundle) > 1:
                return {}
            [file] = bundle
            return {file: SourceFile(file.name, origins[file.path], file.sha256, error=_told(error, file, layout))}
        manifest = {"raw": raw, "files": [own and own | {"sha256": file.sha256} for file, own in accounts]}
        manifest["prepared_with"] = prepared_with(manifest)
        run.lake.write_json(f"{stem}.json", manifest)
    stored = {file: own for file, own in zip(bundle, manifest["files"], strict=True) if own}
    shared = {"raw": manifest["raw"], "manifest": f"{stem}.json", "bundle": list(stored)}
    return {
        file: SourceFile(
            "" if own["has_left_out"] and not own["members"] else file.name,  # Its name would tell whose it is.
            origins[file.path],
            file.sha256,
            members=own["members"],
            skipped=own["skipped"],
            **shared,
        )
        for file, own in stored.items()
    }
