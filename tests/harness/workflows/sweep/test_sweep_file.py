import pytest

from relbox.core.errors import RelboxError
from relbox.workflows.sweep.file import overlay, read_sweep
from relbox.workflows.sweep.request import OPTIONS


def read(folder, text):
    (folder / "sweep.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_sweep(folder / "sweep.toml", OPTIONS)


def test_groups_inherit_the_top_of_the_file(tmp_path):
    first, second = read(
        tmp_path,
        """
        suite = "rel-f1"
        seeds = [0, 1]
        time-limit = "1h30m"
        sbatch = {account = "lab", mem = "8G"}
        [[runs]]
        methods = "lightgbm"
        [[runs]]
        methods = ["relgt"]
        tasks = ["rel-f1/driver-dnf"]
        memory = "2G"
        sbatch = {mem = "64G"}
        """,
    )
    assert (first["methods"], first["suite"], first["time_limit"]) == (["lightgbm"], "rel-f1", 5400)
    assert (second["tasks"], second["seeds"], second["memory_bytes"]) == (["rel-f1/driver-dnf"], [0, 1], 2 << 30)
    assert "suite" not in second
    assert second["sbatch"] == {"account": "lab", "mem": "64G"}


def test_paths_start_at_the_file(tmp_path):
    for name in ("mine", "lightgbm"):
        (tmp_path / name).mkdir()
    (group,) = read(
        tmp_path,
        """
        methods = ["mine", "mine:big", "lightgbm", "sif:a.sif", "example.org/lab/m:1"]
        tasks = ["shop/churn.yaml", "rel-f1/driver-dnf"]
        results = "out"
        weights = {glove = "glove"}
        """,
    )
    here = tmp_path
    assert group["methods"] == [
        f"{here}/mine",
        f"{here}/mine:big",
        "lightgbm",
        f"sif:{here}/a.sif",
        "example.org/lab/m:1",
    ]
    assert group["tasks"] == [f"{here}/shop/churn.yaml", "rel-f1/driver-dnf"]
    assert (group["results"], group["weights"]) == (here / "out", {"glove": here / "glove"})


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = 'methods = ["lightgbm"]\nseeds = [1, 2]\n'
    assert read(tmp_path, text.replace("\n", "\r\n").encode("utf-8-sig")) == read(tmp_path, text)


def test_the_command_line_replaces_the_file():
    assert overlay({"suite": "rel-f1", "seeds": [0, 1]}, {"tasks": ["a.yaml"]}) == {
        "tasks": ["a.yaml"],
        "seeds": [0, 1],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('methods = ["a"]\nseed = 1', "Did you mean `seeds`"),
        ('methods = ["a"]\nseeds = ["0-4"]', "`seeds` cannot be"),
        ('methods = ["a"]\nseeds = []', "`seeds` is empty"),
        ('methods = ["a"]\ntasks = []', "`tasks` is empty"),
        ('methods = ["a"]\ntime_limit = "soon"', "not a duration"),
        ('methods = ["a"]\nprofile = "Paper"', "`profile` cannot be"),
        ('methods = ["a"]\nmemory = "64"', "not a size"),
        ('methods = ["a"]\nallow_network = "no"', "`allow_network` cannot be"),
        ('[runs]\nmethods = ["a"]', "double brackets"),
        ('suite = "rel-f1"', "needs methods"),
        ("methods: [a]", "not valid TOML"),
        ('methods = ["a"]'.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(RelboxError, match=message):
        read(tmp_path, text)
