import csv
import gzip
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deepvque.errors import InputError
from deepvque.tables import read_headerless_table, read_table


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    def write(text):
        path = tmp_path_factory.mktemp("table") / "t.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


def scores(path):
    return [(row.text("video"), row.number("mos")) for row in read_table(path, required=["video", "mos"])]


@pytest.mark.parametrize(
    "text",
    [
        "video,mos\né,3.5\nb,4.125\n",
        "video,mos\r\né,3.5\r\nb,4.125",
        "video,mos\ré,3.5\rb,4.125\r",
        "\ufeffvideo;mos\né;3,5\nb;4,125\n",
        "video\tmos\né\t3,5\nb\t4,125\n",
        "video;mos\né;3.5\nb;4.125\n",
        'video,mos\né,"3,5"\nb,"4,125"\n',
        ' Video , MOS\u00a0\n é , 3.5\nb, "4.125"\n',
        'Test of 3 March; lab "B\nvideo,,\n\nvideo,mos,\n,,\né,3.5,\n\n \nb,4.125,\n,,\n',
        "sep=|\nvideo|mos\né|3,5\nb|4,125\n",
        "video,mos,,\né,3.5\nb,4.125,,\n",
        "video,mos\né,3.5,\nb,4.125,\n",
        ",mos,video\n0,3.5,é\n1,4.125,b\n",
        'video,mos,note\né,+35e-1,"two\nlines, ""quoted"""\nb,4.125,\n',
    ],
)
def test_tables_as_people_save_them_read_like_a_clean_one(save, text):
    assert scores(save(text)) == [("é", 3.5), ("b", 4.125)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("video;mos\na;1,234\n", "t.csv line 2: mos '1,234' could be 1.234 or 1234; write 1,2340 or 1234"),
        ('video,mos\na,2.5\nb,"1,234"\n', "line 3: mos '1,234' could be"),
        ("video;mos\na;2,5\nb;1.234\n", "line 3: mos '1.234' could be"),
        ("title\nvideo,mos,MOS \na,1,2\n", "line 2: the column 'mos' appears more than once"),
        ("video,mos\na,3,5\n", "line 2: 3 cells under 2 columns; put quotes"),
        ("video,mos,note\na,3,\nb,3,5,\n", "line 3: 4 cells under 3 columns"),
        ("video,note,mos\na,3\n", "line 2: 2 cells under 3 columns"),
        ('video,mos,note\na,3,"open\nb,4,\n', "line 2: a quote is not closed"),
        ("video,mos\na,\n", "line 2: mos is empty"),
        ("title\nvideo;score\n", "line 2: no mos column among 'video, score'"),
        ("\n\n", "t.csv is empty"),
        ("video,mos\na,1\né,2\n".encode("cp1252"), "line 3: not UTF-8"),
        ("video,mos\n".encode("utf-16"), "line 1: not UTF-8"),
        ("video,mos\n".encode("utf-16-le"), "line 1: not UTF-8"),
        *((f"video;mos\na;{cell}\n", "is not a number") for cell in ["nan", "inf", "1e999", "1_0", "3 5", "1,2,3"]),
    ],
)
def test_an_unclear_table_is_refused_with_its_line_and_cause(save, text, message):
    with pytest.raises(InputError, match=message):
        scores(save(text))


@pytest.mark.parametrize(
    ("cell", "number"),
    [("1.234,5", 1234.5), ("1,234.5", 1234.5), ("1 234,5", 1234.5), ("0,125", 0.125), ("\u22122", -2), (",5", 0.5)],
)
def test_numbers_with_one_reading(save, cell, number):
    assert scores(save(f"video;mos\na;{cell}\n")) == [("a", number)]


def test_another_column_can_settle_the_decimal_mark(save):
    assert scores(save("video;mos;ci\na;4,125;0,3\n")) == [("a", 4.125)]


def test_rows_know_their_lines_and_a_ragged_one_does_not_end_the_table(save):
    table = read_table(save('title\nVideo,mos\n\n"a\nb",1\nragged\nc,2\n'), required=["video"])
    assert table.header == ("Video", "mos")
    assert [(row.line, row.is_ragged) for row in table] == [(4, False), (6, True), (7, False)]


@pytest.mark.parametrize("text", ["a 1.5\nb   2  \n", "a\t1,5\t\r\nb\t2\t\r\n", "a,1.5\nb,2\n"])
def test_a_table_without_a_header(save, text):
    table = read_headerless_table(save(text), columns=["video", "mos"])
    assert [(row.text("video"), row.number("mos")) for row in table] == [("a", 1.5), ("b", 2)]


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*none\.csv"):
        scores(tmp_path / "none.csv")
    with pytest.raises(InputError, match="not a regular file"):
        scores(tmp_path)


@given(
    rows=st.lists(st.tuples(st.text('ab;,\t" é\n').map("<{}>".format), st.floats(-1e20, 1e20))),
    delimiter=st.sampled_from(",;\t"),
    mark=st.sampled_from(".,"),
)
def test_whatever_the_csv_module_writes_comes_back(save, rows, delimiter, mark):
    rows = [*rows, ("settles the mark", 0.5)]
    path = save("")
    with path.open("w", newline="", encoding="utf-8") as file:
        cells = [(name, repr(score).replace(".", mark)) for name, score in rows]
        csv.writer(file, delimiter=delimiter).writerows([("video", "mos"), *cells])
    assert scores(path) == rows


def test_memory_does_not_grow_with_the_table(save):
    path = save("video;mos\n" + f"{'v' * 1000};4,125\n" * 2000 + "last;0,5\n")
    tracemalloc.start()
    total = sum(row.number("mos") for row in read_table(path, required=["mos"]))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == 8250.5
    assert peak_bytes < path.stat().st_size / 5


@pytest.mark.parametrize(("name", "opener"), [("t.csv", open), ("t.csv.gz", gzip.open)])
@pytest.mark.parametrize("start", ["", "video,mos\na,1\n"])
def test_a_huge_line_is_refused_without_being_held(tmp_path, name, opener, start):
    with opener(tmp_path / name, "wt") as file:
        file.write(start + "1," * 10_000_000)
    tracemalloc.start()
    with pytest.raises(InputError, match=f"line {start.count(chr(10)) + 1}: longer than 1,000,000 characters"):
        scores(tmp_path / name)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 5_000_000
