"""A newcomer's machine: a clone with no real data beside it, and a home in which the demo has run."""

import shutil
import subprocess

import pytest

from tests.homes import Home
from tests.shared_data import ROOT

NOT_CLONED = shutil.ignore_patterns(".git", ".*_cache", ".hypothesis", "dist")


class Clone(Home):
    def __init__(self, folder, user_environment):
        self.root = shutil.copytree(ROOT, folder / "wayline", ignore=NOT_CLONED)
        for file in self.root.glob("*.yaml"):  # What somebody has made by following the manual.
            file.unlink()
        super().__init__(folder / "home", user_environment, PYTHONPATH=str(self.root / "tasks"))

    def run(self, *command, **variables):
        env = self.env | variables
        return subprocess.run(command, cwd=self.root, env=env, capture_output=True, text=True, check=False, timeout=900)

    def command(self, *arguments, **variables):
        return self.run("./wayline", *map(str, arguments), **variables)

    def export(self, *arguments):
        result = self.command("export", *arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout


@pytest.fixture(scope="package")
def clone(tmp_path_factory, user_environment):
    """Its services keep running between the commands, which would each start them again."""
    clone = Clone(tmp_path_factory.mktemp("manual"), user_environment)
    with clone.holding("PIPELINE"):
        yield clone
    assert clone.command("down").returncode == 0


@pytest.fixture(scope="package")
def demo(clone):
    """What it has printed, and its folder."""
    result = clone.command("demo", TZ="Asia/Kathmandu")
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout, clone.folder / "demo"
