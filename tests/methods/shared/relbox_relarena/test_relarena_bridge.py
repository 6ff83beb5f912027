"""The bridge against the real relarena package and its registry."""

import ConfigSpace
import numpy as np
import pandas as pd
import pytest
import relarena_core
from relarena_bridge import LightGBM
from relarena_core.search_space import SearchSpace
from relbench.base import TaskType as TheirTaskType
from toy_club import MEMBERS, TEST_DAY, VAL_DAY, club_split, club_task, day, fitted, predicted, reopened

from relbox_relarena import BridgedModel, BridgedSystem
from relbox_relarena.objects import LazyTable, UnlabelledTask
from relbox_relarena.spaces import translate
from relbox_sdk import Grid, Refit, Sampled, TaskType
from relbox_tabular.boosting import PARAMETERS


def test_relarenas_lightgbm_space_translates_to_relboxs_own():
    assert LightGBM.search_space == Sampled(PARAMETERS)
    assert LightGBM.refit == Refit.UNION


def test_a_grid_and_a_train_only_refit_carry_over():
    class RDBLearn(BridgedModel, name="rdblearn"):
        pass

    assert RDBLearn.refit == Refit.TRAIN_ONLY
    assert RDBLearn.search_space == Grid(relarena_core.registry.search_space("rdblearn").fixed_grid)


def test_the_default_comes_first_in_a_grid_and_alone_without_one():
    assert translate(SearchSpace({"a": 2}, fixed_grid=[{"a": 1}, {"a": 2}])) == Grid([{"a": 2}, {"a": 1}])
    assert translate(SearchSpace({"a": 2})) == Grid([{"a": 2}])


def test_a_space_that_would_draw_differently_is_refused():
    weighted = ConfigSpace.ConfigurationSpace({"a": ConfigSpace.Categorical("a", [1, 2], weights=[9, 1])})
    conditional = ConfigSpace.ConfigurationSpace({"a": [1, 2], "b": (0.0, 1.0)})
    conditional.add(ConfigSpace.EqualsCondition(conditional["b"], conditional["a"], 1))
    for space in (weighted, conditional):
        with pytest.raises(TypeError, match="Set `search_space`"):
            translate(SearchSpace({}, space=space))


def test_a_space_that_depends_on_the_tasks_size_must_be_declared():
    with pytest.raises(TypeError, match="task's size"):
        type("RelGT", (BridgedModel,), {}, name="relgt")


def test_a_system_is_refused_as_a_model():
    with pytest.raises(TypeError, match="systems BridgedSystem"):
        type("Kurve", (BridgedModel,), {}, name="kurversc")


def test_the_task_scores_tables_it_is_given_and_loads_none():
    task = UnlabelledTask(club_task())
    val = LazyTable(club_split(club_task(), outer=False).val)
    assert task.evaluate(val.df["outcome"].to_numpy(), val)["roc_auc"] == 1
    for load in (lambda: task.get_table("test"), lambda: task.get_table("val"), lambda: task.evaluate([0.5])):
        with pytest.raises(PermissionError):
            load()


def test_a_registered_model_predicts_and_can_be_saved(tmp_path):
    class PerEntity(BridgedModel, name="constant-per-entity"):
        pass

    task = club_task(binary=False)
    medians = club_split(task, outer=False).train.df.groupby("member")["outcome"].median()
    np.testing.assert_allclose(predicted(fitted(PerEntity, task, tmp_path / "a", config={}), task)[:MEMBERS], medians)

    model = fitted(LightGBM, task, tmp_path / "b", config={"min_data_in_leaf": 2, "n_estimators": 5})
    saved = reopened(model, task, club_split(task, outer=False), tmp_path / "c")
    assert len(set(predicted(model, task))) > 1
    np.testing.assert_array_equal(predicted(saved, task), predicted(model, task))


def test_a_system_gets_each_split_with_its_own_database_and_no_test_label():
    given = {}

    @relarena_core.register_system
    class Recorder(relarena_core.RelArenaSystem):
        name = "recorder"
        supported_task_types = frozenset({TheirTaskType.REGRESSION})

        def run(self, task, *, inner_split, outer_split, seed, time_limit=None):
            given.update(task=task, inner=inner_split, outer=outer_split)
            return np.full(len(outer_split.eval_table), seed)

    class Bridged(BridgedSystem, name="recorder"):
        pass

    task = club_task(binary=False)
    predictions = Bridged().run(task, club_split(task, outer=False), club_split(task, outer=True), seed=3)

    assert Bridged.task_types == (TaskType.REGRESSION,)
    assert predictions.tolist() == [3] * 2 * MEMBERS
    for split, cutoff in [(given["inner"], day(VAL_DAY)), (given["outer"], day(TEST_DAY))]:
        assert split.cutoff == split.db_state.max_timestamp == pd.Timestamp(cutoff)
    assert given["task"].dataset.test_timestamp == given["outer"].cutoff
    assert list(given["outer"].eval_table.df) == ["at", "member"]
    assert [len(given["outer"].train_table), len(given["outer"].val_table)] == [4 * MEMBERS, 2 * MEMBERS]
