"""The command line as a new user meets it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import uv
from toy_tasks import json_lines, relbox, write_shop

from relbox.cli import COMMANDS, main

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lightgmb"], "Unknown method `lightgmb`. Did you mean `lightgbm`?"),
        (["lightgbm", "--task", "rel-f1/driver-dfn"], "Did you mean `rel-f1/driver-dnf`?"),
        (["lightgbm", "--suite", "f1"], "Unknown suite `f1`"),
        (["lightgbm", "--results", "file/results"], "cannot be written"),
        (["lightgbm", "--trials", "-1"], "must be 0 or more"),
        (["lightgbm", "--seed", "-1"], "Seeds must be from 0"),
        (["lightgbm", "--runtime", "docker"], "No Docker engine answers"),
    ],
)
def test_a_bad_request_is_refused_in_one_line(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    (tmp_path / "file").touch()
    assert main(["bench", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_and_a_wrong_call_exits_2(name, capsys):
    for argument, status in (("--help", 0), ("--no-such-option", 2)):
        with pytest.raises(SystemExit) as stopped:
            main([name, argument])
        assert stopped.value.code == status
    assert f"usage: relbox {name}" in capsys.readouterr().out


def test_json_lines_have_the_documented_keys(tmp_path):
    task = write_shop(tmp_path / "shop")
    result = relbox(
        "bench",
        "constant-global",
        "--task",
        task,
        "--seed",
        0,
        "--seed",
        1,
        "--runtime",
        "local",
        "--json",
        cwd=tmp_path,
    )
    first, second = json_lines(result)
    scores = {"metric", "val_score", "test_score", "default_test_score"}
    assert first.keys() >= {"run_id", "method", "task", "profile", "status", "error", "runtime", "image"} | scores
    assert first["seconds"].keys() >= {"prepare", "tuning", "refit", "total"}
    assert (first["rows"], first["seed"], second["seed"]) == ({"train": 320, "val": 40, "test": 40}, 0, 1)


def test_bench_loads_no_library_of_a_method_or_a_board(rel_f1, tmp_path):
    command = ["bench", "constant-global", "--task", "rel-f1/driver-top3", "--runtime", "local", "--results", tmp_path]
    result = relbox(*command, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "grpc" in loaded and not loaded & {"torch", "lightgbm", "bencheval", "matplotlib", "sklearn"}


def test_an_installed_wheel_scores_the_demo_without_an_engine(tmp_path):
    def run(*command, **options):
        return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True, **options)

    run(uv.find_uv_bin(), "build", "--wheel", "--out-dir", tmp_path, ROOT)
    # The dependencies are those beside this Python; the wheel's own packages come first on the path.
    run(
        uv.find_uv_bin(),
        "pip",
        "install",
        "--no-deps",
        "--target",
        tmp_path / "site",
        "--python",
        sys.executable,
        *tmp_path.glob("*.whl"),
    )
    assert all((tmp_path / "site" / package / "__init__.py").exists() for package in ("relbox", "relbox_sdk"))
    environ = {**os.environ, "PYTHONPATH": str(tmp_path / "site"), "DOCKER_HOST": f"unix://{tmp_path}/none"}
    result = relbox("bench", "lightgbm", "--trials", 0, "--json", cwd=tmp_path, env=environ)
    assert ("Running locally" in result.stderr) == (json_lines(result)[0]["runtime"] != "sandbox")
    assert [(line["task"], line["status"]) for line in json_lines(result)] == [
        ("nycflights13/plane-delay", "ok"),
        ("nycflights13/plane-flights", "ok"),
    ]
    shutil.rmtree(tmp_path / "site" / "relbox" / "bundled" / "methods" / "lightgbm")
    assert "Unknown method" in relbox("bench", "lightgbm", cwd=tmp_path, env=environ).stderr
