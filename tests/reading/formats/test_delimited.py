import csv
import gzip
import io
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.reading.files import CLEAN, EXPECTED, HEADER, chunks, counts, positions, table
from wayline.errors import InputError
from wayline.reading.fields import Field, Kind
from wayline.reading.formats import delimited

BLOCK_BYTES = "wayline.reading.formats.lines.BLOCK_BYTES"
ROW = "{},1771254000,38.9,-77.0"
SPELLINGS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "doubled carriage returns": CLEAN.replace("\n", "\r\r\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "ctrl-z": CLEAN + "\x1a",
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "title": 'Vehicle, "time" and place\nsep=,\n\n' + CLEAN,
    "padded title": "Positions,,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "rows of empty cells": CLEAN + ',,,\n"","","",""\n',
    "header spelling": CLEAN.replace(HEADER, " Vehicle ID ,TIME-STAMP,Latitude,LNG\n"),
    "spaces": CLEAN.replace(",", " , "),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "spaces before quotes": '"' + CLEAN.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "delimiter ends the header": CLEAN.replace("lon\n", "lon,\n"),
    "delimiter ends the rows": CLEAN.replace("\n", ",\n").replace("lon,", "lon"),
    "date and time apart": CLEAN.replace("timestamp", "Date,Time").replace("16 10", "16,10"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_spelling_of_a_table_reads_like_the_clean_file(tmp_path, spelling):
    assert positions(table(tmp_path / "a", SPELLINGS[spelling])) == EXPECTED
    assert not counts(chunks(tmp_path / "a"))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n", "\r"])
@pytest.mark.parametrize("ends_last", [False, True])
def test_a_single_row_is_read_with_any_line_ending(tmp_path, end, ends_last):
    rows = table(tmp_path / "a", end.join(CLEAN.splitlines()[:2]) + end * ends_last)
    assert positions(rows) == EXPECTED[:1]


def test_settings_override_detection(tmp_path):
    text = CLEAN.replace("Zoë", "Łódź").replace(",", "^").replace(".", ",").encode("cp1250")
    rows = table(tmp_path / "a", text, encoding="cp1250", delimiter="^", decimal=",")
    assert positions(rows)[0] == ("Łódź", *EXPECTED[0][1:])


@pytest.mark.parametrize("name", ["é", "Liège", "Olsøya", "Peña", "Gare de l\u2019Est"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_shows_the_encoding_however_late_it_comes(tmp_path, monkeypatch, name, encoding):
    monkeypatch.setattr(BLOCK_BYTES, 1000)
    text = CLEAN.replace("Zoë", "Zoe") + (ROW.format("a") + "\n") * 5000 + ROW.format(name)
    assert table(tmp_path / "a", text.encode(encoding))["vehicle_id"][-1].as_py() == name


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp1250") for name in ("Łódź", "Plzeň", "Győr", "Gdańsk", "České Budějovice")),
        *((name, "cp1251") for name in ("Москва", "Київ", "\u0410123\u0412\u0421")),
        ("Αθήνα", "cp1253"),
        ("Şişli", "cp1254"),
        ("Rīga", "cp1257"),
    ],
)
def test_another_code_page_is_never_garbled(tmp_path, name, encoding):
    data = (CLEAN.replace("Zoë", "Zoe") + ROW.format(name)).encode(encoding)
    with pytest.raises(InputError, match=r"a, line 4, .*source\.encoding"):
        chunks(tmp_path / "a", data)
    assert table(tmp_path / "a", encoding=encoding)["vehicle_id"][-1].as_py() == name


def test_a_file_that_changes_its_encoding_names_the_setting(tmp_path, monkeypatch):
    monkeypatch.setattr(BLOCK_BYTES, 1000)
    with pytest.raises(InputError, match=r"line 104, is not valid utf-8.*source\.encoding"):
        chunks(tmp_path / "a", (CLEAN + (ROW.format("a") + "\n") * 100).encode() + ROW.format("é").encode("cp1252"))


def test_rows_are_numbered_by_line_and_malformed_ones_stay(tmp_path):
    lines = ["Title", HEADER.strip(), ROW.format("a"), "", "b,1", ROW.format('"c\n\nc"'), ROW.format("d") + ",9"]
    rows = table(tmp_path / "a", "\n".join([*lines, ROW.format('"e,""e"""')]))
    assert rows["source_row"].to_pylist() == [3, 5, 6, 9, 10]
    assert rows["malformed"].to_pylist() == [False, True, False, True, False]
    assert rows["vehicle_id"].to_pylist() == ["a", None, "c\n\nc", None, 'e,"e"']


def test_a_stray_quote_costs_only_its_own_line(tmp_path):
    ids = ["a", '"b', "c", '"d', 'e"e', "f"]
    rows = table(tmp_path / "a", HEADER + "\n".join(ROW.format(name) for name in ids))
    assert rows["vehicle_id"].to_pylist() == ["a", None, "c", None, 'e"e', "f"]


def test_a_row_with_only_ignored_cells_is_still_a_row(tmp_path):
    rows = table(tmp_path / "a", HEADER.replace("\n", ",note\n") + ROW.format("a") + ",\n,,,,hello\n,,,,\n")
    assert rows["source_row"].to_pylist() == [2, 3]


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(
    st.lists(st.lists(st.text('ab é",\n', max_size=5), min_size=2, max_size=2), min_size=1, max_size=8),
    st.integers(3, 80),
    st.sampled_from(["\n", "\r\n"]),
)
def test_records_survive_any_block_boundary(tmp_path_factory, cells, block_bytes, line_end):
    text = io.StringIO()
    writer, lines = csv.writer(text, lineterminator=line_end), []
    writer.writerow(["n", "x", "y"])
    for number, row in enumerate(cells):
        lines.append(text.getvalue().count("\n") + 1)
        writer.writerow([number, *row])
    path = tmp_path_factory.getbasetemp() / "blocks.csv"
    with patch(BLOCK_BYTES, block_bytes), patch.object(delimited, "_HEAD_BYTES", 1):
        rows = table(path, text.getvalue(), [Field("n", Kind.INTEGER, required=True)], keep_columns=["x", "y"])
    assert [[row["keep_0"] or "", row["keep_1"] or ""] for row in rows.to_pylist()] == cells
    assert rows["source_row"].to_pylist() == lines


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("\n \n", {}, "is empty"),
        (HEADER, {}, "header but no rows"),
        (HEADER + "\n,,,\n", {}, "header but no rows"),
        (CLEAN.replace(".", ","), {}, "no row has the 4 cells"),
        ("Export\n" + CLEAN.replace("lat,lon", "a,b"), {}, r"lat, lon.*'timestamp', 'a', 'b'.*source\.columns"),
        (CLEAN.removeprefix(HEADER), {}, "add a header"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, r"source\.encoding"),
        ("<!DOCTYPE html><p>Not found", {}, "is not CSV"),
        (bytes(range(256)), {}, "is not CSV"),
    ],
)
def test_unusable_files_are_named(tmp_path, content, options, message):
    with pytest.raises(InputError, match=rf"feed\.csv.*{message}"):
        chunks(tmp_path / "feed.csv", content, **options)


def test_reading_ahead_keeps_the_order_and_reports_damage(tmp_path, monkeypatch):
    monkeypatch.setattr(BLOCK_BYTES, 1 << 16)
    monkeypatch.setattr(delimited, "_LARGE_BYTES", 0)
    data = gzip.compress((HEADER + "".join(f"{bus},1771254000,1,2\n" for bus in range(20_000))).encode())
    assert table(tmp_path / "a", data)["vehicle_id"].to_pylist() == list(map(str, range(20_000)))
    with pytest.raises(InputError, match="truncated"):
        table(tmp_path / "a", data[:-100])
