"""No other user of the machine can enter the home or the lake."""

import stat

import pytest

from wayline.errors import SettingsError
from wayline.machine import addresses
from wayline.services import stack, state


def folder(path, mode):
    path.mkdir()
    path.chmod(mode)
    return path


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("mode", [0o755, 0o2775])
def test_a_home_that_was_there_before_is_closed(tmp_path, monkeypatch, mode):
    monkeypatch.setenv("WAYLINE_HOME", str(home := folder(tmp_path / "home", mode)))
    state.folder("services")
    assert mode_of(home) & 0o777 == 0o700


@pytest.mark.parametrize(("before", "after"), [(None, 0o700), (0o775, 0o700), (0o2775, 0o2770)])
@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_lake_outside_the_home_is_closed_by_every_command(tmp_path, monkeypatch, scheme, before, after):
    lake = folder(tmp_path / "lake", before) if before else tmp_path / "lake"
    monkeypatch.setenv("WAYLINE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv(addresses.LAKE, f"{scheme}{lake}")
    monkeypatch.setenv(addresses.DATABASE, "postgresql://127.0.0.1/unused")
    with stack.using(stack.Need.DATABASE):
        assert mode_of(lake) == after


def test_a_folder_that_is_everyones_is_refused_and_left_as_it_is(tmp_path, monkeypatch):
    monkeypatch.setenv("WAYLINE_HOME", str(common := folder(tmp_path / "tmp", 0o1777)))
    with pytest.raises(SettingsError, match=r"other users can enter it.*WAYLINE_HOME"):
        state.folder("services")
    assert (mode_of(common), list(common.iterdir())) == (0o1777, [])
