import numpy as np
import pytest

from phaserec import PhaserecError
from phaserec.physics.grids import make_grid


def test_the_last_parameter_varies_fastest():
    grid = make_grid({"b": "0,1", "A": "5:7:3"}, ["a", "b"])
    assert grid.columns["a"].tolist() == [5, 6, 7] * 2
    assert grid.columns["b"].tolist() == [0, 0, 0, 1, 1, 1]


def test_a_finer_or_longer_grid_holds_the_same_numbers():
    coarse = set(make_grid({"h": "0:2:21"}, ["h"]).columns["h"])
    for text in ("0:2:61", "0:3:31", "-12:12:241"):
        assert coarse <= set(make_grid({"h": text}, ["h"]).columns["h"])


def test_draws_are_seeded_paired_and_nested():
    def draw(count, seed=0):
        table = {"start": -1, "stop": 1, "draws": count, "seed": seed}
        return make_grid({"a": table, "b": table}, ["a", "b"]).columns

    assert len(draw(50)["a"]) == 50
    assert (draw(50)["a"][:20] == draw(20)["a"]).all()
    assert not (draw(50)["a"] == draw(50)["b"]).any()
    assert not (draw(50)["a"] == draw(50, seed=1)["a"]).any()


def test_a_refined_grid_still_integrates_uniformly():
    grid = make_grid({"h": {"start": 0, "stop": 3, "points": 200, "refine": 1}}, ["h"])
    assert np.average(grid.columns["h"] ** 2, weights=grid.weights) == pytest.approx(3, rel=1e-4)
    assert (np.abs(grid.columns["h"] - 1) < 0.01).sum() > 10


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"h": "nan"}, "finite"),
        ({"h": [0.5, np.inf]}, "finite"),
        ({"h": "0:2"}, "cannot read"),
        ({"h": "0:2:0"}, "points"),
        ({"h": "0:2:2000000"}, "1000000"),
        ({"h": []}, "expected a number"),
        ({"h": True}, "expected a number"),
        ({"g": 1}, "unknown parameter 'g'"),
        ({}, "h needs values"),
        ({"h": {"start": 0, "stop": 1, "point": 5}}, "did you mean 'points'"),
        ({"h": {"values": [0, 2], "weights": [1, -1]}}, "weights"),
    ],
)
def test_bad_grids(values, cause):
    with pytest.raises(PhaserecError, match=cause):
        make_grid(values, ["h"])
