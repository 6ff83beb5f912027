"""Locks that are out of date, and requirements that are built from source."""

import shutil
import subprocess
import sys

import pytest
from toy_tasks import json_lines, relbox, write_method, write_shop

from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.packaging.environments import environment, needs_cpu_torch_source
from relbox.packaging.locks import Lock, current_lock, why_stale
from relbox.packaging.manifest import SDK_LOCK, built_in_methods, find_folder
from relbox.records.store import read_records

USER = """
import from_git, compiled

class Toy(Model):
    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        assert (from_git.ANSWER, compiled.__file__.endswith(".so")) == (1, True)

    def predict(self, task, db, table):
        return np.zeros(len(table))
"""
REPORTER = """
import subprocess, sys

class Toy(Model):
    def fit(self, task, db, train_table, val_table, *, seed, time_limit=None):
        self.notes = {"found": %s}

    def predict(self, task, db, table):
        return np.zeros(len(table))
"""
EXTENSION = """
#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "compiled"};
PyMODINIT_FUNC PyInit_compiled(void) { return PyModule_Create(&module); }
"""


@pytest.fixture
def folder(tmp_path):
    """As `relbox new` leaves it."""
    folder = write_method(tmp_path / "toy", USER)
    (folder / "requirements.in").write_text("pandas\n")
    shutil.copy(SDK_LOCK, folder)
    return folder


def write_package(folder, name, arguments, files):
    folder.mkdir()
    setup = f"from setuptools import *\nsetup(name={name!r}, version='1.0', {arguments})"
    for file, text in (files | {"setup.py": setup}).items():
        (folder / file).write_text(text)
    return folder


def append(path, text):
    with path.open("a") as file:
        print(text, file=file)


@pytest.mark.parametrize(
    ("file", "line", "reason"),
    [
        ("requirements.in", "scipy  # new", "asks for scipy, and the lock has no such package"),
        ("requirements.in", "NumPy<1", "asks for NumPy<1, and the lock has 2"),
        ("requirements.in", "./vendor/lib", "built from source"),
        ("method.toml", 'system_packages = ["libgeos-c1v5"]', "system packages"),
        ("method.toml", 'python = "3.12"', "it is for Python 3.11"),
    ],
)
def test_a_stale_lock_is_refused_with_the_reason(folder, file, line, reason):
    append(folder / "requirements.in", "numpy>=1\npywin32; sys_platform == 'win32'")
    assert current_lock(find_folder(str(folder)), "cpu").python == "3.11"
    append(folder / file, line)
    with pytest.raises(RelboxError, match=f"{reason}.*relbox lock"):
        current_lock(find_folder(str(folder)), "cpu")


@pytest.mark.parametrize(
    "method", [each for each in built_in_methods().values() if each.needs_lock], ids=lambda m: m.name
)
def test_no_built_in_lock_is_stale(method):
    assert [why_stale(method, Lock(method.lock(flavour))) for flavour in ("cpu", "cuda")] == [None, None]


def test_torch_comes_from_where_its_hashes_came_from(tmp_path):
    platforms = [("linux", "x86_64"), ("linux", "aarch64"), ("darwin", "arm64")]

    def sources(path):
        markers = [{"sys_platform": system, "platform_machine": machine} for system, machine in platforms]
        return [needs_cpu_torch_source(Lock(path), each) for each in markers]

    graphsage = built_in_methods()["graphsage"]
    assert sources(graphsage.lock("cpu")) == [True, False, False]
    assert sources(graphsage.lock("cuda")) == [False] * 3
    (tmp_path / "lock").write_text("torch==2 ; sys_platform == 'darwin'\ntorch==2+cpu ; sys_platform != 'darwin'\n")
    assert sources(tmp_path / "lock") == [True] * 3


def test_a_strangers_lock_cannot_redirect_the_installer(folder, tmp_path):
    append(folder / "requirements.lock", f"--find-links {tmp_path}")
    with pytest.raises(RelboxError, match="never writes"):
        environment(folder / "requirements.lock", Settings(cache=tmp_path, relbench_cache=tmp_path))


@pytest.mark.download
def test_git_and_compiled_requirements_are_pinned_as_wheels(folder, sandbox, tmp_path):
    repository = write_package(tmp_path / "repo", "from-git", "py_modules=['from_git']", {"from_git.py": "ANSWER = 1"})
    git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "First"]):
        subprocess.run([*git, *command], check=True)
    source = write_package(
        tmp_path / "c", "compiled", "ext_modules=[Extension('compiled', ['c.c'])]", {"c.c": EXTENSION}
    )
    append(folder / "requirements.in", f"from-git @ git+{repository.as_uri()}")
    append(folder / "method.toml", 'source_requirements = ["../c"]')
    locked = relbox("lock", folder)
    assert locked.returncode == 0, locked.stderr
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert commit in (folder / "requirements.lock").read_text()

    append(source / "c.c", "// edited")
    bench = ["bench", folder, "--task", write_shop(tmp_path / "shop"), "--runtime", "sandbox", "--json"]
    assert "the code in ../c has changed" in relbox(*bench, cwd=tmp_path).stderr
    shutil.rmtree(repository), shutil.rmtree(source)
    assert json_lines(relbox(*bench, cwd=tmp_path))[0]["error"] is None


def lock_and_run(tmp_path, wish, expression, runtime):
    """The lock of a method whose method.toml holds `wish`, and the expression's value inside that method."""
    folder = write_method(tmp_path / "toy", REPORTER % expression)
    append(folder / "method.toml", wish)
    bench = ["bench", folder, "--task", write_shop(tmp_path / "shop"), "--runtime", runtime]
    for command in (["lock", folder], bench):
        result = relbox(*command, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    return Lock(folder / "requirements.lock"), read_records(tmp_path / "results")[0][0].trials[0].notes["found"]


@pytest.mark.docker
@pytest.mark.download
def test_system_packages_are_pinned_with_what_they_need(docker_engine, tmp_path):
    query = ["dpkg-query", "--show", "--showformat=${Package}=${Version} ", "jq", "libjq1", "libonig5"]
    installed = f"subprocess.check_output({query}, text=True).split()"
    lock, found = lock_and_run(tmp_path, 'system_packages = ["jq"]', installed, "docker")
    assert lock.system_packages == found
    refused = relbox("build", tmp_path / "toy", "--runtime", "sandbox")
    assert refused.returncode == 1 and "only an image can pin" in refused.stderr


@pytest.mark.download
def test_a_method_gets_the_python_that_it_asks_for(sandbox, tmp_path, unavailable):
    if subprocess.run([sys.executable, "-m", "uv", "python", "find", "3.13"], capture_output=True).returncode:
        unavailable("Python 3.13 is not installed")
    lock, found = lock_and_run(tmp_path, 'python = "3.13"', "list(sys.version_info[:2])", "sandbox")
    assert (lock.python, found) == ("3.13", [3, 13])
