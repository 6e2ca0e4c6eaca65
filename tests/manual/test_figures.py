"""`bench --write` replaces a benchmark's own table and plot, and nothing else."""

import pytest

from benchmarks import pages
from benchmarks.harness import Bench


@pytest.fixture
def bench(tmp_path):
    (tmp_path / "plots").mkdir()
    (tmp_path / "plots/rides.png").write_bytes(b"old")
    (tmp_path / "figures.md").write_text("<!-- bench rides -->\nold\n<!-- end -->\n")
    bench = Bench(tmp_path)
    bench.note("served", 7)
    return bench


def test_another_pages_picture_of_the_same_name_stays(tmp_path, bench):
    (tmp_path / "task.md").write_text("![](plots/rides.png)")
    pages.write(tmp_path, "rides", bench)
    assert "| served | 7 |\n<!-- end -->" in (tmp_path / "figures.md").read_text()
    assert (tmp_path / "plots/rides.png").read_bytes() == b"old"


def test_a_benchmark_may_bring_its_own_plot(tmp_path, bench):
    page, bench.plot = tmp_path / "figures.md", tmp_path / "own.png"
    page.write_text(page.read_text() + "![](plots/rides.png)")
    bench.plot.write_bytes(b"new")
    pages.write(tmp_path, "rides", bench)
    assert (tmp_path / "plots/rides.png").read_bytes() == b"new"
