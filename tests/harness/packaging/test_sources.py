"""What is packed of a method's folder."""

import shutil

import pytest
from toy_tasks import write_method, write_shop

from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.packaging.manifest import find_folder
from relbox.sources.open import FOLDER
from relbox.workflows.authoring.packed_data import refuse_task_data


@pytest.fixture
def project(tmp_path):
    """A method with its task inside. Returns a function that sets `data`, and gives the method's own packed files."""
    folder = write_method(tmp_path / "proj", "")
    write_shop(folder / "data")
    (folder / "words").mkdir()
    for name in ("words/a.txt", "words/helper.py", "settings.json"):
        (folder / name).write_text("x")
    manifest = (folder / "method.toml").read_text()

    def packed(*data, tasks=()):
        (folder / "method.toml").write_text(f"{manifest}data = {list(data)}\n")
        refuse_task_data(str(folder), tasks, Settings(cache=tmp_path / "cache", relbench_cache=tmp_path / "relbench"))
        return {name for name in find_folder(str(folder)).sources() if not name.startswith("relbox_sdk/")}

    return packed


def test_code_is_packed_and_other_files_only_when_named(project):
    assert project() == {"model.py", "words/helper.py"}
    assert project("words", "*.json") == {"model.py", "words/helper.py", "words/a.txt", "settings.json"}


@pytest.mark.parametrize("pattern", ["data", "**/*.parquet", "data/orders.parquet", "copy.bin"])
def test_a_tasks_own_tables_are_refused_even_when_named(project, pattern, tmp_path):
    shutil.copy(tmp_path / "proj" / "data" / "orders.parquet", tmp_path / "proj" / "copy.bin")
    with pytest.raises(RelboxError, match="a task's uncensored data"):
        project(pattern)


def test_tables_of_a_task_outside_the_folder_are_refused(project, tmp_path):
    task = write_shop(tmp_path / "elsewhere", seed=1)
    shutil.copy(task.with_name("orders.parquet"), tmp_path / "proj" / "lookup.parquet")
    assert "lookup.parquet" in project("lookup.parquet")
    with pytest.raises(RelboxError, match="a task's uncensored data"):
        project("lookup.parquet", tasks=[task])


def test_a_table_of_the_open_suite_is_refused(project, tmp_path):
    shutil.copy(FOLDER / "oulad" / "results.parquet", tmp_path / "proj" / "lookup.bin")
    with pytest.raises(RelboxError, match="a task's uncensored data"):
        project("lookup.bin")


def test_a_link_brings_in_no_file_from_outside(project, tmp_path):
    (tmp_path / "labels.csv").write_text("y")
    for name in ("labels.py", "labels.txt"):
        (tmp_path / "proj" / name).symlink_to(tmp_path / "labels.csv")
    assert "labels.py" not in project()
    for pattern, message in [("labels.txt", "a link"), ("../labels.csv", "inside the folder"), ("absent", "no such")]:
        with pytest.raises(RelboxError, match=message):
            project(pattern)
