"""What an author does besides `bench`: variants, logs, debugging, and looking at data and predictions."""

import re

import pyarrow.parquet as pq
import pytest
from toy_tasks import relbox as command
from toy_tasks import write_method, write_shop

import relbox
from relbox.cli import main
from relbox.records.store import read_records

SHIFTED = """
class Toy(Model):
    search_space = Grid([{"shift": 0, "scale": 1}, {"shift": 1, "scale": 1}, {"shift": 1, "scale": 2}])

    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        print("fitting", self.config["shift"])
        if self.config.get("stop"):
            breakpoint()
        if self.config.get("fail") or os.path.exists(self.config.get("fail_if", "/none")):
            np.zeros(2).reshape(3)
        self.means = train_table.df.groupby(task.entity_col)[task.target_col].mean()

    def predict(self, task, db, table):
        return table.df[task.entity_col].map(self.means) * self.config["scale"] + self.config["shift"]
"""
FAILING_LINE = "model.py:13"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workbench")
    write_shop(folder / "shop")
    write_method(folder / "toy", SHIFTED)
    return folder


@pytest.fixture
def bench(shop, tmp_path):
    def run(method=shop / "toy", **options):
        options = {
            "tasks": shop / "shop" / "orders.yaml",
            "results": tmp_path,
            "runtime": "local",
            "trials": 0,
        } | options
        return relbox.bench(method, **options)[0]

    return run


def test_a_variant_fixes_its_values_in_every_trial(bench):
    parent, variant = bench(trials=3), bench(trials=3, config={"shift": 5}, label="far off")
    assert [trial.config for trial in variant.trials] == [{"shift": 5, "scale": 1}, {"shift": 5, "scale": 2}]
    assert (parent.name, variant.name, variant.built_in) == ("toy", "toy (far off)", False)


def test_a_system_gets_its_config(bench, tmp_path):
    code = """
    class Toy(System):
        def run(self, task, inner_split, outer_split, *, seed, time_limit=None):
            return np.full(len(outer_split.test), self.config["value"])
    """
    record = bench(write_method(tmp_path / ".system", code), config={"value": 7})
    assert record.name == "toy (value=7)"
    assert set(relbox.load_predictions(record.run_id, results=tmp_path)["prediction"]) == {7}


def test_a_failure_names_the_authors_line_and_the_log_has_the_traceback(bench, tmp_path, capsys):
    record = bench(config={"fail": True})
    assert f"[{FAILING_LINE}, in fit]" in record.error
    assert main(["logs", record.run_id[:6], "--results", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "== trial 0 ==\nfitting 0" in printed and 'File "model.py", line 13, in fit' in printed


def test_a_failed_rerun_keeps_the_good_result(bench, tmp_path):
    config = {"fail_if": str(tmp_path / "broken")}
    good = bench(config=config)
    (tmp_path / "broken").touch()
    (tmp_path / good.run_id / "log.json").unlink()
    assert bench(config=config) == good
    (tmp_path / good.run_id / "val.parquet").unlink()
    assert bench(config=config).status == "failed"
    assert read_records(tmp_path) == ([good], [])


def test_debugging_stops_at_a_breakpoint_and_records_nothing(shop, tmp_path):
    arguments = ["bench", shop / "toy", "--task", shop / "shop" / "orders.yaml", "--debug", "--runtime", "local"]
    result = command(*arguments, "--config", "stop=true", input="p len(train_table)\nc\n", cwd=tmp_path)
    assert "(Pdb) 320" in result.stdout and re.search(r"validation mae \d", result.stdout), result.stderr
    failed = command(*arguments, "--config", "fail=True", input="", cwd=tmp_path)
    assert failed.returncode == 1 and 'File "model.py", line 13' in failed.stderr
    assert not list(tmp_path.iterdir())


def test_a_loaded_task_is_censored_as_for_a_method(shop):
    loaded = relbox.load_task(shop / "shop" / "churn.yaml")
    for split in (loaded.inner_split, loaded.outer_split):
        assert split.db.table_dict["orders"].df["time"].max() <= split.db.cutoff
    assert loaded.inner_split.test is None and len(loaded.inner_split.train) == 320
    assert loaded.task.target_col not in loaded.outer_split.test.df


def test_predictions_are_joined_to_labels_and_the_users_ids(bench, shop, tmp_path):
    record = bench()
    frame = relbox.load_predictions(record.run_id, results=tmp_path).set_index("customer")
    orders = pq.read_table(shop / "shop" / "orders.parquet").to_pandas()
    counts = orders.query("'2023-10-15' < time <= '2023-11-14'")["customer"].value_counts()
    assert frame["y"].to_dict() == counts.reindex(frame.index, fill_value=0).to_dict() and counts.sum() > 0
    assert (frame["y"] - frame["prediction"]).abs().mean() == pytest.approx(record.test_score)


@pytest.mark.parametrize(
    ("options", "message"), [({"label": "a\nb"}, "A label is"), ({"config": {"x": float("nan")}}, "JSON values")]
)
def test_a_bad_variant_is_refused(bench, options, message):
    with pytest.raises(relbox.RelboxError, match=message):
        bench(**options)
