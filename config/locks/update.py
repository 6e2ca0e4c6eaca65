"""Rewrite the pinned records in this folder. Needs micromamba and uv on the PATH.

usage: python3 config/locks/update.py python | PLATFORM      (a conda-forge platform, such as linux-64)
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

LOCKS = Path(__file__).resolve().parent
PREFIXES = {
    "micromamba": ["--no-deps", "micromamba=2.9.0=0"],
    "tools": ["python=3.12", "uv"],
    "java": ["openjdk=21"],
    "postgres": ["postgresql=18", "postgis=3.6"],
    "compose": ["docker-compose"],
    "seaweedfs": ["seaweedfs"],
}
OLDEST_SYSTEMS = {"CONDA_OVERRIDE_GLIBC": "2.28", "CONDA_OVERRIDE_LINUX": "4.18", "CONDA_OVERRIDE_OSX": "13.0"}
HEADER = "# Written by config/locks/update.py\n"


def pin_programs(platform: str) -> None:
    solve = ["micromamba", "create", "-n", "lock", "--dry-run", "--json", "--override-channels", "-c", "conda-forge"]
    records = {}
    for name, specs in PREFIXES.items():
        answer = subprocess.check_output([*solve, "--platform", platform, *specs], env=os.environ | OLDEST_SYSTEMS)
        packages = json.loads(answer)["actions"]["LINK"]
        records[name] = "".join(f"{package['subdir']}/{package['fn']} {package['sha256']}\n" for package in packages)
    (LOCKS / platform).mkdir(exist_ok=True)
    for name, text in records.items():
        (LOCKS / platform / f"{name}.txt").write_text(HEADER + text)


def pin_python() -> None:
    """Keep the versions that are pinned where they still fit. Delete a file to upgrade all of it."""
    command = ["uv", "pip", "compile", "-q", "--python-version=3.12", "--generate-hashes", "--no-header"]

    def compile_to(name: str, *arguments: str, requirements: str = "") -> None:
        options = [*arguments, "--no-annotate", "-o", str(LOCKS / name)]
        subprocess.run([*command, *options], input=requirements, text=True, cwd=LOCKS.parents[1], check=True)
        (LOCKS / name).write_text(HEADER + re.sub(r" \\\n +", " ", (LOCKS / name).read_text()))

    compile_to("python.txt", "pyproject.toml", "--extra=pipeline")
    compile_to("development.txt", "--group=dev", "-c", str(LOCKS / "python.txt"))
    compile_to("build.txt", "-", requirements="setuptools\nwheel")  # pyspark comes as source only.


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    pin_python() if sys.argv[1] == "python" else pin_programs(sys.argv[1])
