"""What shares a board, what is left out, and what the notes say about it."""

import pytest
from board_records import record, runs, save, some_kinds_each
from hypothesis import given, settings
from hypothesis import strategies as st

from relbox.boards import formats
from relbox.boards.assembly import leaderboard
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


def test_metrics_never_mix_and_a_tasks_other_metric_can_be_chosen(folder):
    for metric, methods in (("mae", ["constant-global", "lightgbm"]), ("rmse", ["relgt"])):
        save(folder, [record(method, "db/spend", 3.0, metric=metric) for method in methods])
    board = leaderboard(task_type="regression", mix=["data", "profile", "trials", "version", "sealed"])
    assert list(board.scores) == ["constant-global", "lightgbm"]
    assert "relgt" in note(board, "`--metric rmse` ranks them").text
    assert scores(leaderboard(task_type="regression", metric="rmse")) == {"relgt": [3.0]}


def test_sealed_scores_are_ranked_alone_unless_mixing_is_asked_for(folder):
    cheats = [each for name in "abc" for each in runs(name, [0.99, 0.99], sealed=False, created=LATER)]
    board = leaderboard(save(folder, cheats))
    assert (list(board.scores), board.apart) == (["constant-global", "lightgbm"], [])
    assert "6 results of a, b, c" in note(board, "`--mix sealed`").text
    unsealed = leaderboard(unsealed=True)
    assert list(unsealed.scores) == ["a", "b", "c"] and note(unsealed, "These scores are unsealed")
    marks = {row.method: (row.sealed, row.marks) for row in leaderboard(mix=["sealed"]).all.rows}
    assert (marks["a"], marks["lightgbm"]) == ((False, ("unsealed",)), (True, ()))


def test_a_variant_or_a_namesake_gets_its_own_row_and_never_the_anchor(folder):
    other = {"created": LATER, "code_digest": "ffff"}
    save(
        folder, runs("lightgbm", [0.9, 0.9], built_in=False, **other), runs("lightgbm", [0.8, 0.8], label="x", **other)
    )
    save(folder, runs("lightgbm", [0.4, 0.4], config={"depth": 2}), runs("constant-global", [0.1, 0.1], built_in=False))
    save(folder, runs("lightgbm", [0.3], label="y", config={"depth": 3, "loss": "l1"}))
    board = leaderboard()
    assert scores(board) == {
        "constant-global": [0.5, 0.5],
        "constant-global (not built in)": [0.1, 0.1],
        "lightgbm": [0.7, 0.6],
        "lightgbm (depth=2)": [0.4, 0.4],
        "lightgbm (not built in)": [0.9, 0.9],
        "lightgbm (x)": [0.8, 0.8],
    }
    assert board.all.anchor == "constant-global"
    command = note(board, "Left out lightgbm (y)").command
    assert command.startswith("relbox bench lightgbm --config depth=3 --config loss=l1 --label y --task db/t1")
    assert list(leaderboard(methods=["x"]).scores) == ["lightgbm (x)"]


def test_a_label_given_to_other_settings_is_another_version(folder):
    save(folder, runs("m", [0.6, 0.6], label="x", config={"depth": 1}))
    save(folder, runs("m", [0.8, 0.8], label="x", config={"depth": 2}, seed=1, created=LATER))
    assert scores(leaderboard())["m (x)"] == [0.8, 0.8]


def test_every_method_is_on_a_board_although_most_take_only_some_kinds(tmp_path):
    board = leaderboard(save(tmp_path / "kinds", some_kinds_each()))
    assert (board.tasks, list(board.scores)) == (["a/churn", "a/class", "b/late"], ["constant-global", "gnn", "trees"])
    assert [(each.title, each.tasks, [row.method for row in each.all.rows]) for each in board.apart] == [
        (
            "Binary classification and regression tasks",
            ["a/churn", "b/late"],
            ["mine", "trees", "gnn", "constant-global"],
        ),
        ("Recommendation tasks", ["b/items"], ["ranker", "constant-global"]),
    ]
    left_out = note(board, "mine, which does not take multiclass")
    assert left_out.command is None and "--task-type binary_classification regression" in left_out.text
    asked = leaderboard(tmp_path / "kinds", task_type=["binary_classification", "regression"])
    assert asked.all.named("").rows == board.apart[0].all.named("").rows
    assert leaderboard(tmp_path / "kinds", task_type="per_event").tasks == ["b/late"]


def test_a_method_that_refuses_events_is_ranked_on_the_other_tasks(folder):
    events = [record(name, "db/event", 3.0, metric="mae", per_event=True) for name in ("constant-global", "lightgbm")]
    board = leaderboard(save(folder, events, runs("old", [0.9, 0.9], takes_events=False)))
    (apart,) = board.apart
    assert (apart.title, apart.tasks) == ("Per-entity binary classification tasks", ["db/t0", "db/t1"])
    left_out = note(board, "old, which does not take per-event tasks. `--task-type binary_classification per_entity`")
    assert left_out.command is None
    assert scores(leaderboard(task_type=["binary_classification", "per_entity"])) == scores(apart)
    assert leaderboard(task_type=["binary_classification", "regression", "per_event"]).tasks == ["db/event"]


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


def test_damaged_and_edited_records_are_named_and_the_rest_is_ranked(folder):
    (folder / "torn").mkdir()
    (folder / "torn/run.json").write_text('{"format_version": 1, "run')
    impossible, edited = runs("relgt", [1.7, 0.625])
    path = save(folder, [impossible, edited]) / edited.run_id / "run.json"
    path.write_text(path.read_text().replace("0.625", "0.925"))
    board = leaderboard(tasks=["db/t1"])
    assert len(board.all.rows) == 2
    assert all("damaged" in note(board, name).text for name in ("torn", impossible.run_id, edited.run_id))


def test_the_paper_stands_beside_sealed_runs_and_joins_them_on_their_own_tasks_when_asked(tmp_path):
    own = save(tmp_path / "own", [record("lightgbm", "rel-f1/driver-dnf", 0.99, data_state="unofficial")])
    board = leaderboard(own, paper=True)
    assert scores(board) == {"lightgbm": [0.99]} and note(board, "`--mix sealed profile data`")
    assert board.apart[0].all.named("all").rows == leaderboard("none", paper=True).all.rows
    assert "Unsealed scores: models and systems on 21 tasks" in formats.terminal(board)
    board = leaderboard(own, paper=True, mix=["sealed", "profile", "data"])
    assert board.tasks == ["rel-f1/driver-dnf"]
    assert (board.all.rows[0].method, board.all.rows[0].marks) == ("lightgbm", ("quick profile",))
    assert scores(board)["lightgbm (published)"] == [0.7303]


def test_paper_profile_runs_on_the_papers_data_differ_only_in_the_seal(tmp_path):
    own = save(tmp_path / "own", [record("mine", "rel-f1/driver-dnf", 0.99, profile="paper")])
    assert len(leaderboard(own, paper=True, mix=["sealed"]).all.rows) == 11


def test_subsets_and_unknown_names():
    assert len(leaderboard("none", paper=True, task_type="regression", methods=["relgt"]).tasks) == 9
    assert leaderboard(tasks=["db/t1"]).tasks == ["db/t1"]
    for choice in (
        {"databases": ["x"]},
        {"versions": ["x"]},
        {"data": ["x"]},
        {"trials": 9},
        {"mix": ["x"]},
        {"metric": "x"},
    ):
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
            sealed=st.sampled_from([True, True, False]),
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
    assert len({(run.profile, run.sealed) for run in board.runs}) == 1
    assert len({(run.task, run.data_fingerprint) for run in board.runs}) == len(board.tasks)
    assert len({(run.method, run.version) for run in board.runs}) == len(board.scores)
    assert len({(run.method, run.task, run.seed) for run in board.runs}) == len(board.runs)
    words = {word.strip(",.") for each in board.notes if "Left out" in each.text for word in each.text.split()[2:9]}
    assert {each.method for each in records} - board.scores.keys() <= words
    assert formats.terminal(board, scores=True)


def test_the_projects_runs_join_on_the_tasks_that_the_user_has_run(tmp_path):
    clone = save(tmp_path / "clone" / "reference", runs("a", [0.6] * 3), runs("b", [0.5] * 3)).parent
    assert len(leaderboard(clone).tasks) == 3
    board = leaderboard(save(clone, runs("mine", [0.7])))
    assert scores(board) == {"mine": [0.7], "a": [0.6], "b": [0.5]}
    note(board, "2 tasks with runs only in")
    assert scores(leaderboard(clone, tasks=["db/t1"])) == {"a": [0.6], "b": [0.5]}
    assert scores(leaderboard(save(clone, runs("a", [0.9], seed=1))))["a"] == [0.9]
