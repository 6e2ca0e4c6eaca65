"""What the manual links to and names is there."""

import re
import subprocess

import pytest

from benchmarks.__main__ import NAMES
from tests.manual.pages import BLOCKS, PAGES, prose
from tests.shared_data import ROOT
from wayline.datasets.files import parse_dataset
from wayline.datasets.yaml_files import read_yaml
from wayline.errors import SettingsError

OWN_PAGES = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@OWN_PAGES
def test_each_link_leads_to_a_page_and_one_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchors(target).count(anchor) == 1, f"{path}#{anchor}"


@OWN_PAGES
def test_each_file_and_benchmark_that_is_named_exists(page):
    named = re.findall(r"`((?:config|dags|docs|tests|tasks|sql|benchmarks|expectations)/[\w./-]*)`", prose(page))
    assert [name for name in named if not (ROOT / name).exists()] == []
    assert set(re.findall(r"bench ([a-z_]+)", page.read_text())) <= set(NAMES)


def test_the_readme_lists_every_page():
    listed = {ROOT / path for path in re.findall(r"\((docs/[\w/-]+\.md)\)", (ROOT / "README.md").read_text())}
    assert listed == set((ROOT / "docs").rglob("*.md"))


def test_messages_and_comments_name_pages_that_exist():
    folders = ["tasks", "dags", "docker", "expectations", "config", "benchmarks"]
    search = ["grep", "-rhoIE", r"docs/[a-z/-]+\.md", *folders]
    named = set(subprocess.run(search, cwd=ROOT, capture_output=True, text=True, check=True).stdout.split())
    assert [name for name in named if not (ROOT / name).exists()] == []


@pytest.mark.parametrize(
    "block",
    [block for block in BLOCKS if block.language == "yaml" and not block.text.startswith("meta")],
    ids=lambda block: block.page.stem,
)
def test_each_piece_of_a_dataset_file_suits_some_kind(tmp_path, block):
    (file := tmp_path / "a.yaml").write_text(block.text)
    refusals = []
    for kind in ("transit", "trajectories", "taxi"):
        try:
            parse_dataset({"name": "a", "kind": kind, "source": "a.csv"} | read_yaml(file), file)
        except SettingsError as error:
            refusals.append(error)
    assert len(refusals) < 3, refusals
