import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pyarrow as pa
import pytest

from tests.reading.files import CLEAN, EXPECTED, HEADER, chunks, positions, table
from wayline.errors import InputError

DATA = CLEAN.encode()


def zipped(files):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return sink.getvalue()


def tarred(files):
    sink = io.BytesIO()
    with tarfile.open(fileobj=sink, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return sink.getvalue()


PACKED = {
    "gzip": gzip.compress(DATA),
    "two gzip streams": gzip.compress(DATA[:40]) + gzip.compress(DATA[40:]),
    "bz2": bz2.compress(DATA),
    "xz": lzma.compress(DATA),
    "zstd": pa.compress(DATA, "zstd", asbytes=True),
    "zip": zipped({"a.csv": DATA}),
    "tar.gz": gzip.compress(tarred({"a.csv": DATA})),
    "zip in tar.zst": pa.compress(tarred({"a.zip": zipped({"a.csv": DATA})}), "zstd", asbytes=True),
}


@pytest.mark.parametrize("packing", PACKED)
def test_packing_is_told_by_content(tmp_path, packing):
    assert positions(table(tmp_path / "a.txt", PACKED[packing])) == EXPECTED


@pytest.mark.parametrize("lost", [4, 40])
@pytest.mark.parametrize("packing", PACKED)
def test_a_truncated_file_is_named(tmp_path, packing, lost):
    with pytest.raises(InputError, match=r"day\.bin is truncated"):
        chunks(tmp_path / "day.bin", PACKED[packing][:-lost])


@pytest.mark.parametrize("length", [550, 1024, 1100])
def test_a_tar_cut_in_or_between_members_is_truncated(tmp_path, length):
    with pytest.raises(InputError, match=r"days\.tar is truncated"):
        chunks(tmp_path / "days.tar", tarred({"a.csv": DATA, "b.csv": DATA})[:length])


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_members_are_named_and_clutter_is_skipped(tmp_path, pack):
    clutter = dict.fromkeys(["__MACOSX/._a.csv", "d/.DS_Store", "README.txt", "d/LICENSE"], b"x")
    found = chunks(tmp_path / "a", pack({"../a.csv": DATA, "d/b.csv.gz": gzip.compress(DATA), **clutter}))
    assert [chunk.member for chunk in found] == ["../a.csv", "d/b.csv.gz"]
    assert [path.name for path in tmp_path.iterdir()] == ["a"]
    assert not (tmp_path.parent / "a.csv").exists()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": DATA, "b.csv": HEADER}, r"b\.csv in days\.zip has a header but no rows"),
        ({"README": "x"}, "no data files"),
        ({"[Content_Types].xml": "<a/>"}, "Save it as CSV"),
    ],
)
def test_unusable_archives(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        chunks(tmp_path / "days.zip", zipped(files))


def test_an_absent_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv cannot be opened"):
        chunks(tmp_path / "gone.csv")
