"""Files as real tools write them: partitions, Delta, pandas' metadata, quoting, and dates in unusual forms."""

import contextlib
import csv
import datetime
import io
import sqlite3
import sys

import deltalake
import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from relbox.core.errors import RelboxError
from relbox.sources import user
from relbox.sources.user.loading import load_database
from relbox.sources.user.read import column_types
from relbox.sources.user.read.formats import text_rows
from relbox.sources.user.spec import limits
from relbox.sources.user.spec.database import read_database
from relbox.sources.user.spec.document import read_mapping

Time = datetime.datetime
SPEND = [158.6902, 166.3760, 151.0757]


@pytest.mark.parametrize(
    ("case", "orders", "means"),
    [
        *(
            (case, 680, SPEND)
            for case in ["backslash-quotes", "birth-year-label", "date-like-codes", "delta-old-files"]
        ),
        *((case, 680, SPEND) for case in ["hive-one-partition", "pandas-index-key", "sqlite-julian", "unnamed-index"]),
        *((case, 680, SPEND) for case in ["tsv-leading-quote", "tz-nanos-with-timezone", "binary-keys"]),
        ("hive-folder-overrides-time", 681, SPEND),
        ("duration-column", 680, [9521.4067, 9982.5, 9064.5]),
    ],
)
def test_the_shared_exports_give_their_right_values(shared, shop, case, orders, means):
    data = user.load_task(shared / "exports" / case / "task.yaml", shop.settings)
    assert pq.read_metadata(data.tables["orders"].path).num_rows == orders
    assert len(data.test) == 30
    found = [rows[data.task.target_col].to_numpy().mean() for rows in (data.train, data.val, data.test)]
    assert found == pytest.approx(means, abs=1e-4)
    assert {"customer_id", "city"} <= set(shop.seen(data, "customers"))
    assert not [column for column in shop.seen(data, "orders") if column.startswith("Unnamed")]


def test_the_other_right_values_of_the_shared_exports(shared, shop):
    def task(case):
        return shared / "exports" / case / "task.yaml"

    def forecast_ids(case):
        forecast = user.load_forecast(task(case), shop.settings, at=None, ids=None)
        return forecast.entity_ids.take(forecast.requested).to_pylist()

    assert len(shop.seen(user.load_task(task("tz-nanos-with-timezone"), shop.settings), "orders")) == 592
    assert len(forecast_ids("birth-year-label")) == 30
    keys = pq.read_table(task("binary-keys").with_name("customers.parquet"))["customer_id"]
    assert forecast_ids("binary-keys") == keys.to_pylist()
    assert "its aliases" in shop.refusal(lambda: user.load_task(task("yaml-aliases"), shop.settings))


def test_only_a_last_row_of_totals_is_skipped(read):
    assert read("id,city,n\n1,Bern,2\n2,Rome,3\nTotal,,5\n", pkey="id")["id"] == [1, 2]
    assert read("name,city,n\nTotal,,2\nBP,,3\n")["name"] == ["Total", "BP"]
    assert read("name,city,n\nBP,,3\nTotal,Paris,2\n")["name"] == ["BP", "Total"]


def test_the_columns_of_a_wide_file_stay_in_line(read, monkeypatch):
    monkeypatch.setattr(column_types, "_COLUMNS_AT_ONCE", 2)
    frame = pd.DataFrame({f"c{column}": range(column, column + 130_000) for column in range(3)})
    assert read(frame.to_csv(index=False)) == frame.to_dict("list")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("path", ["env=prod/parts", "env=prod/parts/*/*/*"])
def test_partition_folders_below_the_path_add_only_missing_columns(shop, suffix, path):
    shop.orders["shop"] = ["a/b"] * 300 + [None] * 300
    for name, part in ("a%2Fb", shop.orders[:300]), ("__HIVE_DEFAULT_PARTITION__", shop.orders[300:]):
        (folder := shop.folder / f"env=prod/parts/TS=2001-01-01/shop={name}").mkdir(parents=True)
        getattr(part.drop(columns="shop"), f"to_{suffix}")(folder / f"0.{suffix}", index=False)
    shop.db["orders"]["path"] = path
    seen = shop.seen(shop.load(), "orders")
    assert list(seen) == list(shop.orders)
    assert list(seen.ts) == list(shop.orders.ts[: len(seen)])
    assert list(seen.shop.fillna("")) == list(shop.orders.shop.fillna("")[: len(seen)])


@pytest.mark.parametrize("path", ["sales", "sales/**/*.parquet"])
def test_a_delta_table_gives_its_current_rows(shop, monkeypatch, path):
    shop.orders["half"] = shop.orders.oid // 301
    for _ in range(2):
        deltalake.write_deltalake(shop.folder / "sales", pa.table(shop.orders), mode="overwrite", partition_by=["half"])
    shop.db["orders"]["path"] = path
    assert shop.labels(shop.load()) == shop.true_labels()
    deltalake.DeltaTable(shop.folder / "sales").delete("cid = 7")
    shop.orders = shop.orders[shop.orders.cid != 7]
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "deltalake", None)
        assert "relbox[delta]" in shop.refusal()
    assert shop.labels(shop.load()) == shop.true_labels()
    shop.db["orders"]["path"] = "sales/half=0"
    assert "only some files count" in shop.refusal()


def test_pandas_indexes_are_columns_if_they_have_a_name(read):
    frame = pd.DataFrame({"x": [7, 8]})
    assert read(frame.set_index(pd.RangeIndex(5, 1, -3, name="id")).to_parquet()) == {"x": [7, 8], "id": [5, 2]}
    assert read(frame.set_index([pd.Index(["a", "b"], name="id"), pd.Index([4, 0])]).to_parquet()) == {
        "x": [7, 8],
        "id": ["a", "b"],
    }
    assert read(frame.to_parquet()) == {"x": [7, 8]}


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
@pytest.mark.parametrize("save", [pd.DataFrame.to_parquet, pd.DataFrame.to_csv])
def test_durations_and_zoned_times_are_read_in_every_unit(read, unit, save):
    waits = pd.to_timedelta([90_061, -30, None], "s").as_unit(unit)
    frame = pd.DataFrame({"wait": waits, "t": pd.Timestamp("2023-07-14 17:30", tz="Europe/Berlin").as_unit(unit)})
    table = read(save(frame, index=False), timezone="Asia/Tokyo", derived={"wait": "epoch(wait)"})
    assert table == {"wait": [90_061, -30, None], "t": [Time(2023, 7, 14, 15, 30)] * 3}


def test_a_duckdb_interval_keeps_its_months(shop):
    with duckdb.connect(shop.folder / "t.db") as connection:
        connection.execute("CREATE TABLE t AS SELECT DATE '2023-01-31' AS d, INTERVAL '1 month 2 hours' AS term")
    (shop.folder / "db.yaml").write_text("t: {path: t.db, time_col: due, derived: {due: d + term}}")
    assert load_database(read_database(shop.folder / "db.yaml"), shop.settings).last == Time(2023, 2, 28, 2)


@pytest.mark.parametrize("suffix", ["parquet", "sqlite"])
def test_binary_keys_stay_as_they_are(shop, suffix):
    labels = shop.true_labels()
    shop.rename_ids(lambda cid: bytes([255, 0, cid]))
    shop.use_parquet()
    with contextlib.closing(sqlite3.connect(shop.folder / "customers.sqlite")) as connection:
        shop.customers.to_sql("customers", connection, index=False)
    shop.db["customers"]["path"] = f"customers.{suffix}"
    assert shop.labels(shop.load()) == labels
    assert shop.forecast().entity_ids.to_pylist() == list(shop.customers.cid)
    assert shop.forecast(ids=["ff0007"]).requested.to_pylist() == [6]
    # As a predictor of format 1 holds them.
    escaped = pa.array(
        duckdb.sql("SELECT CAST($1 AS VARCHAR[])", params=[list(shop.customers.cid[::-1])]).fetchall()[0][0]
    )
    assert shop.forecast(known_ids=escaped).entity_ids.to_pylist() == list(shop.customers.cid[::-1])


def test_lists_and_structs_are_stored_whole_beside_their_text(shop):
    shop.use_parquet()
    shop.customers["visits"] = [[{"on": datetime.date(2024, 1, 2)}]] * 60
    database = load_database(read_database(shop.save().with_name("db.yaml")), shop.settings)
    stored = pq.read_table(database.path("customers"))[database.tables["customers"].own["visits"]]
    assert stored.to_pylist() == list(shop.customers.visits)


@pytest.mark.parametrize(
    ("content", "notes"),
    [
        ('id\tnote\n1\t"Deluxe" kit\n2\tx\n', ['"Deluxe" kit', "x"]),
        ('id\tnote\n1\t"open\n2\tx\n', ['"open', "x"]),
        ('id\tnote\n1\t"open\n2\tx\n3\t5"\n', ['"open', "x", '5"']),
        ('id\tnote\n1\t"two\nlines"\n2\t"a ""b"""\n', ["two\nlines", 'a "b"']),
        ('id\tnote\n1\t"a\\\tb\n2\t\\N\n', ['"a\tb', None]),
        ('id,note\n1,"a \\"b\\", c\\\\"\n2,\\N\n3,C:\\temp\n', ['a "b", c\\', None, "C:\\temp"]),
        ("id,note\n1,a\\,b\n2,two\\\nlines\n", ["a,b", "two\nlines"]),
        ('id,note\n1,"C:\\"\n2,5" disk\n', ["C:\\", '5" disk']),
    ],
)
def test_the_way_of_quoting_is_the_one_that_every_row_fits(read, content, notes):
    assert read(content)["note"] == notes


def test_the_quoting_option_overrules_the_rows(read):
    assert "`quoting`" in read('id,note\n1,"Deluxe" kit\n')
    assert read('id,note\n1,"Deluxe" kit\n2,"x"\n', quoting="none")["note"] == ['"Deluxe" kit', '"x"']
    assert read('id\tnote\n1\t"a\n2\tb"\n', quoting="doubled")["note"] == ["a\n2\tb"]


@given(st.lists(st.text('a,"\n\r ', max_size=5), min_size=1, max_size=9), st.integers(1, 30), st.booleans())
def test_rows_do_not_depend_on_where_a_block_ends(read, texts, letters, broken):
    rows = [[row, f"<{text}>"] for row, text in enumerate(texts)]
    csv.writer(content := io.StringIO()).writerows([["id", "note"], *rows, *[[1, 2, 3]] * broken])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_rows, "_BLOCK_LETTERS", letters)
        result = read(content.getvalue(), pkey="id")
    if broken:
        assert f"line {len(content.getvalue().splitlines())}: expected 2 fields" in result
    else:
        assert result["note"] == [note for _, note in rows]


@pytest.mark.parametrize("start", ["", "id,note\n" + "1,a\n" * 300])
def test_a_line_past_the_limit_is_refused(read, monkeypatch, start):
    monkeypatch.setattr(limits, "MAX_LINE_LETTERS", 100)
    monkeypatch.setattr(text_rows, "_BLOCK_LETTERS", 100)
    assert "longer than the limit of 100" in read(start + "x" * 999)


@pytest.mark.parametrize(
    ("years", "options"),
    [
        (range(1951, 1981), {}),
        ([1945, 1950, 1962], {}),
        (range(1925, 2006), {}),
        (range(2024, 2055, 5), {}),
        ([1970, 2020, 2023], {}),
        ([1925, 1930], {"two_digit_years_from": 1920}),
        ([2051, 2080], {"two_digit_years_from": 2000}),
    ],
)
@pytest.mark.parametrize(("pattern", "declared"), [("%d-%b-%y", False), ("%y%m%d", True)])
def test_two_digit_years_lie_together(column, years, options, pattern, declared):
    cells = [Time(year, 2, 14).strftime(pattern) for year in years]
    read = column(cells, **options, time_format={"v": pattern} if declared else None)
    assert [time.year for time in read] == list(years)


def test_years_with_four_digits_stay_and_an_open_century_is_refused(column):
    assert [time.year for time in column(["14 Feb 51", "14 Feb 62", "14 Feb 2055"])] == [1951, 1962, 2055]
    assert "two_digit_years_from" in column(["14 Feb 01", "14 Feb 24", "14 Feb 40", "14 Feb 55"])


def test_julian_days_are_read_to_the_millisecond(column):
    assert column(["2460140.145844792"], time_col="v") == [Time(2023, 7, 14, 15, 30, 0, 990_000)]
    assert column(["2460139.5"], time_format={"v": "julian"}) == [Time(2023, 7, 14)]


@pytest.mark.parametrize("codes", [["41-11-11", "43-13-13"], ["1234-01-02", "0456-11-12"], ["20.45.77", "10.11.12"]])
def test_codes_that_only_look_like_dates_are_text(column, codes):
    assert column(codes) == codes


@pytest.mark.parametrize("merged", [False, True])
def test_aliases_that_stand_for_gigabytes_are_refused(tmp_path, merged):
    level = "a{0}: &a{0} {{<<: [{1}]}}" if merged else "a{0}: &a{0} [{1}]"
    lines = ["a0: &a0 {x: y}", *(level.format(n, ", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 12))]
    (path := tmp_path / "db.yaml").write_text("\n".join(lines[:3]))
    assert list(read_mapping(path)) == ["a0", "a1", "a2"]
    for text in "\n".join(lines), "a: &a [*a]":
        path.write_text(text)
        with pytest.raises(RelboxError, match=r"db.yaml: line \d+: its aliases"):
            read_mapping(path)
