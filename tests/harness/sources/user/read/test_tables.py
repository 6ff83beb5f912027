"""Reading one table: file formats, numbers, times and derived columns."""

import bz2
import contextlib
import csv
import datetime
import gzip
import io
import lzma
import sqlite3
import zipfile

import duckdb
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relbox.sources.user.spec import limits

Time = datetime.datetime


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "NA", "", "#DIV/0!", "-3"], [1, None, None, None, -3]),
        (["1,234.5", "1e3", "(2.5)", "−4", "7-", "1.5e-2"], [1234.5, 1000, -2.5, -4, -7, 0.015]),
        (["1.234,5", "0,25", "1 000", ",5"], [1234.5, 0.25, 1000, 0.5]),
        (["$1,200.00", "-$3", "$-4.5"], [1200, -3, -4.5]),
        (["12,5 %", "50%"], [0.125, 0.5]),
        (["1.234", "2"], [1.234, 2]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["01234", "99999"], ["01234", "99999"]),
        (["1" * 25, "2"], ["1" * 25, "2"]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["NA", "None", "x", r"\N"], ["NA", "None", "x", None]),
        (["1.2.3", "4.5.10"], ["1.2.3", "4.5.10"]),
    ],
)
def test_cells_get_the_type_that_all_of_them_fit(column, cells, values):
    assert column(cells) == values


@pytest.mark.parametrize(
    ("cells", "cause", "option", "last"),
    [
        (["5", "1,234"], "decimal", {"decimal": ","}, 1.234),
        (["5", "1,234"], "decimal", {"decimal": "."}, 1234),
        ([*["1.5"] * 20, "tbd"], "'tbd'", {"null_values": ["tbd"]}, None),
        ([*["1.5"] * 20, "1,5"], "'1,5'", {"types": {"v": "text"}}, "1,5"),
        (["$5", "€6"], "units", {"types": {"v": "text"}}, "€6"),
        (["01/02/2023"], "day and month", {"time_format": {"v": "%d/%m/%Y"}}, Time(2023, 2, 1)),
    ],
)
def test_an_unclear_column_is_refused_until_an_option_settles_it(column, cells, cause, option, last):
    assert cause in column(cells)
    assert column(cells, **option)[-1] == last


def test_other_columns_settle_the_decimal_mark(read):
    assert read("a;b\n1.500;2,5\n") == {"a": [1500], "b": [2.5]}
    assert "decimal" in read("a;b\n1.500;2\n")


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        *((cell, {}) for cell in ["2023-07-14 15:30", "2023/7/14 15:30:00.000", "14.07.2023 15:30", "7/14/23 3:30 PM"]),
        *((cell, {}) for cell in ["July 14th, 2023 3:30pm", "14-Jul-23 15:30", "Fri, 14 Jul 2023 15:30:00 GMT"]),
        *((cell, {}) for cell in ["2023-07-14T21:00:00+05:30", "2023-07-14 10:30:00-05", "2023-07-14 15:30:00 UTC"]),
        *((cell, {}) for cell in ["1689348600", "1689348600000", "1689348600000000000", "1.6893486e9", "202307141530"]),
        ("2023-07-14 17:30", {"timezone": "Europe/Berlin"}),
        ("2023-07-14T15:30Z", {"timezone": "Europe/Berlin"}),
        ("1689348600", {"timezone": "Europe/Berlin"}),
        ("45121.6458333333", {"time_format": "excel"}),
        ("{14}07'2023 1730+0200", {"time_format": "{%d}%m'%Y %H%M%z"}),
    ],
)
def test_times_are_read_as_utc(column, cell, options):
    assert column([cell], time_col="v", **options) == [Time(2023, 7, 14, 15, 30)]


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        (["13/01/2023", "01/13/2023"], {}, "no one order"),
        (["14/07/23"], {}, "%y/%m/%d"),
        (["2023-02-30"], {}, "'2023-02-30'"),
        (["2023-01-01", "soon"], {}, "'soon'"),
        (["2023-01-01 10:00 EST"], {}, "EST"),
        (["2023-01-01 10:00+01:00", "2023-01-01 10:00"], {}, "timezone"),
        (["2021", "2022"], {}, "unit of time"),
        (["1689348600", "1689348600000"], {}, "unit of time"),
        (["2023-01-01"], {"time_format": "%Q"}, "time_format"),
        (["2023-01-01"], {"time_format": "epoch_second"}, "epoch_seconds"),
        (["2023-01-01"], {"timezone": "Europe/Berln"}, "'Europe/Berlin'"),
    ],
)
def test_times_that_would_need_a_guess_are_refused(column, cells, options, cause):
    assert cause in column(cells, time_col="v", **options)


@given(
    st.lists(st.datetimes(Time(1970, 1, 1), Time(2034, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(
        ["%d/%m/%Y %H:%M:%S.%f", "%m-%d-%Y %I:%M:%S.%f %p", "%d %B %Y %H:%M:%S.%f", "%d.%m.%y %H:%M:%S.%f"]
    ),
)
def test_written_times_are_read_right_or_refused(column, moments, pattern):
    result = column([moment.strftime(pattern) for moment in moments], time_col="v")
    assert result == moments or "cannot be told" in result


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1), st.sampled_from(",;\t|"))
def test_any_quoted_text_survives(read, texts, separator):
    rows = [[str(row), f"<{text}>"] for row, text in enumerate(texts)]
    csv.writer(content := io.StringIO(), delimiter=separator).writerows([["id", "note"], *rows])
    assert read(content.getvalue(), pkey="id")["note"] == [note for _, note in rows]


@given(st.binary(max_size=60) | st.text('a1,;"\n\r .-', max_size=30).map(str.encode))
def test_any_bytes_are_read_or_refused_by_the_name_of_the_file(read, content):
    result = read(content)
    assert isinstance(result, dict) or "t.csv" in result


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("t.csv", content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("suffix", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress), ("zip", zipped)]
)
def test_compressed_files_are_read_and_cut_ones_refused(read, suffix, pack):
    packed = pack(b"a\tb\n1\tx\n")
    assert read(packed, f"t.tsv.{suffix}") == {"a": [1], "b": ["x"]}
    assert f"t.tsv.{suffix}" in read(packed[:-12], f"t.tsv.{suffix}")


@pytest.mark.parametrize(
    "content",
    [
        "sep=;\nid;x\n1;a\n",
        "Report\nmade by,someone\n\n ID , x\r1, a\n,\n",
        "id,x\n-,-\nid,x\n1,a,\n",
        "id,x\n1,a".encode("utf-8-sig"),
    ],
)
def test_what_surrounds_the_table_is_skipped(read, content):
    assert read(content, pkey="id") == {"id": [1], "x": ["a"]}


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("id,x\n1,a\n2,b,c\n3,d\n", {}, "line 3: expected 2 fields"),
        ("id,x\n1,a\n2\n3,d\n", {}, "line 3: expected 2 fields"),
        ('id,x\n1,a\n2,"b\n3,d\n', {}, "line 3"),
        ("id,x,X\n1,2,3\n", {}, "'X' is taken"),
        ("\n", {}, "empty"),
        ("id,x\n1,a".encode("utf-16-le"), {}, "utf-16"),
        ("id,x\n", {"encoding": "utf-9"}, "utf-9"),
        ("idd,x\n1,2\n", {"pkey": "id"}, "Did you mean 'idd'"),
        (b"PAR1 and no more", {}, "Parquet"),
        (b"SQLite format 3\0 and no more" * 9, {}, "SQLite"),
        ("id\n1\n", {"derived": {"n": "count(*) OVER ()"}}, "same row"),
        ("id\n1\n", {"derived": {"n": "(SELECT 1 FROM 't.csv')"}}, "same row"),
        ("id\n1\n", {"derived": {"n": "sum(id)"}}, "derived.n"),
        ("id\n1\n", {"derived": {"n": "random()"}}, "from run to run"),
        ("id\nx\n", {"derived": {"n": "id::INT"}}, "derived"),
    ],
)
def test_a_broken_table_is_refused_with_its_cause(read, content, options, cause):
    assert cause in read(content, **options)


def test_derived_columns_use_dropped_ones_and_can_be_the_time(read):
    derived = {"at": "day || ' ' || clock", "id": "upper(id)", "hour": 'hour("at")'}
    table = read("id,day,clock\na,2023-07-14,17:30\n", columns=["id"], derived=derived, time_col="at", timezone="CET")
    assert table == {"id": ["A"], "at": [Time(2023, 7, 14, 15, 30)], "hour": [15]}


def test_the_encoding_option_is_used(read):
    assert read("x\nZürich".encode("cp1252"), encoding="cp1252") == {"x": ["Zürich"]}


@pytest.mark.parametrize(
    ("limit", "file"), [("MAX_TABLE_BYTES", "t.csv"), ("MAX_COLUMNS", "t.csv"), ("MAX_TABLE_ROWS", "t.parquet")]
)
def test_a_table_past_a_limit_is_refused(read, monkeypatch, limit, file):
    frame = pd.DataFrame({"a": [1, 2], "b": 3})
    monkeypatch.setattr(limits, limit, 1)
    assert "the limit is 1" in read(frame.to_csv() if file == "t.csv" else frame.to_parquet(), file)


@pytest.mark.parametrize(("suffix", "path"), [("csv", "parts/*.csv"), ("parquet", "parts")])
def test_several_files_make_one_table(shop, suffix, path):
    (shop.folder / "parts").mkdir()
    (shop.folder / "parts" / "_SUCCESS").touch()
    for index, part in enumerate([shop.orders[:250], shop.orders[250:].iloc[:, ::-1]]):
        getattr(part, f"to_{suffix}")(shop.folder / "parts" / f"[{index}].{suffix}", index=False)
    shop.db["orders"]["path"] = path
    assert shop.labels(shop.load()) == shop.true_labels()
    getattr(shop.orders[["oid"]], f"to_{suffix}")(shop.folder / "parts" / f"2.{suffix}", index=False)
    assert "same columns" in shop.refusal()


@pytest.mark.parametrize("engine", [sqlite3, duckdb])
def test_tables_are_read_from_a_database_file(shop, engine):
    with contextlib.closing(engine.connect(shop.folder / "shop.db")) as connection:
        connection.execute("CREATE TABLE customers (cid INTEGER, city TEXT, score DOUBLE)")
        connection.execute("CREATE TABLE sales (oid INTEGER, cid INTEGER, ts TIMESTAMP, amount DOUBLE)")
        for table, frame in ("customers", shop.customers), ("sales", shop.orders.astype({"ts": str})):
            connection.execute(f"INSERT INTO {table} VALUES {', '.join(map(repr, frame.itertuples(False, None)))}")
        connection.commit()
    shop.db["customers"]["path"] = shop.db["orders"]["path"] = "shop.db"
    assert "no table 'orders'" in shop.refusal()
    shop.db["orders"]["table"] = "sales"
    data = shop.load()
    assert shop.labels(data) == shop.true_labels()
    assert list(shop.seen(data, "customers").score) == list(shop.customers.score)
