"""Drafting a database from a source with nothing to edit: what is assumed, left out and refused."""

import sqlite3
import uuid
from contextlib import closing

import duckdb
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

from relbox.sources.user.draft.source import draft_source
from relbox.sources.user.loading import load_database
from relbox.sources.user.spec.database import CompositeKey


@pytest.fixture
def draft(shop):
    """Saves frames as CSV files, and drafts the folder."""

    def draft(needed=(), **frames):
        for table, frame in frames.items():
            frame.to_csv(shop.folder / f"{table}.csv", index=False)
        return draft_source(shop.folder, shop.settings, needed=needed)

    return draft


def outline(draft):
    return {table: (spec.pkey, spec.time_col, spec.fkeys) for table, spec in draft.database.tables.items()}


def order_times(shop, draft):
    built = load_database(draft.database, shop.settings)
    return pq.read_table(built.path("orders"))[built.tables["orders"].time_col].to_pylist()


SHOP = {"customers": ("cid", None, {}), "orders": ("oid", "ts", {"cid": "customers"})}


def as_workbook(shop):
    with pd.ExcelWriter(shop.folder / "shop.xlsx") as book:
        shop.customers.to_excel(book, sheet_name="customers", index=False)
        shop.orders.to_excel(book, sheet_name="orders", index=False, startrow=2)
        pd.DataFrame().to_excel(book, sheet_name="Sheet3")
    return shop.folder / "shop.xlsx"


def as_text(shop):
    shop.customers.to_csv(shop.folder / "customers.asc", sep=";", index=False)
    shop.orders.to_csv(shop.folder / "orders.txt.gz", sep="\t", index=False)
    (shop.folder / "README.txt").write_text("Exported on Monday, by hand.\nAsk us.\nThanks, and good luck, all.\n")
    (shop.folder / "forecast.csv").write_text("cid,ts,y_pred\n1,2024-01-01,0.5\n")
    return shop.folder


def as_pandas(shop):
    customers = shop.customers.set_index("cid").astype({"city": "category"})
    customers["odd"] = [1, "a", uuid.UUID(int=1)] * 20
    return {"customers": customers, "orders": shop.orders.astype({"ts": str, "cid": float})}


def as_polars(shop):
    customers = pl.from_pandas(shop.customers).with_columns(pl.col("city").cast(pl.Categorical))
    return {"customers": customers, "orders": pl.from_pandas(shop.orders)}


@pytest.mark.parametrize("save", [as_workbook, as_text, as_pandas, as_polars])
def test_every_source_gives_the_same_database_and_follows_a_change(shop, save):
    for _ in range(2):
        found = draft_source(save(shop), shop.settings, needed=["ORDERS", "customers"])
        assert outline(found) == SHOP
        assert order_times(shop, found) == list(shop.orders.ts)
        shop.orders["ts"] += pd.Timedelta(days=1)
    assert "orders: each row became known at ts." in found.assumptions
    assert not [path for path in shop.settings.cache.rglob("*.*") if path.stat().st_mode & 0o077]


def test_a_folder_with_a_database_file_is_taken_as_described(shop):
    shop.db["orders"]["label_only"] = ["amount"]
    assert draft_source(shop.save().parent, shop.settings).database.tables["orders"].label_only == ["amount"]


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_declared_keys_take_the_place_of_guesses(shop, kind):
    script = """
        CREATE TABLE Staff (Badge INT PRIMARY KEY, Boss_of_them INT REFERENCES Staff (Badge), shop_id INT);
        CREATE TABLE shops (a INT, b INT, shop_id INT, PRIMARY KEY (a, b));
        CREATE TABLE sales (sold DATE, who INT REFERENCES staff, x INT, y INT,
            FOREIGN KEY (x, y) REFERENCES shops (a, b));
        CREATE VIEW totals AS SELECT who, count(*) AS n FROM sales GROUP BY who;
        INSERT INTO Staff VALUES (1, NULL, 5); INSERT INTO Staff VALUES (2, 1, 5); INSERT INTO shops VALUES (3, 4, 5);
        INSERT INTO sales VALUES ('2023-01-01', 1, 3, 4), ('2023-02-01', 2, 3, 4);"""
    with closing((sqlite3 if kind == "sqlite" else duckdb).connect(shop.folder / "crm.data")) as connection:
        connection.executescript(script) if kind == "sqlite" else connection.execute(script)
    assert outline(draft_source(shop.folder, shop.settings)) == {
        "Staff": ("Badge", None, {"Boss_of_them": "Staff"}),
        "shops": (["a", "b"], None, {}),
        "sales": (None, "sold", {"who": "Staff", "shops": CompositeKey(["x", "y"], "shops")}),
    }


def test_sakila_is_drafted_alike_from_its_server_and_from_bare_frames(shop, postgres, shared):
    dumps = sorted((shared / "data" / "sakila").glob("*.sql"), reverse=True)
    declared = draft_source(postgres(*dumps), shop.settings, needed=["payment", "customer"])
    database = declared.database
    guessed = draft_source({t: pq.read_table(database.files(t)[0]) for t in database.tables}, shop.settings)
    for tables in outline(declared), outline(guessed):
        assert len(tables) == 15
        assert tables["inventory"] == ("inventory_id", None, {"film_id": "film", "store_id": "store"})
        assert tables["store"][2] == {"manager_staff_id": "staff", "address_id": "address"}
        assert {t: time for t, (_, time, _) in tables.items() if time} == {
            "payment": "payment_date",
            "rental": "rental_date",
        }
    assert database.tables["rental"].label_only == ["last_update"]


def test_a_single_sheet_gets_tables_of_its_customers_and_products(shop, draft):
    sales = shop.orders.rename(columns={"cid": "CustomerID", "oid": "Row ID", "ts": "Order Date"})
    sales["Ship Date"], sales["Postal Code"] = sales["Order Date"] + pd.Timedelta(days=3), sales.CustomerID % 7
    sales["Customer Name"], sales["Product"] = sales.CustomerID.map("Mx {}".format), ["tea", "jam"] * 300
    assert outline(draft(["sales", "customers"], sales=sales)) == {
        "sales": ("Row ID", "Order Date", {"CustomerID": "customers", "Product": "products"}),
        "customers": ("CustomerID", None, {}),
        "products": ("Product", None, {}),
    }


def test_any_column_that_a_question_is_about_gets_a_table(shop):
    sales = {"sales": shop.orders.rename(columns={"cid": "home team"}).assign(type_id=[1, 2] * 300)}
    assert list(outline(draft_source(sales, shop.settings, entity=("sales", "oid")))) == ["sales"]
    found = outline(draft_source(sales, shop.settings, entity=("Sales", "Home Team")))
    assert found == {"sales": ("oid", "ts", {"home team": "home_teams"}), "home_teams": ("home team", None, {})}


def test_a_guessed_link_may_lead_to_a_superior(shop, draft):
    staff = pd.DataFrame({"EmployeeID": [1, 2, 3], "ReportsTo": [None, 1, 1]})
    assert outline(draft(orders=shop.orders, Employees=staff))["Employees"][2] == {"ReportsTo": "Employees"}


@pytest.mark.parametrize(
    "written",
    [
        lambda ts: ts.dt.strftime("%y%m%d"),
        lambda ts: ts.dt.strftime("%y%m%d %H:%M:%S"),
        lambda ts: ts.dt.strftime("%Y%m%d"),
        lambda ts: (ts - pd.Timestamp(0)).dt.total_seconds(),
        lambda ts: (ts - pd.Timestamp("1899-12-30")).dt.days,
        lambda ts: pd.DatetimeIndex(ts).to_julian_date(),
    ],
)
def test_dates_in_digits_are_found(shop, draft, written):
    times = shop.orders.pop("ts") + pd.DateOffset(years=9)  # No day is the 32nd, so the year comes first.
    assert order_times(shop, draft(["orders"], orders=shop.orders.assign(date=written(times)))) == list(times)


@pytest.mark.parametrize("column", ["last_update", "LASTUPDATE", "ModifiedDate", "update_time", "birthdate"])
def test_a_time_of_change_or_birth_dates_no_row(shop, draft, column):
    shop.customers[column] = shop.orders.ts[::10].to_numpy()
    assert outline(draft(customers=shop.customers, orders=shop.orders)) == SHOP


def two_times(shop):
    shop.orders = shop.orders.rename(columns={"ts": "seen"}).assign(noted=shop.orders.ts + pd.Timedelta(days=9))
    return "at seen or at noted"


def two_readings(shop):
    shop.orders["ts"] = shop.orders.ts.map("{:01/%m/%Y}".format)
    return "day and month"


def six_digits(shop):
    shop.orders["ts"] = shop.orders.ts.dt.strftime("%y%m%d").where(shop.orders.ts.dt.day < 29, "230415")
    return "'%y%m%d'}` or `time_format: {ts: '%d%m%y'"


def many_gaps(shop):
    shop.orders.loc[:150, "ts"] = None
    return "leave out the 25%"


def broken_row(shop):
    shop.orders.columns = ["oid", "cid", "ts", "TS"]
    return "is taken"


@pytest.mark.parametrize("spoil", [two_times, two_readings, six_digits, many_gaps, broken_row])
def test_a_doubt_refuses_the_questions_that_it_could_change(shop, draft, spoil):
    visits = shop.orders[["cid", "ts"]].copy()
    cause, shop.orders = spoil(shop), shop.orders.rename(columns={"oid": "order_id"})
    lines = pd.DataFrame({"order_id": [1, 1, 2], "quantity": [1, 2, 3]})
    found = draft(["visits", "customers"], customers=shop.customers, orders=shop.orders, lines=lines, visits=visits)
    assert list(found.database.tables) == ["customers", "visits"]
    assert [note for note in found.assumptions if note.startswith("orders is left out") and cause in note]
    for needed in "orders", "lines":
        message = shop.refusal(lambda: draft([needed, "customers"]))  # noqa: B023
        assert cause in message and "relbox init" in message


def test_a_parent_that_is_newer_than_its_rows_is_in_doubt(shop, draft):
    shop.customers["reviewed"] = pd.date_range("2024-01-01", periods=60)
    message = shop.refusal(lambda: draft(["orders", "customers"], customers=shop.customers, orders=shop.orders))
    assert "reviewed seems to date the rows" in message


def test_a_link_that_mostly_fails_is_in_doubt(shop, draft):
    message = shop.refusal(lambda: draft(["orders", "customers"], customers=shop.customers[:30], orders=shop.orders))
    assert "cid seems to point to customers" in message
    assert outline(draft(["orders"]))["orders"] == ("oid", "ts", {})


def test_what_is_no_source_is_refused(shop):
    for source, cause in [
        ({"orders": [1]}, "expected a pandas or Polars DataFrame"),
        ({"customers": shop.customers}, "no table has a column that says when"),
        (shop.folder / "missing", "There is no folder or file"),
        ("mysql://me@127.0.0.1/shop", "only postgresql://"),
    ]:
        assert cause in shop.refusal(lambda: draft_source(source, shop.settings))  # noqa: B023
