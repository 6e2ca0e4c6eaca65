import hashlib
import subprocess
import sys

import pytest

from tests.gtfs.synthetic import ZONE, write_feed
from tests.shared_data import ROOT
from wayline.errors import InputError
from wayline.gtfs.files import agency_timezone, feed_sha256


def test_time_zone_is_read_without_the_data_libraries(tmp_path):
    path = write_feed(tmp_path / "gtfs.zip", prefix="inner/", encoding="utf-8-sig", stop_times=None)
    script = (
        "import sys; from wayline.gtfs.files import agency_timezone; "
        "print(agency_timezone(sys.argv[1]), *({'pandas', 'pyarrow', 'numpy'} & set(sys.modules)))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, path], cwd=ROOT / "tasks", text=True)
    assert printed.strip() == ZONE


def test_zip_is_hashed_by_its_bytes(tmp_path):
    path = write_feed(tmp_path / "gtfs.zip")
    assert feed_sha256(path) == hashlib.sha256(path.read_bytes()).hexdigest()


def test_folder_is_hashed_by_its_feed_files(tmp_path):
    first, second = write_feed(tmp_path / "first"), write_feed(tmp_path / "second")
    (second / ".DS_Store").write_text("x")
    assert feed_sha256(first) == feed_sha256(second)
    assert feed_sha256(first) != feed_sha256(write_feed(second, routes="route_id\nR\n"))


def test_missing_and_truncated_feeds_are_named(tmp_path):
    path = tmp_path / "gtfs.zip"
    with pytest.raises(InputError, match=r"gtfs\.zip does not exist"):
        agency_timezone(path)
    path.write_bytes(write_feed(path).read_bytes()[:300])
    with pytest.raises(InputError, match=r"gtfs\.zip is not a complete zip"):
        agency_timezone(path)


def test_two_feeds_in_one_folder_are_refused(tmp_path):
    write_feed(tmp_path, prefix="bus/")
    write_feed(tmp_path, prefix="rail/")
    with pytest.raises(InputError, match=r"several feeds \(bus, rail\)"):
        agency_timezone(tmp_path)
