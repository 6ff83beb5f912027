"""Each question gives the labels of SQL that was written for it without the compiler."""

import pandas as pd
import pytest
import yaml

from relbox.sources import user

NEXT = "o.customer = c.id AND o.placed > t.timestamp AND o.placed <= t.timestamp + INTERVAL 30 DAY"
PAST = "o.customer = c.id AND o.placed > t.timestamp - INTERVAL 20 DAY AND o.placed <= t.timestamp"
LINES = 'lines l JOIN orders o ON o.id = l."order" JOIN products p ON p.id = l.product'


def per_customer(label, where="true"):
    rows = f"SELECT t.timestamp, c.id, {label} AS label FROM timestamp_df t, customers c WHERE c.joined <= t.timestamp"
    return f"FROM ({rows} AND {where}) WHERE label IS NOT NULL"


CASES = [
    (
        "PREDICT SUM(orders.amount, 0, 30, days) FOR EACH customers.id",
        "regression",
        per_customer(f"(SELECT coalesce(sum(amount), 0) FROM orders o WHERE {NEXT})"),
    ),
    (
        "predict avg(Orders.Amount, 0, 30) for each orders.customer",
        "regression",
        per_customer(f"(SELECT avg(amount) FROM orders o WHERE {NEXT})"),
    ),
    (
        "PREDICT COUNT(orders.*, 0, 30, days) = 0 FOR EACH customers.id WHERE COUNT(orders.*, -20, 0, days) > 0",
        "binary_classification",
        per_customer(f"NOT EXISTS (FROM orders o WHERE {NEXT})", f"EXISTS (FROM orders o WHERE {PAST})"),
    ),
    (
        "PREDICT MAX(orders.amount WHERE orders.carrier NOT IN ('van') OR orders.carrier IS NULL, 0, 30) > 15 "
        """FOR EACH customers WHERE towns.size != "c" AND NOT customers."odd ""name\"\"" IN ('it''s', '{timedelta}')""",
        "binary_classification",
        per_customer(
            f"(SELECT max(amount) FROM orders o WHERE {NEXT} AND carrier IS DISTINCT FROM 'van') > 15",
            """c.town < 4 AND c."odd ""name\"\"" = 'plain'""",
        ),
    ),
    (
        "PREDICT COUNT(orders.carrier, 0, 30) - COUNT_DISTINCT(orders.carrier, -20, 0) FOR EACH customers.id",
        "regression",
        per_customer(
            f"(SELECT count(carrier) FROM orders o WHERE {NEXT}) "
            f"- (SELECT count(DISTINCT carrier) FROM orders o WHERE {PAST})"
        ),
    ),
    (
        "PREDICT SUM(products.price * lines.count WHERE orders.carrier STARTS WITH 'p', 0, 30) FOR EACH customers.id",
        "regression",
        per_customer(f"(SELECT coalesce(sum(price * count), 0) FROM {LINES} WHERE {NEXT} AND carrier = 'post')"),
    ),
    (
        # A rating that is not yet known at the anchor must not choose the customers.
        "PREDICT COUNT(orders.*, 0, 30) FOR EACH customers.id WHERE MIN(orders.rating, -INF, 0) <= 1",
        "regression",
        per_customer(
            f"(SELECT count(*) FROM orders o WHERE {NEXT})",
            "EXISTS (FROM orders o WHERE customer = c.id AND rating = 1 AND placed + INTERVAL 3 DAY <= t.timestamp)",
        ),
    ),
    (
        "PREDICT FIRST(orders.carrier, 0, 30) FOR EACH customers.id",
        "multiclass_classification",
        per_customer(f"(SELECT carrier FROM orders o WHERE {NEXT} AND carrier NOTNULL ORDER BY placed, 1 LIMIT 1)"),
    ),
    (
        "PREDICT LIST_DISTINCT(lines.product, 0, 30, days) RANK TOP 3 FOR EACH customers.id",
        "recommendation",
        f"SELECT DISTINCT t.timestamp, c.id, p.id AS label FROM timestamp_df t, customers c, {LINES} "
        f"WHERE {NEXT} AND c.joined <= t.timestamp",
    ),
    (
        "PREDICT COUNT(parcels.* VIA parcels.goal, 1, 2, months) FOR EACH towns.id",
        "regression",
        "SELECT t.timestamp, id, (SELECT count(*) FROM parcels WHERE goal = id"
        " AND sent > t.timestamp + INTERVAL 1 MONTH"
        " AND sent <= t.timestamp + INTERVAL 2 MONTH) AS label FROM timestamp_df t, towns",
    ),
    (
        "PREDICT orders.carrier FOR EACH orders.id",
        "multiclass_classification",
        "SELECT placed AS timestamp, id, carrier AS label FROM orders WHERE carrier IS NOT NULL",
    ),
    (
        "PREDICT orders.rating >= 4 FOR EACH orders.id WHERE customers.town < 4",
        "binary_classification",
        "SELECT placed AS timestamp, o.id, rating > 3 AS label FROM orders o JOIN customers c ON c.id = customer "
        "WHERE rating IS NOT NULL AND town <= 3",
    ),
    (
        "PREDICT COUNT(parcels.*, 0, 72, hours) > 0 FOR EACH NEW orders.id",
        "binary_classification",
        'SELECT placed AS timestamp, id, EXISTS (FROM parcels WHERE "order" = id AND sent <= placed + INTERVAL 3 DAY) '
        "AS label FROM orders",
    ),
]
SAME_KEYS = (
    "entity_table timedelta train_timestamp val_timestamp test_timestamp num_eval_timestamps anchors item_table k"
)


@pytest.mark.parametrize(("question", "task_type", "sql"), CASES, ids=range(len(CASES)))
def test_a_question_gives_the_labels_of_its_sql(store, question, task_type, sql):
    spec, asked = store.spec(question), store.load(question)
    keys = {key: getattr(spec, key) for key in SAME_KEYS.split()} | {"task_type": task_type, "history": "rolling"}
    keys |= {"database": "db.yaml", "entity_col": "id", "time_col": "timestamp", "target_col": "label", "query": sql}
    (store.folder / "written.yaml").write_text(yaml.safe_dump(keys))
    written = user.load_task(store.folder / "written.yaml", store.settings)
    assert asked.task == written.task and asked.classes == written.classes
    for part in ("train", "val", "test"):
        assert len(getattr(asked, part)) > 5
        pd.testing.assert_frame_equal(getattr(asked, part).to_pandas(), getattr(written, part).to_pandas())


def test_cutoffs_line_up_with_the_end_of_the_data_and_with_calendar_months(store):
    spec = store.spec("PREDICT COUNT(orders.*, 0, 2, weeks) FOR EACH customers.id")
    end = pd.Timestamp(spec.test_timestamp) + spec.num_eval_timestamps * pd.Timedelta(days=14)
    assert (spec.timedelta, spec.history, end) == ("14 days", "rolling", store.tables["orders"].placed.max().floor("D"))
    spec = store.spec("PREDICT COUNT(orders.*, 0, 1, month) FOR EACH customers.id")
    assert (spec.val_timestamp, spec.test_timestamp) == ("2023-10-01", "2023-11-01")


def test_stray_dates_do_not_move_the_cutoffs(store, changed_store):
    def with_strays(tables):
        tables["parcels"].iloc[:3, 1] = pd.to_datetime(["1970-01-01", "2031-05-05", "2031-05-06"])
        return tables

    question = "PREDICT COUNT(parcels.*, 0, 30) FOR EACH customers.id"
    clean, strayed = store.spec(question), changed_store(with_strays).spec(question)
    assert (strayed.train_timestamp, strayed.test_timestamp) == (clean.train_timestamp, clean.test_timestamp)
    assert clean.at_timestamp is None and pd.Timestamp(strayed.at_timestamp) == store.tables["parcels"].sent.max()


def test_an_events_window_is_the_time_until_its_label_is_known(store):
    assert store.spec("PREDICT orders.rating FOR EACH orders.id").timedelta == "3 days"
    assert store.spec("PREDICT orders.rating FOR EACH orders.id", timedelta="1 week").timedelta == "7 days"


def test_a_task_file_may_set_its_own_cutoffs_but_not_what_follows_from_the_question(store):
    question, cutoffs = CASES[0][0], {"val_timestamp": "2023-08-01", "test_timestamp": "2023-10-01"}
    data = store.load(question, history="frozen", metric="rmse", **cutoffs)
    assert (str(data.test_cutoff.date()), data.task.history, data.task.metric) == ("2023-10-01", "frozen", "rmse")
    assert "query: it follows from `ask`" in store.refusal(question, query="SELECT 1")
    assert "timedelta: it follows from `ask`" in store.refusal(question, timedelta="3 days")
    assert "test_timestamp" in store.refusal(question, val_timestamp="2023-08-01")
