import gzip
import math
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deepvque.errors import InputError
from deepvque.tables import as_text_cell, columns, read_table, read_wide_table


def in_bulk(path):
    return columns.read_columns(read_table(path, required=["q"]), numbers=["q"])["q"].tolist()


def named_in_bulk(path):
    return list(columns.read_columns(read_table(path, required=["q"]), labels=["video"], numbers=["q"]).itertuples())


def named_row_by_row(path):
    return [(row.line, row.text("video"), row.number("q")) for row in read_table(path, required=["q"])]


def outcome(read, path):
    try:
        return read(path)
    except InputError as error:
        return str(error)


GOOD_ROWS = [
    "a|7",
    'a|"1,5"',
    "007|2.5",
    " é | 1 ",
    "NA|-3e-2",
    '"a"|"0.125"',
    "",
    "|",
    '""|" "',
    '"a|b"|1',
    '"a\nb"|1',
    'a"b|1',
]
ODD_NUMBERS = [
    "2,5",
    "4,125",
    "4.125",
    "0,125",
    "1.234,5",
    "1 234",
    "\N{MINUS SIGN}2",
    "9" * 25,
    "1e999",
    "-inf",
    "1_0",
    "True",
]
ODD_ROWS = ["a", "a|1|", "a|1|2", " |1", '"a"b|1', '"a|1', "a|1\0", *(f'a|"{cell}"' for cell in ODD_NUMBERS)]


@pytest.mark.parametrize("odd_row", ODD_ROWS)
@settings(max_examples=15)
@given(
    rows=st.lists(st.sampled_from(GOOD_ROWS), max_size=4),
    place=st.integers(0, 5),
    delimiter=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_columns_read_and_refuse_what_rows_do(tmp_path_factory, odd_row, rows, place, delimiter, ending):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    lines = ['The "title', "video|q", *rows[:place], odd_row, *rows[place:]]
    path.write_bytes(ending.join(lines).replace("|", delimiter).encode())
    with patch.object(columns, "_ROWS_PER_BLOCK", 2):
        assert outcome(named_in_bulk, path) == outcome(named_row_by_row, path)


def test_numbers_keep_every_digit(tmp_path):
    numbers = np.random.default_rng(0).lognormal(0, 8, 1000).tolist()
    (tmp_path / "t.csv").write_text("video,q\n" + "".join(f"a,{number!r}\n" for number in numbers))
    assert in_bulk(tmp_path / "t.csv") == numbers


def test_a_compressed_table_of_several_blocks_with_gaps(tmp_path):
    path = tmp_path / "t.csv.gz"
    packed = gzip.compress(("video,q\n" + "a,1.5\n" * 20_000 + "b,inf\nb,\nb,NA\n").encode())
    path.write_bytes(packed)
    np.testing.assert_equal(in_bulk(path), [1.5] * 20_000 + [math.inf, math.nan, math.nan])
    path.write_bytes(packed[:-20])
    assert "cannot read" in outcome(in_bulk, path)


def test_a_ragged_row_is_named(tmp_path):
    (tmp_path / "t.csv").write_text("video,q\na,1\nb,2,5\n")
    assert "line 3: 3 cells under 2 columns" in outcome(in_bulk, tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("clip,ann,bo\na,1,2.5\n", ("clip", "ann", "bo")),
        ("Lab B, 2024\n\nclip;ann;bo\na;1;2,5\n", ("clip", "ann", "bo")),
        ("Lab B,2024,\n,,\n,1,2\na,1,2.5\n", ("", "1", "2")),
        ("Lab B\n3,nan,2.5\n", ("1", "2", "3")),
    ],
)
def test_a_wide_table_may_have_titles_or_no_header(tmp_path, text, header):
    (tmp_path / "t.csv").write_text(text)
    table = read_wide_table(tmp_path / "t.csv")
    assert (table.header, table.named) == (header, header[0] != "1")
    assert [row.number(header[-1]) for row in table] == [2.5]


def test_only_what_a_spreadsheet_would_run_gets_an_apostrophe():
    risky, safe = ["=1+1", " =A1", "@SUM(A1)", "+x", "-2+3", "\tx"], ["clip", "a=b", "-0.5", "+1e3", ""]
    assert [as_text_cell(text) for text in risky + safe] == [f"'{text}" for text in risky] + safe
