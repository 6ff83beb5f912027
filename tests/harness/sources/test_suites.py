from pathlib import Path

import pytest

from relbox.core.errors import RelboxError
from relbox.sources.suites import SUITES, choose_tasks, find_task


def test_a_built_in_name_goes_before_a_file_of_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rel-f1").mkdir()
    Path("rel-f1/driver-dnf").touch()
    assert find_task("rel-f1/driver-dnf").file is None
    assert find_task("./rel-f1/driver-dnf").file == Path("rel-f1/driver-dnf")


def test_a_misspelt_task_is_refused_with_a_suggestion():
    with pytest.raises(RelboxError, match="Unknown task `rel-f1/driver-dfn`.*rel-f1/driver-dnf"):
        find_task("rel-f1/driver-dfn")


def test_each_task_is_chosen_once_and_the_demo_is_the_default():
    chosen = choose_tasks("rel-f1", ["rel-f1/driver-dnf", "rel-hm/user-churn"])
    assert [task.text for task in chosen] == [*SUITES["rel-f1"], "rel-hm/user-churn"]
    assert [task.text for task in choose_tasks(None, [])] == SUITES["demo"]
