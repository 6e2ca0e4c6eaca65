"""The manual's commands, programs and queries, as a reader types them. Later pages use the files of earlier ones."""

import re
import sys

import psycopg
import pytest

from tests.manual.pages import BLOCKS
from tests.shared_data import ROOT

RUNNABLE = [block for block in BLOCKS if not block.needs_outside_service]


def blocks(language, for_developers=False):
    found = [block for block in RUNNABLE if block.language == language and block.is_for_developers == for_developers]
    # After `up`, each run would wait for the scheduler.
    return sorted(found, key=lambda block: "./wayline up" in block.text)


@pytest.fixture(scope="module")
def reader(clone):
    """The role that the manual makes. Gives the server's answer."""
    [block] = [block for block in blocks("sql") if not block.text.startswith("SELECT")]
    with psycopg.connect(clone.database_url()) as database:
        return database.execute(block.text).statusmessage


@pytest.fixture(scope="module")
def typed(demo, reader):
    """The commands that have been run. Several pages show the same ones."""
    return {"./wayline demo"}


def test_no_block_is_in_a_language_that_nothing_checks():
    assert {block.language for block in BLOCKS} == {"", "mermaid", "properties", "python", "sh", "sql", "yaml"}
    assert not [block for block in BLOCKS if not block.language and "wayline " in block.text]


def test_the_manual_runs_every_example_dataset():
    shown = "".join(block.text for block in blocks("sh"))
    examples = sorted(str(file.relative_to(ROOT)) for file in (ROOT / "config/datasets").iterdir())
    assert examples
    assert [name for name in examples if name not in shown] == []


def test_the_readers_role_can_be_made(reader):
    assert reader == "CREATE ROLE"


@pytest.mark.long
@pytest.mark.parametrize("block", blocks("sh"), ids=lambda block: block.page.stem)
def test_the_commands_succeed(clone, typed, block):
    lines = [re.sub(r" +# .*", "", line) for line in block.text.splitlines()]
    script = "\n".join(line for line in lines if line not in typed)
    typed.update(line for line in lines if line.startswith("./wayline"))
    # Whatever a failed block leaves in the background would keep its output open.
    result = clone.run("bash", "-euc", f"trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n{script}")
    assert result.returncode == 0, script + result.stdout + result.stderr


@pytest.mark.long
@pytest.mark.parametrize("page", {block.page: 0 for block in blocks("python")}, ids=lambda page: page.stem)
def test_the_programs_succeed(clone, demo, page):
    result = clone.run(sys.executable, "-c", "".join(block.text for block in blocks("python") if block.page == page))
    assert result.returncode == 0, result.stderr


@pytest.mark.long
@pytest.mark.parametrize(
    "block", [block for block in blocks("sql") if block.text.startswith("SELECT")], ids=lambda block: block.page.stem
)
def test_the_queries_find_rows(clone, typed, block):
    with psycopg.connect(clone.database_url()) as database:
        [(run_id,)] = database.execute("SELECT min(run_id) FROM runs")
        assert database.execute(re.sub(r"(?<=run_id = ')[^']+", run_id, block.text)).fetchall()


@pytest.mark.long
@pytest.mark.parametrize("block", blocks("sh", for_developers=True), ids=lambda block: block.page.stem)
def test_the_developers_commands_succeed(clone, block):
    """They would run this test again, so pytest only collects. A benchmark exits 1 if the machine is busy."""
    result = clone.run("bash", "-euc", block.text, PYTEST_ADDOPTS="--collect-only -q")
    assert result.returncode == 0 or "Missed:" in result.stdout, result.stdout + result.stderr
