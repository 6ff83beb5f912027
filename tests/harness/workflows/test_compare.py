"""`relbox compare`, on real runs of a method whose predictions are known."""

import csv
import io
import json
import shutil

import msgspec
import numpy as np
import pytest
from board_records import runs, save
from toy_tasks import write_method, write_shop

import relbox
from relbox.cli import main
from relbox.records.store import read_runs

GUESS = """
class Toy(System):
    def run(self, task, inner_split, outer_split, *, seed, time_limit=None):
        self.seed = seed
        return self.predict(task, outer_split.db, outer_split.test)

    def predict(self, task, db, table):
        rate = db.table_dict["customers"].df["score"].to_numpy()[table.df[task.entity_col]]
        rate = rate + self.config.get("noise", 0) * np.random.default_rng(self.seed).random(len(rate))
        return 1 / (1 + rate) if task.task_type == "binary_classification" else rate
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    churn, method = write_shop(folder / "shop", customers=200), write_method(folder / "toy", GUESS)
    options = {"results": folder / "results", "runtime": "local"}
    relbox.bench(method, tasks=[churn, churn.with_name("orders.yaml")], **options)
    relbox.bench(method, tasks=[churn, churn.with_name("orders.yaml")], config={"noise": 5}, label="loud", **options)
    relbox.bench(
        method, tasks=churn.with_name("orders.yaml"), config={"noise": 0.2}, label="quiet", seeds=[0, 1], **options
    )
    return folder


def test_a_variant_is_compared_with_its_parent_on_metrics_of_either_direction(project):
    found = relbox.compare("toy", "loud", project / "results")
    churn, orders = found.tasks
    assert 0 < churn.low < churn.difference < churn.high and orders.low < orders.difference < orders.high < 0
    assert (found.won, found.lost, found.p_value) == (2, 0, 0.5)
    assert churn.clearly_better == orders.clearly_better == "toy"
    assert "toy is clearly better on 2 tasks and toy (loud) on 0" in found.verdict
    reverse = relbox.compare("loud", "toy", project / "results").tasks[0]
    assert (reverse.low, reverse.high) == pytest.approx((-churn.high, -churn.low))
    assert reverse.clearly_better == "toy"


def test_the_interval_is_that_of_a_plain_paired_bootstrap_and_narrower_than_one_scores(project):
    (task,) = relbox.compare("toy", "quiet", project / "results", seeds=[0]).tasks
    a, b = (
        relbox.load_predictions(each.runs[0].record.run_id, results=project / "results") for each in (task.a, task.b)
    )
    assert a["customer"].is_unique
    gaps = ((a["prediction"] - a["y"]).abs() - (b["prediction"] - b["y"]).abs()).to_numpy()
    plain = np.random.default_rng(5).choice(gaps, (20_000, len(gaps))).mean(axis=1)
    assert (task.low, task.high) == pytest.approx(list(np.percentile(plain, [2.5, 97.5])), abs=0.3 * np.std(plain))
    assert task.high - task.low < (task.a.high - task.a.low) / 2


def test_the_interval_covers_every_seed_and_unpaired_tasks_are_named(project):
    found = relbox.compare("toy", "quiet", project / "results")
    (single,) = relbox.compare("toy", "quiet", project / "results", seeds=[0]).tasks
    (task,) = found.tasks
    assert len(task.b.seed_scores) == 2 and (task.low, task.high) != (single.low, single.high)
    assert task.low < task.a.score - max(task.b.seed_scores) < task.a.score - min(task.b.seed_scores) < task.high
    assert any("has not finished: shop/churn" in note.text for note in found.notes)


def test_every_format(project, capsys):
    def call(name):
        assert main(["compare", "toy", "loud", "--results", str(project / "results"), "--format", name]) == 0
        return capsys.readouterr()

    (out, err), table = call("json"), list(csv.DictReader(io.StringIO(call("csv").out)))
    rows = list(map(json.loads, out.splitlines()))
    assert [{name: str(value) for name, value in row.items()} for row in rows] == table
    assert "toy beats toy (loud) on 2 tasks" in err and "No isolation" in err
    score = f"{rows[0]['a_score']:.4f}"
    assert rf"shop/churn & ROC AUC & \textbf{{{score}}} & " in call("latex").out
    for out, err in (call("table"), call("markdown")):
        assert score in out and f"{rows[0]['low']:+.3g}" in out and "No isolation" in out and not err


def test_without_the_data_there_is_no_interval_until_the_task_file_is_given(project, tmp_path):
    results = shutil.copytree(project / "results", tmp_path / "results")
    found = relbox.compare("toy", "loud", results)
    assert [each.low for each in found.tasks] == [None, None] and found.won == 2
    assert any("No interval for shop/churn" in note.text and "--task" in note.text for note in found.notes)
    (task,) = relbox.compare("toy", "loud", results, tasks=[project / "shop/churn.yaml"]).tasks
    assert task.low > 0


def test_a_score_that_the_predictions_do_not_give_is_refused(project, tmp_path):
    results = shutil.copytree(project / "results", tmp_path / "results")
    (run,) = (run for run in read_runs(results)[0] if (run.record.label, run.record.task) == ("loud", "shop/churn"))
    fit = msgspec.structs.replace(run.record.final_fits[0], test_metrics={"roc_auc": 0.99})
    run.amend(test_score=0.99, final_fits=[fit])
    with pytest.raises(relbox.RelboxError, match="records the roc_auc 0.99, but its predictions score"):
        relbox.compare("toy", "loud", results, tasks=[project / "shop/churn.yaml"])


def test_published_scores_get_a_verdict_without_intervals(tmp_path):
    found = relbox.compare("relgt", "constant-global", tmp_path, paper=True)
    assert len(found.tasks) == 21 and found.p_value < 0.05 and "unlikely to be chance" in found.verdict
    assert all(each.low is None for each in found.tasks) and "no predictions" in found.notes[-1].text
    with pytest.raises(relbox.RelboxError, match="two different rows"):
        relbox.compare("x", "m (x)", save(tmp_path, runs("m", [0.6], label="x")))
