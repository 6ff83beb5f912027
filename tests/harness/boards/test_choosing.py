"""What shares a board, what is left out, and what the notes say about it."""

import pytest
from board_records import record, runs, save
from hypothesis import given, settings
from hypothesis import strategies as st

from relbox.boards import formats, leaderboard
from relbox.core.errors import RelboxError
from relbox.core.image import Image

LATER = "2027-02-01T00:00:00Z"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save(tmp_path / "results", runs("constant-global", [0.5, 0.5]), runs("lightgbm", [0.7, 0.6]))


def scores(board):
    return {name: [each.score for each in cells] for name, cells in board.scores.items()}


def note(board, text):
    (found,) = [each for each in board.notes if text in each.text]
    return found


def test_one_methods_extra_tasks_do_not_empty_the_board(folder):
    save(folder, runs("relgt", [0.8, 0.8, 0.8, 0.8, 0.8]))
    board = leaderboard()
    assert (len(board.all.rows), board.tasks) == (3, ["db/t0", "db/t1"])
    assert "db/t2, db/t3, db/t4" in note(board, "Left out 3 tasks").text
    assert list(leaderboard(cover="all").scores) == ["relgt"]


def test_an_incomplete_method_is_named_with_the_command_that_completes_it(folder):
    failed = record("relgt", "db/t1", None, error="out of memory", seed=3, task_file="../my tasks/t1.yaml")
    save(folder, runs("relgt", [0.8], seed=3), [failed])
    board = leaderboard()
    assert list(board.scores) == ["constant-global", "lightgbm"]
    found = note(board, "Left out relgt")
    assert "out of memory" in found.text
    assert found.command == "relbox bench relgt --task 'my tasks/t1.yaml' --seed 3 --profile quick"
    assert note(leaderboard(folder), "Left out relgt").command.endswith(f"--results {folder}")
    shared = leaderboard(cover="shared")
    assert (len(shared.all.rows), shared.tasks) == (3, ["db/t0"])


def test_a_method_that_is_not_built_in_is_completed_by_its_image_or_folder(folder):
    save(folder, runs("x", [0.8], image=Image(digest="r/x@sha256:ab")), runs("y", [0.8]))
    board = leaderboard()
    assert note(board, "Left out x").command.startswith("relbox bench r/x@sha256:ab --task db/t1")
    assert note(board, "Left out y").command.startswith("relbox bench FOLDER_OF_y --task db/t1")


def test_an_edited_method_is_ranked_by_its_newest_complete_version(folder):
    old = leaderboard().all.rows[0].version
    save(folder, runs("lightgbm", [0.9], code_digest="ffff", created=LATER))
    board = leaderboard()
    assert scores(board)["lightgbm"] == [0.7, 0.6]
    assert board.all.rows[0].marks == ("older version",)
    assert "--task db/t1" in note(board, "older version").command

    save(folder, runs("lightgbm", [0.9, 0.4], code_digest="ffff", created=LATER))
    board = leaderboard()
    assert scores(board)["lightgbm"] == [0.9, 0.4]
    assert old[:12] in note(board, "newest version (ffff)").text
    assert scores(leaderboard(versions=[old[:6]]))["lightgbm"] == [0.7, 0.6]
    assert set(leaderboard(mix=["version"]).scores) == {"constant-global", "lightgbm (ffff)", f"lightgbm ({old[:12]})"}


def test_other_weights_are_another_version(folder):
    save(folder, runs("lightgbm", [0.9, 0.9], weights={"w/file": "ab"}, seed=1, created=LATER))
    assert scores(leaderboard())["lightgbm"] == [0.9, 0.9]


@pytest.mark.parametrize(
    ("fields", "hint", "choice", "mix"),
    [
        ({"profile": "paper"}, "--profile paper", {"profile": "paper"}, "profile"),
        ({"custom_budget": True, "trial_budget": 50}, "--trials 50", {"trials": 50}, "trials"),
        ({"data_state": "relbench-3"}, "--data relbench-3", {"data": ["relbench-3"]}, "data"),
        ({"data_fingerprint": "feedbeef00"}, "--data feedbeef", {"data": ["feedbeef"]}, "data"),
    ],
)
def test_incomparable_runs_share_a_board_only_when_asked(folder, fields, hint, choice, mix):
    save(folder, runs("relgt", [0.9, 0.9], created=LATER, **fields), runs("graphsage", [0.6, 0.6], trial_budget=4))
    save(folder, runs("relgnn", [0.6, 0.6], trial_budget=4))
    board = leaderboard()
    assert "relgt" not in board.scores
    assert f"--mix {mix}" in note(board, hint).text
    instead = leaderboard(**choice).scores
    assert "relgt" in instead and "graphsage" not in instead
    assert len(leaderboard(mix=[mix]).scores) == 5


def test_a_method_that_tunes_nothing_joins_a_custom_budget(folder):
    save(folder, runs("relgt", [0.9, 0.9], custom_budget=True, trial_budget=2))
    marks = {row.method: row.marks for row in leaderboard().all.rows}
    assert (marks["relgt"], marks["constant-global"]) == (("budget of 2 trials",), ())


def test_metrics_never_mix(folder):
    save(folder, runs("relgt", [0.1, 0.1], metric="mae"))
    board = leaderboard(mix=["data", "profile", "trials", "version"])
    assert "relgt" not in board.scores
    assert "relgt" in note(board, "another metric").text


def test_databases_may_have_different_states(folder):
    save(folder, [record(method, "mine/t", 0.6, data_state="user") for method in ("constant-global", "lightgbm")])
    assert leaderboard().tasks == ["db/t0", "db/t1", "mine/t"]
    assert leaderboard(databases=["mine"]).tasks == ["mine/t"]


def test_a_duplicate_counts_once_and_the_isolated_run_wins(folder):
    save(folder / "copy", runs("lightgbm", [0.7]), runs("lightgbm", [0.99], runtime="local", created=LATER))
    board = leaderboard()
    assert (scores(board)["lightgbm"], len(board.runs)) == ([0.7, 0.6], 4)
    assert "lightgbm" in note(board, "2 duplicates").text


def test_a_failed_seed_is_marked(folder):
    board = leaderboard(save(folder, runs("lightgbm", [None], seed=1, error="hung")))
    assert board.all.rows[0].marks == ("1 failed run",)
    assert "--task db/t0 --seed 1" in note(board, "hung").command


def test_damaged_records_are_named_and_the_rest_is_ranked(folder):
    (folder / "torn").mkdir()
    (folder / "torn/run.json").write_text('{"format_version": 1, "run')
    (impossible,) = runs("relgt", [1.7])
    board = leaderboard(save(folder, [impossible]))
    assert len(board.all.rows) == 2
    assert "damaged" in note(board, "torn").text and "damaged" in note(board, impossible.run_id).text


def test_own_runs_rank_against_the_paper_on_their_own_tasks(tmp_path):
    own = save(tmp_path / "own", [record("lightgbm", "rel-f1/driver-dnf", 0.99, data_state="unofficial")])
    assert "--mix profile data" in note(leaderboard(own, paper=True), "Left out 1 result of lightgbm").text
    board = leaderboard(own, paper=True, mix=["profile", "data"])
    assert board.tasks == ["rel-f1/driver-dnf"]
    assert (board.all.rows[0].method, board.all.rows[0].marks) == ("lightgbm", ("quick profile",))
    assert scores(board)["lightgbm (published)"] == [0.7303]


def test_paper_profile_runs_on_the_papers_data_need_no_option(tmp_path):
    own = save(tmp_path / "own", [record("mine", "rel-f1/driver-dnf", 0.99, profile="paper")])
    assert len(leaderboard(own, paper=True).all.rows) == 11


def test_subsets_and_unknown_names():
    assert len(leaderboard("none", paper=True, task_type="regression", methods=["relgt"]).tasks) == 9
    assert leaderboard(tasks=["db/t1"]).tasks == ["db/t1"]
    for choice in ({"databases": ["x"]}, {"versions": ["x"]}, {"data": ["x"]}, {"trials": 9}, {"mix": ["x"]}):
        with pytest.raises(RelboxError, match="choose from"):
            leaderboard(**choice)


@settings(max_examples=25)
@given(
    st.lists(
        st.builds(
            record,
            st.sampled_from(["a", "b", "c"]),
            st.sampled_from(["db/t0", "db/t1"]),
            st.sampled_from([0.6, 0.7, 0.8, None]),
            seed=st.integers(0, 1),
            profile=st.sampled_from(["quick", "quick", "paper"]),
            code_digest=st.sampled_from(["v1", "v1", "v2"]),
            data_fingerprint=st.sampled_from(["f1", "f1", "f2"]),
        ),
        min_size=1,
        max_size=16,
    )
)
def test_any_folder_gives_an_unmixed_board_that_accounts_for_every_method(tmp_path_factory, records):
    try:
        board = leaderboard(save(tmp_path_factory.mktemp("results"), records))
    except RelboxError:
        assert all(each.status == "failed" for each in records)
        return
    assert len({run.profile for run in board.runs}) == 1
    assert len({(run.task, run.data_fingerprint) for run in board.runs}) == len(board.tasks)
    assert len({(run.method, run.version) for run in board.runs}) == len(board.scores)
    assert len({(run.method, run.task, run.seed) for run in board.runs}) == len(board.runs)
    words = {word.strip(",.") for each in board.notes if "Left out" in each.text for word in each.text.split()[2:9]}
    assert {each.method for each in records} - board.scores.keys() <= words
    assert formats.terminal(board, scores=True)
