"""The forecast's page in a real browser."""

import pandas as pd
import pytest
from selenium.webdriver.common.by import By
from toy_tasks import write_method

import relbox

pytestmark = pytest.mark.browser

LOCAL = {"runtime": "local", "cpus": 1}
MARKUP = "<img src=x onerror=\"document.title='ran'\">"
RECENT_ORDERS = f"""
class Toy(Model):
    regression_metrics = ("rmse",)

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        pass

    def predict(self, task, db, table):
        orders = db.table_dict["orders"].df
        when, who = (table.df[name].to_numpy()[:, None] for name in (task.time_col, task.entity_col))
        days = (when - orders.time.to_numpy()) / np.timedelta64(1, "D")
        return ((who == orders.customer.to_numpy(int)) & (days >= 0) & (days <= 180)).sum(axis=1) / 6

    def explain(self, task, db, table):
        def reasons(value):
            return [Reason("orders", f"{{6 * value:.0f}} orders", value), Reason({MARKUP!r}, {MARKUP!r}, -value / 3)]

        return [Explanation(0, reasons(value), 0.75) for value in self.predict(task, db, table)]
"""


@pytest.fixture
def texts(chromium):
    yield lambda selector: [each.text for each in chromium.find_elements(By.CSS_SELECTOR, selector)]
    assert chromium.get_log("browser") == []


def test_the_page_shows_the_forecast_its_evidence_and_its_warnings(task, tmp_path, chromium, texts):
    orders, customers = (pd.read_parquet(task.with_name(f"{name}.parquet")) for name in ("orders", "customers"))
    best = orders[orders.time > "2023-07-03"].customer.mode()[0]
    orders = orders.replace({"customer": {best: MARKUP}})
    orders.to_parquet(task.with_name("orders.parquet"))
    last_order = customers.id.replace(best, MARKUP).map(orders.groupby("customer").time.max())
    customers.assign(last_order=last_order).replace({"id": {best: MARKUP}}).to_parquet(
        task.with_name("customers.parquet")
    )
    report, saved = tmp_path / "report.html", tmp_path / "saved.zip"
    frame = relbox.predict(task, write_method(tmp_path / "toy", RECENT_ORDERS), report=report, save=saved, **LOCAL)

    chromium.get(report.as_uri())
    assert chromium.title == f"Forecast: {texts('h1')[0]}" and "30 days" in chromium.title
    assert texts("#answer") == [f"The expected total over the 40 customers is {frame.y_pred.sum():.2f}."]
    assert texts("#backtest tbody th") == ["2023-08-02", "2023-09-01", "2023-10-15", "2023-11-14", "mean"]
    assert float(texts("#totals .value")[-1]) == orders.time.between("2023-11-14", "2023-12-14").sum()
    values = [float(text) for text in texts("#bands .value")]
    widths = [each.rect["width"] for each in chromium.find_elements(By.CSS_SELECTOR, "#bands .track > span")]
    assert [width / max(widths) for width in widths] == pytest.approx([v / max(values) for v in values], abs=0.01)
    assert values[::2] == sorted(values[::2], reverse=True) and float(texts("#bands .remark")[0].split()[0]) > 2
    assert texts("#drivers th") == ["orders", MARKUP] and texts("#drivers .value") == ["75%", "25%"]
    assert texts("#top tbody th")[0] == MARKUP and f"▼ {MARKUP}\nThese account for 75%" in texts("#top td")[1]
    assert texts("#withheld strong") == ["customers.last_order"]
    assert not any("far from" in text for text in texts(".warning")) and not texts("img, script")
    assert chromium.execute_script("return performance.getEntriesByType('resource').length") == 0

    phone = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    assert chromium.execute_script("return document.documentElement.scrollWidth") <= 360

    # The export of the next half year has lost nine orders in ten.
    later = orders[orders.time > "2023-07-03"][::10]
    later = later.assign(id=later.id + 1000, time=later.time + pd.Timedelta(days=180))
    pd.concat([orders, later]).to_parquet(task.with_name("orders.parquet"))
    assert relbox.predict(task, predictor=saved, report=report, **LOCAL).attrs["unusual"]
    chromium.get(report.as_uri())
    assert "far from those for the held-out periods" in texts(".warning")[0] and len(texts("#backtest tbody th")) == 5
