"""The scores that the paper and RelArena give for the shared data."""

import json

import pytest

import relbox

CONSTANTS = ["constant-global", "constant-per-entity"]


def test_rel_f1_baselines_are_the_papers(rel_f1, runtime, tmp_path):
    records = relbox.bench([*CONSTANTS, "lightgbm"], suite="rel-f1", trials=0, runtime=runtime, results=tmp_path)
    assert {record.runtime for record in records} == {runtime}
    scores = [record.test_score for record in records]
    assert scores[:6] == pytest.approx([0.5, 0.5, 4.399101, 0.699258, 0.556530, 4.103509], abs=1e-6)
    assert scores[6:] == pytest.approx([0.6933, 0.6562, 3.8456], abs=1e-4)


def test_popularity_on_relbenchs_circuit_recommendation(rel_f1, tmp_path):
    (record,) = relbox.bench(
        "constant-global", tasks="rel-f1/driver-circuit-compete", runtime="local", results=tmp_path
    )
    assert (record.rows.train, record.rows.test, record.metric) == (2649, 27, "map")
    assert record.test_score == pytest.approx(0.5012, abs=5e-5)


def test_lightgbms_first_draw_is_the_published_one(rel_f1, tmp_path):
    (record,) = relbox.bench("lightgbm", tasks="rel-f1/driver-top3", profile="paper", runtime="local", results=tmp_path)
    first = record.trials[1].config
    assert (len(record.trials), first["n_estimators"], first["num_leaves"]) == (31, 885, 13)
    assert first["learning_rate"] == pytest.approx(0.0095655, abs=1e-7)
    assert record.val_score == max(trial.val_metrics["roc_auc"] for trial in record.trials)
    assert record.default_test_score == pytest.approx(0.6562, abs=1e-4) != record.test_score


@pytest.mark.parametrize("database", ["nycflights13", "stack-quantum", "stack-travel", "demo"])
def test_split_sizes_and_constants_are_relarenas(shared, database, tmp_path):
    folder = shared / "data" / database.replace("demo", "nycflights13")
    expected = json.loads((folder / "expected.json").read_text())["tasks"]
    tasks = [] if database == "demo" else [folder / f"{name}.yaml" for name in expected]
    records = relbox.bench(CONSTANTS, tasks=tasks, runtime="local", results=tmp_path)
    assert len(records) == 2 * len(expected)
    for record in records:
        facts = expected[record.task.partition("/")[2]]
        assert {part: getattr(record.rows, part) for part in facts["rows"]} == facts["rows"]
        assert record.test_score == pytest.approx(facts["test"][record.method], abs=1e-6)
