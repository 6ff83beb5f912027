import pytest

from relbox.protocol.plan import plan
from relbox_sdk import Choice, Constant, Float, Grid, Int, Model, Sampled, Tiered
from relbox_sdk.serve.describe import describe


def configs(space, budget, rows=10, seed=0):
    method = type("Toy", (Model,), {"search_space": space})
    return plan(describe("toy", method).profiles["paper"], budget=budget, train_rows=rows, seed=seed)


def test_the_first_draw_is_the_published_one():
    parameters = {
        "channels": Choice([64, 128, 256]),
        "num_layers": Choice([2, 3]),
        "aggr": Choice(["mean", "sum", "max"]),
        "num_neighbors": Choice([64, 128, 256]),
        "lr": Float(0.001, 0.01, log=True),
    }
    default, first, *rest = configs(Sampled(parameters, default={"lr": 0.005}), 4)
    assert (default, len(rest)) == ({"lr": 0.005}, 3)
    assert first == {
        "channels": 256,
        "num_layers": 3,
        "aggr": "mean",
        "num_neighbors": 64,
        "lr": pytest.approx(0.0018735, 1e-4),
    }


def test_draws_keep_their_types_and_follow_the_seed():
    space = Sampled({"n": Int(1, 1000), "shape": Choice([[1, 2], None]), "on": Constant(True)})
    draw = configs(space, 1)[1]
    assert (type(draw["n"]), draw["shape"] in ([1, 2], None), draw["on"] is True) == (int, True, True)
    assert configs(space, 3) == configs(space, 3) != configs(space, 3, seed=1)


@pytest.mark.parametrize(("budget", "count"), [(0, 1), (1, 1), (2, 2), (9, 3)])
def test_a_grid_runs_its_first_entries_and_at_least_the_default(budget, count):
    assert configs(Grid([{"n": n} for n in range(3)]), budget) == [{"n": n} for n in range(count)]


def test_tiers_go_by_training_rows():
    space = Tiered([(100, Grid([{"size": "small"}])), (None, Grid([{"size": "large"}]))])
    assert [configs(space, 1, rows)[0]["size"] for rows in (100, 101)] == ["small", "large"]


def test_no_space_is_one_empty_configuration():
    assert configs(None, 5) == [{}]
