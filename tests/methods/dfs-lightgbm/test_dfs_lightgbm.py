"""dfs-lightgbm learns from linked tables, at the depth that its configuration names."""

import dataclasses

import numpy as np
import pytest
from dfs_lightgbm_model import DfsLightGBM
from learner_checks import CHECKS, reasons_add_up_to_the_prediction
from shop_tasks import auc, shop

from relbox_sdk import Context, TaskType
from relbox_sdk.sample import sample_split


@pytest.fixture(scope="module")
def score(tmp_path_factory):
    task, split, _, _ = shop("likes dear products")
    split = dataclasses.replace(split, prepared=tmp_path_factory.mktemp("prepared"))
    settings = DfsLightGBM.profiles["quick"].settings
    DfsLightGBM(context=Context(settings=settings)).prepare(task, split, split.prepared)

    def score(config, **changes):
        model = DfsLightGBM(config, Context(settings={**settings, **changes}, split=split))
        model.fit(task, split.db, split.train, split.val, seed=0)
        predictions = model.predict(task, split.db, split.anchors(task, "val"))
        return auc(split.val.df["label"], predictions), predictions

    return score


def test_a_signal_two_links_away_needs_depth_three(score):
    assert score({"max_depth": 3})[0] > max(0.85, score({"max_depth": 2})[0] + 0.05)


def test_capped_rows_are_drawn_from_the_seed_and_keep_their_labels(score):
    capped, predictions = score({"max_depth": 3}, max_rows=300)
    assert capped > 0.8
    np.testing.assert_array_equal(score({"max_depth": 3}, max_rows=300)[1], predictions)
    assert not np.array_equal(score({"max_depth": 3})[1], predictions)


@pytest.mark.parametrize("profile", DfsLightGBM.profiles.values())
def test_each_profile_prepares_the_depths_that_it_searches(profile):
    space = profile.space or DfsLightGBM.search_space
    assert max(space.parameters["max_depth"].values) == profile.settings["prepared_depth"]


@pytest.fixture
def fit(tmp_path_factory):
    def fit(task, split):
        split = dataclasses.replace(split, prepared=tmp_path_factory.mktemp("prepared"))
        context = Context(settings=DfsLightGBM.profiles["quick"].settings, split=split)
        model = DfsLightGBM({"max_depth": 2, "n_estimators": 25}, context)
        model.prepare(task, split, split.prepared)
        model.fit(task, split.db, split.train, None, seed=0)
        return model

    return fit


@pytest.mark.parametrize("check", CHECKS)
def test_it_is_a_sound_learner(check, fit):
    check(fit)


@pytest.mark.parametrize("kind", DfsLightGBM.task_types)
def test_its_reasons_add_up(kind, fit, monkeypatch):
    reasons_add_up_to_the_prediction(fit, kind, monkeypatch)


def test_a_reason_gives_the_rows_own_value(fit):
    task, split, _ = sample_split(TaskType.REGRESSION)
    orders, said = split.db.table_dict["orders"].df, 0
    explained = fit(task, split).explain(task, split.db, split.test)
    for (anchor, user), explanation in zip(split.test.df.to_numpy(), explained, strict=True):
        count = ((orders["user"] == user) & (orders["time"] < anchor)).sum()
        texts = [reason.text for reason in explanation.reasons if reason.feature == "number of orders"]
        assert texts in ([], [f"{count or 'no'} orders so far"])
        said += len(texts)
    assert said > len(explained) / 2
