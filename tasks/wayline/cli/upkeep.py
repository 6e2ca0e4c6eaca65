"""`backup`, `restore`, `remove` and `erase`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from wayline.cli import options
from wayline.cli.terminal import say
from wayline.database.connection import connect
from wayline.database.migrations import migrate
from wayline.datasets.files import load_dataset
from wayline.datasets.registry import require_own_name
from wayline.datasets.settings import Dataset
from wayline.errors import SettingsError
from wayline.kinds import kind_named
from wayline.machine import addresses
from wayline.services import stack

BackupFile = Annotated[Path, typer.Argument(metavar="PATH", help="The backup, a zip file.", show_default=False)]


def backup(path: BackupFile) -> None:
    """Write the database, the lake and the reports to one file. Runs may go on meanwhile."""
    from wayline.upkeep.backup import write_backup

    with _services(stack.Need.DATABASE) as url:
        manifest = write_backup(url, path)
    say(f"Wrote {path} ({path.stat().st_size / 1e6:,.1f} MB): {manifest.summary()}.")


def restore(path: BackupFile) -> None:
    """Restore a backup into an empty home, or an empty database and lake."""
    from wayline.upkeep import restore as restoring

    with restoring.opened(path) as (file, manifest):
        is_embedded, lake = _is_embedded(), stack.external_settings().get(addresses.LAKE) or addresses.lake_uri()
        need = stack.Need.PIPELINE if restoring.behind_on_erasures(file, manifest, lake) else stack.Need.DATABASE
        with _services(need) as url, connect(url) as database:
            erased = restoring.restore(database, file, manifest, is_embedded)
    say(f"Restored {manifest.summary()}.")
    if erased:
        say(f"The people who were erased from {', '.join(erased)} after the backup have been erased again.")
        say("That deleted the report files and Data Docs of those datasets. `report` writes a report anew.")
    for target in manifest.links.values():
        if not Path(target).is_file():
            say(f"{target} is not on this machine. Its dataset gets a DAG again with `wayline up FILE`.")


def remove(
    file: options.DatasetFile,
    day: options.Day = None,
    first: options.First = None,
    last: options.Last = None,
    yes: Annotated[bool, typer.Option("--yes", help="Remove it. Otherwise only say what would go.")] = False,
    scenario: Annotated[str | None, typer.Option(metavar="NAME", help="Only this taxi scenario or sweep.")] = None,
    collected: Annotated[bool, typer.Option("--collected", help="Also what a live feed sent, for good.")] = False,
    gtfs_versions: Annotated[
        bool, typer.Option("--gtfs-versions", help="Also the past downloads of a GTFS URL, for good.")
    ] = False,
) -> None:
    """Remove a dataset, some of its dates or a scenario from the database, the lake and the reports."""
    from wayline.upkeep.remains import overwrite_server_files
    from wayline.upkeep.removal import Removal

    period, dataset = options.period(day, first, last), load_dataset(file)
    require_own_name(dataset)
    if gtfs_versions and period:
        raise SettingsError("--gtfs-versions goes with the whole dataset, since one download serves many dates")
    if scenario is not None:
        _remove_scenario(dataset, scenario, period, yes)
        return
    what = dataset.name + (f", {_span([*period])}" if period else ", with all its dates and runs")
    kind, is_embedded = kind_named(dataset.kind), _is_embedded()
    need = stack.Need.PIPELINE if yes and period and kind.mend else stack.Need.DATABASE
    with _services(need) as url, connect(url) as database:
        migrate(database)
        (removal := Removal(database, dataset, period, collected, gtfs_versions)).require_copies()
        days, rows, sizes, reports = removal.days(), removal.rows(), removal.lake_sizes(), removal.reports()
        if has_some := bool(rows or sizes or reports):
            say(f"{'Removing' if yes else 'This would remove'} {what}:")
            files = {f"files in the lake, {sum(sizes) / 1e6:,.1f} MB": len(sizes), "reports": len(reports)}
            _say_counts({"published dates": len(days)} | _of_tables(rows) | files)
        else:
            say(f"There is nothing to remove of {what}.")
        if staying := removal.rows_that_stay():
            say("What was collected has no other copy, so it stays unless you add --collected:")
            _say_counts(_of_tables(staying))
        if versions := removal.gtfs_versions_that_stay():
            say(f"Past downloads of the GTFS ({versions:,}) have no other copy, and stay without --gtfs-versions.")
        if not yes:
            if has_some:
                say("The dates beside them would be mended. " * removal.needs_mending() + "Add --yes to do it.")
            return
        mended = removal.perform()  # Also with nothing found, since an earlier attempt may have been cut short.
        if kind.of_people and is_embedded and not period:
            overwrite_server_files(database)
    if has_some:
        say("Removed." + (f" Mended {_span(mended)}." if mended else ""))
        if not dataset.source.live:
            say("The input files are as they were. A run publishes these dates again if those still hold them.")
        elif collected:
            say("What was collected is gone too, so no run can publish these dates again.")
        elif "collected_pings" in staying:
            say("A run that covers these dates publishes them again, for as long as the collected pings are kept.")


def _remove_scenario(dataset: Dataset, name: str, period: tuple[date, date] | None, yes: bool) -> None:
    from wayline.upkeep.scenarios import ScenarioRemoval

    with _services(stack.Need.DATABASE) as url, connect(url) as database:
        migrate(database)
        removal = ScenarioRemoval.of(database, dataset, name, period)
        names = ", ".join(sorted({own for names in removal.names.values() for own in names}))
        what = f"{names} from {dataset.name}, {_span([*removal.names])}"
        if not yes:
            say(f"This would remove {what}. Add --yes to do it.")
            return
        removal.perform()
    say(f"Removed {what}. If the dataset file still lists it, the next run simulates it again.")


def erase(
    file: options.DatasetFile,
    person: Annotated[str, typer.Argument(metavar="ID", help="As the input files have it.", show_default=False)],
    yes: Annotated[bool, typer.Option("--yes", help="Erase it. Otherwise only say what would go.")] = False,
) -> None:
    """Erase one person from a trajectories dataset, and keep them out of its later runs."""
    from wayline.upkeep.erasure import Erasure
    from wayline.upkeep.remains import overwrite_server_files

    dataset, is_embedded = load_dataset(file), _is_embedded()
    require_own_name(dataset)
    with _services(stack.Need.PIPELINE if yes else stack.Need.DATABASE) as url, connect(url) as database:
        migrate(database)
        rows = (erasure := Erasure.of(database, dataset, person)).rows()
        if rows:
            say(f"{'Erasing' if yes else 'This would erase'} from {dataset.name}:")
            _say_counts(_of_tables(rows))
        else:
            say(f"{dataset.name} has no published rows of this id. Check its spelling and letter case.")
        if not yes:
            say("Add --yes to erase it, and to keep it out of later runs.")
            return
        days = erasure.perform()
        if is_embedded:
            overwrite_server_files(database)
    done = "Erased." if rows else "Nothing that is published was erased, but later runs leave this id out."
    say(done + (f" The flows of {_span(days)} were counted again." if days else ""))
    say("Input files, exports and backups are as they were.")


@contextmanager
def _services(need: stack.Need) -> Iterator[str]:
    """Yields the database's URL. The lake and Spark are found through this process's variables."""
    before = dict(os.environ)
    with stack.using(need) as env:
        os.environ.update(env)
        try:
            yield env[addresses.DATABASE]
        finally:
            os.environ.clear()
            os.environ.update(before)


def _is_embedded() -> bool:
    """Ask before `_services`, which sets the variable."""
    return addresses.DATABASE not in stack.external_settings()


def _of_tables(rows: Mapping[str, int]) -> dict[str, int]:
    return {f"rows of {table}": rows[table] for table in sorted(rows)}


def _say_counts(counts: Mapping[str, int]) -> None:
    say(*(f"  {count:>13,}  {title}" for title, count in counts.items()))


def _span(days: list[date]) -> str:
    return str(days[0]) if days[0] == days[-1] else f"{days[0]} to {days[-1]}"
