"""Moves the datasets of program.py to another home: `leave` backs up and removes them, and `arrive` restores them.

usage: python -m tests.release.moving DATA FOLDER leave|arrive
"""

import sys
from pathlib import Path

from tests.release.program import DATASETS, command, export_everything
from wayline.database.connection import connect
from wayline.database.own_tables import own_tables
from wayline.machine.home import home_dir
from wayline.services import stack


def main(data, folder, stage):
    (results := folder / stage).mkdir()
    with stack.using(stack.Need.DATABASE) as env, connect(env["WAYLINE_DATABASE_URL"]) as database:
        command("backup" if stage == "leave" else "restore", folder / "backup.zip")
        files = (path for path in (home_dir() / "lake").rglob("[!.]*") if path.is_file())
        (results / "lake.txt").write_text(
            "\n".join(sorted(f"{p.relative_to(home_dir())} {p.stat().st_size}" for p in files))
        )
        if stage == "leave":
            for name in DATASETS:
                command("remove", data / f"{name}.yaml", "--yes", "--collected")
            assert [table for table in own_tables(database) if database.execute(f"SELECT FROM {table}").rowcount] == []
        else:
            export_everything(data, results, database)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
