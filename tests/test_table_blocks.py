import gzip
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deepvque.errors import InputError
from deepvque.tables import as_text_cell, read_table, read_wide_table
from deepvque.tables.blocks import blocks_of


def in_bulk(path):
    return np.concatenate([block.numbers("q") for block in blocks_of(read_table(path, required=["q"]))]).tolist()


def row_by_row(path):
    return [row.number("q") for row in read_table(path, required=["q"])]


def outcome(read, path):
    try:
        return read(path)
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("delimiter", ",;")
@given(
    st.lists(
        st.sampled_from(["7", "2.5", "2,5", "4.125", "4,125", "0,125", "1.234,5", "-3e-2", "1e999", "1_0", "x"]),
        min_size=1,
        max_size=3,
    )
)
def test_blocks_read_and_refuse_what_rows_do(tmp_path_factory, delimiter, cells):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    path.write_text(f"video{delimiter}q\n" + "".join(f'a{delimiter}"{cell}"\n' for cell in cells))
    assert outcome(in_bulk, path) == outcome(row_by_row, path)


def test_a_compressed_table_of_several_blocks_with_gaps(tmp_path):
    path = tmp_path / "t.csv.gz"
    packed = gzip.compress(("video,q\n" + "a,1.5\n" * 5000 + "b,inf\nb,\nb,NA\n").encode())
    path.write_bytes(packed)
    np.testing.assert_equal(in_bulk(path), [1.5] * 5000 + [math.inf, math.nan, math.nan])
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
