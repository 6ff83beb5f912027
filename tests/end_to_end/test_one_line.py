"""One command, with no file edited, from a company's database to a forecast and a report."""

import html
import json
import os

import numpy as np
import pandas as pd
import pytest
from postgres_server import postgres  # noqa: F401
from toy_tasks import relbox as command

import relbox


def forecast(source, question, folder, *options):
    """The summary, the table and the page's text."""
    out, report = folder / "forecast.csv", folder / "report.html"
    result = command("predict", source, "--ask", question, "--out", out, "--report", report, "--json", *options)
    assert result.returncode == 0, result.stderr
    facts, page = json.loads(result.stdout), html.unescape(report.read_text())
    assert facts["assumptions"] and all(line in result.stderr and line in page for line in facts["assumptions"])
    assert f"<h1>{facts['question']}</h1>" in page and "built again from only what was known" in page
    return facts, pd.read_csv(out), page


@pytest.fixture(autouse=True)
def no_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")


@pytest.fixture
def sales():
    random = np.random.default_rng(0)
    rate = random.gamma(1.0, size=80)
    return pd.DataFrame(
        {
            "Invoice Date": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(random.integers(0, 366, 2400)), "D"),
            "CustomerID": 12000 + random.choice(80, 2400, p=rate / rate.sum()),
            "Amount": random.gamma(4, 10, 2400).round(2),
        }
    )


def test_northwind_from_postgresql(postgres, shared, tmp_path):  # noqa: F811
    url = postgres(shared / "data" / "northwind" / "northwind.sql")
    question = "PREDICT SUM(order_details.unit_price * order_details.quantity, 0, 3, months) FOR EACH customers"
    with_password = url.replace("@", f":{os.environ['PGPASSWORD']}@")
    facts, table, page = forecast(with_password, question, tmp_path, "--explain")
    assert len(table) == 91 and "orders.shipped_date" in facts["withheld"] and os.environ["PGPASSWORD"] not in page
    assert {"QUICK", "ERNSH", "SAVEA"} <= set(table.nlargest(5, "label_pred").customer_id)
    # The last four quarters brought from 151,000 to 349,000.
    assert 151_000 < table.label_pred.sum() < 450_000 and table.label_reason_1.notna().all()


def test_sakila_from_postgresql(postgres, shared, tmp_path):  # noqa: F811
    url = postgres(*sorted((shared / "data" / "sakila").glob("*.sql"), reverse=True))
    question = "PREDICT COUNT(rental.*, 0, 14, days) FOR EACH film"
    facts, table, _ = forecast(url, question, tmp_path, "--method", "constant-per-entity")
    assert len(table) == 1000 and set(table.timestamp.str[:10]) == {"2005-08-23"}
    assert facts["held_out"]["constant-per-entity"] < facts["held_out"]["constant-global"]
    assert (table.label_pred == 0).sum() >= 42  # No store has a copy of these films.


def test_one_sheet_of_sales(sales, tmp_path):
    sales.to_excel(tmp_path / "sales.xlsx", sheet_name="sales", index=False)
    question = "PREDICT SUM(sales.Amount, 0, 1, months) FOR EACH sales.CustomerID"
    facts, table, _ = forecast(tmp_path / "sales.xlsx", question, tmp_path, "--method", "constant-per-entity")
    assert set(table.CustomerID) == set(sales.CustomerID)
    assert table.label_pred.sum() == pytest.approx(sales.Amount.sum() / 12, rel=0.1)

    frame = relbox.predict({"sales": sales}, "constant-per-entity", ask=question)
    assert list(frame.label_pred) == pytest.approx(list(table.label_pred))


@pytest.mark.parametrize("source", ["postgresql://ann:hunter2@127.0.0.1/shop", {}, "."])
def test_a_database_without_a_question_is_refused(source):
    with pytest.raises(relbox.RelboxError, match="--ask") as refusal:
        relbox.predict(source)
    assert "hunter2" not in str(refusal.value)
