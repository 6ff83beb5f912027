"""`relbox leaderboard` in each format, RelArena's CSV in both directions, and the committed boards."""

import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from board_records import record, runs, save, some_kinds_each

from relbox.boards import formats
from relbox.boards.assembly import leaderboard
from relbox.boards.relarena import read_relarena
from relbox.cli import main
from relbox.core.errors import RelboxError

ROOT = Path(__file__).resolve().parents[3]
HEADER = "model,dataset,task,seed,metric,selected,config_tag,test_score\n"


def call(capsys, folder, *options):
    assert main(["leaderboard", "--results", str(folder), *options]) == 0
    return capsys.readouterr()


def test_json_has_both_boards_and_notes_go_to_standard_error(tmp_path, capsys):
    save(tmp_path, runs("a", [0.7, 0.6]), runs("b", [0.6, 0.7]), runs("s", [0.9, 0.5], kind="system"))
    out, err = call(capsys, tmp_path, "--json")
    rows = [json.loads(line) for line in out.splitlines()]
    assert sorted((row["board"], row["method"], row["elo"]) for row in rows) == [
        (board, method, 1000) for board, methods in (("all", "abs"), ("models", "ab")) for method in methods
    ]
    assert "the mean Elo is 1000" in err
    scores = call(capsys, tmp_path, "--json", "--scores").out.splitlines()
    assert [json.loads(line)["score"] for line in scores] == [0.9, 0.7, 0.6, 0.7, 0.6, 0.5]


def test_a_board_loads_no_heavy_library(tmp_path):
    save(tmp_path, runs("a", [0.7125] * 5), runs("b", [0.6] * 5))
    heavy = {"pandas", "scipy", "sklearn", "bencheval", "matplotlib"}
    code = f"import sys; from relbox.cli import main; main(sys.argv[1:]); print({heavy} & set(sys.modules))"
    out = subprocess.check_output([sys.executable, "-c", code, "leaderboard", "--results", tmp_path], text=True)
    assert "0.7125" in out and "Elo" in out and out.endswith("set()\n")


def test_latex_has_the_board_and_the_scores_with_the_best_in_bold(tmp_path, capsys):
    far = {"metric": "mae"}
    save(tmp_path, runs("[a]_&%\\input{x}", [1e9 + 0.1], **far), runs("b", [1e9 + 0.3], **far))
    lines = call(capsys, tmp_path, "--format", "latex").out.splitlines()
    assert r"db/t0 & MAE & \textbf{1,000,000,000.1} & 1,000,000,000.3 \\" in lines
    assert r"1 & {[}a]\_\&\%\textbackslash{}input\{x\} & 1095 & 1.00 & 100\% & 1.000 & 10 s \\" in lines
    assert lines.count(r"\begin{tabular}{llrr}") == 1 and lines.count(r"\end{tabular}") == 2


def test_boards_apart_have_their_own_names_and_each_score_stands_once(tmp_path, capsys):
    made = list(some_kinds_each())
    rows = map(json.loads, call(capsys, save(tmp_path, made), "--json").out.splitlines())
    assert {row["board"] for row in rows if row["method"] == "ranker"} == {
        "recommendation-models",
        "recommendation-all",
    }
    assert len(call(capsys, tmp_path, "--json", "--scores").out.splitlines()) == len(made)


def test_no_runs_and_only_failed_runs_say_what_to_do(tmp_path, capsys):
    assert main(["leaderboard", "--results", str(tmp_path / "absent")]) == 1
    assert "`relbox bench" in capsys.readouterr().err
    assert main(["leaderboard", "--results", str(save(tmp_path, runs("lightgbm", [None], error="boom")))]) == 1
    assert re.search(r"boom\n +relbox bench lightgbm --task db/t0", capsys.readouterr().err)


def test_names_and_errors_stay_text(tmp_path, capsys):
    name = "=SUM(A1)|<b>*x*\x1b[2J"
    save(tmp_path, runs(name, [0.7]), runs("007", [0.6]), runs("007", [None], seed=1, error="@cmd\r\n<i>\x1b[31m"))
    table = call(capsys, tmp_path).out
    assert "\x1b" not in table and " 007 " in table
    markdown = call(capsys, tmp_path, "--format", "markdown").out
    assert r"=SUM(A1)\|\<b\>\*x\*" in markdown and "<i>" not in markdown
    for options in (["csv"], ["csv", "--scores"], ["relarena"]):
        cells = [
            cell for row in csv.reader(io.StringIO(call(capsys, tmp_path, "--format", *options).out)) for cell in row
        ]
        assert f"'{name}" in cells
        assert not [cell for cell in cells if cell.startswith(("=", "@"))]


def test_the_release_survives_export_and_import(shared, tmp_path):
    first = leaderboard(tmp_path, imports=[shared / "data/published/release-results.csv"], databases=["rel-f1"])
    (tmp_path / "out.csv").write_text(formats.relarena_table(first))
    second = leaderboard(tmp_path, imports=[tmp_path / "out.csv"])
    assert second.all.rows == first.all.rows
    assert [run.trials for run in second.runs] == [run.trials for run in first.runs]


def test_exported_runs_keep_their_profile_data_time_and_failures(tmp_path):
    folder = save(tmp_path / "results", runs("a", [0.1 + 0.2, None], error="boom", data_state="user", runtime="local"))
    save(folder, [record("s", "db/t0", None, kind="system", data_state="user")])
    (tmp_path / "out.csv").write_text(formats.relarena_table(leaderboard(folder)))
    done, failed, system = read_relarena(tmp_path / "out.csv")
    assert (done.test_score, done.profile, done.data_state, done.runtime) == (0.1 + 0.2, "quick", "user", "local")
    assert (done.total_seconds, failed.test_score, failed.error, system.kind) == (10, None, "boom", "system")


def test_an_import_may_have_several_seeds_repeated_rows_and_come_from_a_spreadsheet(tmp_path):
    rows = ["a,db,t,0,mae,TRUE,default,1", "a,db,t,0,mae,TRUE,default,1", "a,db,t,1,mae,TRUE,default,2", ",,,,,,,"]
    (tmp_path / "in.csv").write_text(HEADER + "\n".join(rows), encoding="utf-8-sig", newline="\r\n")
    assert leaderboard(tmp_path, imports=[tmp_path / "in.csv"]).scores["a"][0].seed_scores == (1, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "no results"),
        (HEADER.replace(",", ";"), "separated by commas"),
        (HEADER.replace("\n", ",Kind\n"), "`kind` once"),
        (HEADER + "a,db,t,0,roc_auc,True,default,73.2", "line 2: 73.2 is not a possible roc_auc"),
        (HEADER + "a,db,t,0,mae,True,default,nan", "line 2: nan"),
        (HEADER + "a,db,t,0,mae,True,default,0,5", "line 2: Expected 8 cells"),
        (HEADER + "a,db,t,0,mape,True,default,1", "line 2: .*mape"),
        (HEADER + "a ,db,t,0,mae,True,default,1", "line 2: .*model"),
        (HEADER + "a,db,t,0,mae,True,default,1\na,db,t,0,mae,True,r1,2", "lines 2 and 3: a has two selected rows"),
        (HEADER + "A,db,t,0,mae,False,default,1\na,db,t,0,mae,True,r1,2", "line 2: A has scores .* no selected row"),
        (HEADER + "é,db,t,0,mae,True,default,1", "not UTF-8"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(tmp_path, text, message):
    (tmp_path / "in.csv").write_text(text, encoding="latin-1")
    with pytest.raises(RelboxError, match=message):
        read_relarena(tmp_path / "in.csv")


def test_the_committed_boards_are_current(monkeypatch):
    monkeypatch.chdir(ROOT)
    if not Path("results/reference").is_dir():
        pytest.skip("this checkout has no reference runs")
    board = leaderboard("results/reference")
    advice = "run `make boards`"
    assert Path("results/boards/scores.csv").read_text() == formats.csv_table(board, scores=True), advice
    assert Path("results/boards/leaderboard.csv").read_text() == formats.csv_table(board), advice
    assert Path("results/boards/leaderboard.md").read_text() == formats.markdown(board), advice
    for each in board.distinct_boards:
        drawn = Path(f"results/boards/elo-{each.name}.svg").read_text()
        assert all(f">{row.method}</text>" in drawn for row in each.rows), advice
