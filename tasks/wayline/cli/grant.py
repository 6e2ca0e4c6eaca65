"""`grant`."""

from typing import Annotated

import typer

from wayline.cli.published import open_database
from wayline.cli.terminal import say
from wayline.database.readers import grant_reading


def grant(
    role: Annotated[str, typer.Argument(metavar="ROLE", help="A role of the PostgreSQL server.")],
    individuals: Annotated[
        list[str] | None,
        typer.Option("--individuals", metavar="TABLE", help="Also every person's rows of this table. May be repeated."),
    ] = None,
) -> None:
    """Let a role read the tables of transit, and aggregates of 5 or more people. It replaces the role's last grant."""
    with open_database() as database:
        grant_reading(database, role, individuals or ())
    whole = f"It also reads individuals' rows of {', '.join(individuals)}, in all datasets." if individuals else ""
    say(f"{role} can read the tables of transit and aggregates of 5 or more people, and can change nothing.")
    say(whole or "It reads no individual's rows. To give it those of a table, add --individuals TABLE.")
