"""`relbox report`: its files, and the answers that the page opens with."""

from xml.etree import ElementTree

import pytest
from board_records import runs, save, some_kinds_each
from PIL import Image

from relbox.boards.assembly import leaderboard
from relbox.boards.report.answers import answers, disagreement
from relbox.cli import main
from relbox.records.record import Seconds

NAME = "<img src=x onerror=alert(1)>$^$ with a name that is longer than most"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """One method is imported, without times or trials, and two have the same scores and times."""
    folder = tmp_path_factory.mktemp("report")
    save(folder / "results", runs(NAME, [0.8]), runs("twin", [0.8]), runs("constant-global", [0.5]))
    save(folder / "results", runs("big", [0.9], kind="system"))
    (folder / "in.csv").write_text(
        "model,dataset,task,seed,metric,selected,test_score\nuntimed,db,t0,0,roc_auc,True,0.7"
    )
    inputs = ["--results", str(folder / "results"), "--import", str(folder / "in.csv"), "--mix", "sealed", "profile"]
    assert main(["report", *inputs, "--out", str(folder / "out")]) == 0
    return inputs, folder / "out"


def svg_text(path):
    return "\n".join(node.text for node in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text"))


def test_every_figure_is_written_as_png_and_svg_and_names_every_method(report):
    _, out = report
    subjects = ("elo", "win-rates", "critical-difference", "cost")
    names = [f"{subject}-{board}" for subject in subjects for board in ("models", "all")]
    for name in [*names, "tuning", "tuning-curves", "runtimes", "scores"]:
        with Image.open(out / f"{name}.png") as picture:
            assert picture.convert("L").getextrema()[0] < 100, name
        text = svg_text(out / f"{name}.svg")
        assert all(method in text for method in (NAME, "twin", "untimed", "constant-global")), name
        assert ("big" in text) != name.endswith("models"), name
    assert "<pattern" in (out / "elo-all.svg").read_text(), "systems are hatched"
    assert "<pattern" not in (out / "elo-models.svg").read_text()


def test_a_summary_is_small_repeatable_and_drops_a_board_that_is_gone(report, tmp_path):
    inputs, out = report
    command = ["report", "--out", str(tmp_path / "out"), "--summary"]
    assert main([*command, "--results", str(save(tmp_path / "kinds", some_kinds_each()))]) == 0
    assert "ranker" in svg_text(tmp_path / "out/elo-recommendation-models.svg")
    (tmp_path / "out/elo-of-mine-all.png").touch()
    assert main([*command, *inputs]) == 0
    (tmp_path / "out/elo-of-mine-all.png").unlink()
    assert len(list((tmp_path / "out").iterdir())) == 7
    assert all(path.read_bytes() == (out / path.name).read_bytes() for path in (tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    ("rival", "headlines"),
    [
        ([0.7] * 8, ["slow", "slow", "Yes"]),
        ([0.7] * 5 + [0.9] * 3, ["slow", "fast", "Not proven"]),
        ([0.7] * 5, ["slow", "slow", "Too few tasks to tell"]),
        ([0.8] * 8, ["fast and slow", "fast", "Not proven"]),
    ],
)
def test_who_leads_who_leads_for_the_cost_and_whether_it_is_real(tmp_path, rival, headlines):
    board = leaderboard(
        save(tmp_path, runs("slow", [0.8] * len(rival), seconds=Seconds(total=99)), runs("fast", rival))
    )
    assert [headline for headline, _ in answers(board, board.all).values()] == headlines


def test_a_best_score_that_is_shared_is_called_tied(tmp_path):
    board = leaderboard(save(tmp_path, runs("a", [0.8, 0.8, 0.8, 0.6]), runs("b", [0.8, 0.7, 0.7, 0.7])))
    assert answers(board, board.all)["Who leads?"][1].endswith("the best score on 3 of 4 tasks (tied on 1).")


def test_the_page_says_where_intervals_and_the_nemenyi_test_disagree(tmp_path):
    save(tmp_path / "swept", *(runs(name, [score] * 6) for name, score in zip("abc", (0.8, 0.7, 0.6), strict=True)))
    assert "2 of 3 pairs, such as a and b" in disagreement(leaderboard(tmp_path / "swept").all)
    save(tmp_path / "even", runs("a", [0.6, 0.8] * 3), runs("b", [0.7] * 6))
    assert "agree" in disagreement(leaderboard(tmp_path / "even").all)
