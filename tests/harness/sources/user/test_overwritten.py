"""Columns that were written at export are withheld wherever they are, and honest strong predictors are not."""

import numpy as np
import pandas as pd
import pytest

START, END, SIZE = pd.Timestamp("2022-01-01"), pd.Timestamp("2023-12-31"), 900
CHURN = """SELECT t.timestamp AS ts, c.cid, coalesce(x.ts <= t.timestamp + INTERVAL '{timedelta}', false) AS y
    FROM timestamp_df t JOIN customers c ON c.joined <= t.timestamp LEFT JOIN exits x USING (cid)
    WHERE x.ts IS NULL OR x.ts > t.timestamp"""
SPEND = "coalesce(sum(o.amount), 0)"


def days(counts):
    return START + pd.to_timedelta(np.floor(counts), "D")


def add(shop, table, rows, **description):
    setattr(shop, table, pd.DataFrame(rows))
    shop.db[table] = {"path": f"{table}.csv", **description}


def withheld(shop):
    data = shop.load()
    found = {f"{name}.{column}" for name, table in data.tables.items() for column in table.withheld}
    found = {column for column in found if "relbox:" not in column}
    assert found == {finding.split()[0] for finding in data.findings if "is withheld" in finding}
    return found


@pytest.fixture(params=[0.5, 0.05], ids=["most leave", "few leave"])
def club(shop, request):
    """Members leave at a steady rate that their plan sets. Those with a plan for life never do."""
    random = np.random.default_rng(0)
    plan = random.choice(["monthly", "yearly", "life"], SIZE, p=[0.4, 0.3, 0.3])
    joined = random.uniform(0, 720, SIZE)
    left = joined + 1 + random.exponential(90 / request.param, SIZE) * np.where(plan == "yearly", 3, 1)
    shop.gone, ids = (left < 729) & (plan != "life"), np.arange(SIZE)
    shop.db = {}
    members = {"cid": ids, "joined": days(joined), "plan": plan, "age": random.integers(18, 80, SIZE)}
    add(shop, "customers", members, pkey="cid", time_col="joined")
    add(shop, "exits", {"cid": ids[shop.gone], "ts": days(left[shop.gone])}, time_col="ts", fkeys={"cid": "customers"})
    shop.task |= {
        "query": CHURN,
        "timedelta": "3 months",
        "val_timestamp": "2023-04-01",
        "test_timestamp": "2023-07-01",
    }
    return shop


STATES = {
    "text": lambda gone, random: np.where(gone, "cancelled", "active"),
    "several texts": lambda gone, random: np.char.add(np.where(gone, "left ", "on "), random.choice(["a", "b"], SIZE)),
    "missing": lambda gone, random: np.where(gone, random.choice(list("abcdef"), SIZE), None),
    "zeroed": lambda gone, random: random.uniform(1, 99, SIZE).round(2) * ~gone,
    "score": lambda gone, random: (random.normal(size=SIZE) + 6 * gone).round(2),
    "stale": lambda gone, random: gone & (random.random(SIZE) > 0.03),
}


@pytest.mark.parametrize("state", STATES)
def test_a_state_at_export_is_withheld_in_any_form(club, state):
    club.customers["state"] = STATES[state](club.gone, np.random.default_rng(1))
    assert withheld(club) == {"customers.state"}


def test_a_state_is_found_in_a_parent_a_child_and_a_grandchild_and_can_be_vouched_for(club):
    ids, state = np.arange(SIZE), np.where(club.gone, "off", "on")
    club.customers["home"] = ids
    club.db["customers"]["fkeys"] = {"home": "homes"}
    add(club, "homes", {"home": ids, "meter": state}, pkey="home")
    cards = {"card": ids, "cid": ids, "issued": club.customers.joined, "state": state}
    add(club, "cards", cards, pkey="card", time_col="issued", fkeys={"cid": "customers"})
    club.db["cards"]["derived"] = {"is_on": "state = 'on'"}
    add(club, "chips", {"card": ids[::-1], "state": state[::-1]}, fkeys={"card": "cards"})
    assert withheld(club) == {"homes.meter", "cards.state", "cards.is_on", "chips.state"}
    assert set(club.forecast().withheld) == {"homes.meter", "cards.state", "cards.is_on", "chips.state"}
    club.db["homes"]["known_in_advance"] = ["meter"]
    assert "meter" in club.seen(club.load(), "homes")


@pytest.fixture
def store(shop):
    """Customers buy at their own steady rates, and a third never do. Their spend before the data start is known."""
    random = np.random.default_rng(0)
    rate = random.gamma(1, 12, SIZE) * (random.random(SIZE) > 0.33)
    buyers = np.repeat(np.arange(SIZE), random.poisson(rate))
    orders = {"oid": range(len(buyers)), "cid": buyers, "ts": days(random.uniform(0, 730, len(buyers)))}
    shop.orders = pd.DataFrame(orders | {"amount": random.uniform(5, 50, len(buyers)).round(2)})
    shop.customers = pd.DataFrame({"cid": range(SIZE), "prior_spend": random.poisson(rate) * 27.0, "rate": rate})
    shop.customers["tier"] = pd.cut(rate, [-1, 0, 10, 999], labels=["free", "basic", "gold"])
    shop.label(SPEND, "regression")
    shop.task |= {"timedelta": "3 months", "val_timestamp": "2023-04-01", "test_timestamp": "2023-07-01"}
    return shop


def test_honest_predictors_are_kept_however_strong(store):
    assert withheld(store) == set()
    assert any(finding.startswith("customers.rate alone ranks") for finding in store.load().findings)


def test_summaries_up_to_the_export_are_withheld(store):
    by_customer, ids = store.orders.groupby("cid"), store.customers.cid
    store.customers["orders"] = ids.map(by_customer.size()).fillna(0)
    store.customers["idle_days"] = ids.map((END - by_customer.ts.max()).dt.days)
    balance = 1000 - ids.map(by_customer.amount.sum()).fillna(0)
    add(
        store,
        "accounts",
        {"account": ids + 7, "cid": ids, "balance": balance},
        pkey="account",
        fkeys={"cid": "customers"},
    )
    assert withheld(store) == {"customers.orders", "customers.idle_days", "accounts.balance"}


def test_an_items_state_is_withheld_from_a_recommendation(store):
    random = np.random.default_rng(1)
    ends = days(random.uniform(60, 1200, 300))
    store.orders["item"] = random.integers(0, 300, len(store.orders))
    store.orders = store.orders[store.orders.ts < ends[store.orders.item]]
    add(store, "items", {"item": range(300), "retired": ends < END, "price": random.uniform(1, 9, 300)}, pkey="item")
    store.db["orders"]["fkeys"]["item"] = "items"
    store.edit_query(SPEND, "o.item")
    store.edit_query("GROUP BY t.timestamp, c.cid", "")
    store.task |= {"task_type": "recommendation", "item_table": "items", "k": 3}
    assert withheld(store) == {"items.retired"}


def test_an_events_status_is_withheld_and_a_strong_cause_is_kept(store):
    random, orders = np.random.default_rng(1), store.orders
    delay = (orders.amount / 5 + random.exponential(3, len(orders))).round()
    orders["status"], orders["days_taken"] = (
        np.where(delay > 10, "late", "fine"),
        delay + random.random(len(orders)) / 2,
    )
    arrivals = {"oid": orders.oid, "ts": orders.ts + pd.to_timedelta(delay, "D")}
    add(store, "arrivals", arrivals, time_col="ts", fkeys={"oid": "orders"})
    store.task |= {"anchors": "events", "entity_table": "orders", "entity_col": "oid", "timedelta": "10 days"}
    store.task["task_type"] = "binary_classification"
    store.task["query"] = """SELECT o.ts, o.oid, NOT EXISTS (
        FROM arrivals a WHERE a.oid = o.oid AND a.ts <= o.ts + INTERVAL '{timedelta}') AS y FROM orders o"""
    assert withheld(store) == {"orders.status", "orders.days_taken"}


def test_a_status_that_only_the_newest_rows_lack_goes_with_a_later_date(store):
    shipped = store.orders.ts + pd.Timedelta(days=20)
    store.orders["shipped"], store.orders["status"] = (
        shipped.where(shipped <= END),
        np.where(shipped > END, "open", "sent"),
    )
    store.orders["month"] = store.orders.ts.dt.month
    assert withheld(store) == {"orders.shipped", "orders.status"}


def test_dates_inside_lists_and_structs_are_withheld(shop):
    shop.use_parquet()
    times = shop.customers.cid.map(shop.orders.groupby("cid").ts.apply(list))
    shop.customers["visits"] = times
    shop.customers["profile"] = [{"name": "x", "seen": {"on": max(each).date()}} for each in times]
    shop.customers["past"] = [[pd.Timestamp("2001-02-03")]] * 60
    assert withheld(shop) == {"customers.visits", "customers.profile"}


def test_a_link_to_a_later_child_is_withheld(shop):
    shop.add_signups()
    shop.customers["last_order"] = shop.customers.cid.map(shop.orders.groupby("cid").oid.max())
    shop.db["customers"]["fkeys"] = {"last_order": "orders"}
    assert list(shop.seen(shop.load(), "customers")) == ["cid", "city", "score", "signup"]
