import math

import numpy as np
import pytest

from engine.geometry.box import align
from tests.samples import random_boxes, write_lines

HEADER = "tile,pass,x,y,z,dx,dy,dz,yaw,p_car,p_van,p_background"
WORKED_EXAMPLE = {
    "variance": (0, 0.30239, 4.94444),
    "matched-entropy": (1.18319, 2.80018, 1.07763),
    "mutual-information": (0, 0.31986, 0.04591),
    "entropy": (0.39440, 0.63903, 0),
    "least-confidence": (0.1, 0.2, 0),
    "local-entropy": (0.42254, 1.06116, 1.38484),
    "local-mi": (0, 1.06116, 1.14352),
}


def scores(cli, path, metric, *options, passes=3):
    rows = cli.json("score", path, "--passes", passes, "--metric", metric, *options)
    assert [row["score"] for row in rows] == sorted((row["score"] for row in rows), reverse=True)
    return {row["tile"]: row["score"] for row in rows}


@pytest.mark.parametrize("metric", WORKED_EXAMPLE)
def test_the_worked_example(cli, shared, metric):
    found = scores(cli, shared / "data" / "passes.csv", metric)
    ordered = [found[tile] for tile in ("steady", "wobbly", "flicker")]
    assert ordered == pytest.approx(WORKED_EXAMPLE[metric], abs=1e-5)


def test_equation_5_by_hand(cli, tmp_path):
    """Two passes. In `slid` they are 0.4 m apart, in `torn` they name two classes."""
    rows = [
        "slid,0,0,0,1,4,2,2,0,1,0,0",
        "slid,1,0.4,0,1,4,2,2,0,1,0,0",
        "torn,0,0,0,1,4,2,2,0,1,0,0",
        "torn,1,0,0.2,1,4,2,2,0,0,1,0",
        "vague,0,0,0,1,4,2,2,0,0.5,0.25,0.25",
        "vague,1,0,0,1,4,2,2,0,0.5,0.25,0.25",
    ]
    path, bit = write_lines(tmp_path / "p.csv", HEADER, *rows), math.log(2)
    # Each detection seeds a set, so every term counts twice.
    expected = {
        "variance": (2 * 0.2**2, 2 * 0.1**2, 0),
        "mutual-information": (0, 2 * bit, 0),
        "matched-entropy": (0, 2 * bit, 2 * 1.5 * bit),
        "local-mi": (1 + 0, 1 / 4 + 1, 0 + 0),
        "local-entropy": (1 + 0, 1 / 4 + 2 / 3, 0 + 1),
    }
    for metric, values in expected.items():
        found = scores(cli, path, metric, passes=2)
        assert [found[tile] for tile in ("slid", "torn", "vague")] == pytest.approx(values), metric


def test_a_missed_object_is_fabricated_with_no_size_and_a_uniform_class(cli, tmp_path):
    path = write_lines(tmp_path / "p.csv", HEADER, "a,0,900,900,5,4,2,2,1,1,0,0")
    assert scores(cli, path, "variance", passes=2) == {"a": pytest.approx(4 + 1 + 1)}
    mixed = -(2 / 3 * math.log(2 / 3) + 1 / 3 * math.log(1 / 6))
    assert scores(cli, path, "mutual-information", passes=2)["a"] == pytest.approx(
        mixed - math.log(3) / 2
    )
    assert scores(cli, path, "variance", "--matching", "bsas", passes=2) == {"a": 0}


@pytest.mark.parametrize("metric", WORKED_EXAMPLE)
def test_scores_ignore_the_origin_the_row_order_and_how_a_solid_is_described(cli, tmp_path, metric):
    rng = np.random.default_rng(1)
    boxes = random_boxes(rng, 20, spread=30).repeat(3, axis=0) + rng.normal(0, 0.05, (60, 7))
    vectors = rng.dirichlet((4, 1, 1), 60)

    def write(name, boxes, order):
        lines = [
            ",".join(map(str, [f"t{k // 3 % 4}", k % 3, *boxes[k], *vectors[k]])) for k in order
        ]
        return write_lines(tmp_path / name, HEADER, *lines)

    kept = np.flatnonzero(rng.random(60) < 0.85)
    other = align(boxes - [*boxes[0, :3], 0, 0, 0, 0], rng.uniform(-3, 3, 60))
    expected = scores(cli, write("a.csv", boxes, kept), metric)
    assert max(expected.values()) > 0
    assert scores(cli, write("b.csv", other, rng.permutation(kept)), metric) == pytest.approx(
        expected
    )


def test_random_scores_follow_the_seed(cli, tmp_path):
    lines = [f"t{k},0,0,0,0,4,2,2,0,1,0,0" for k in range(9)]
    path = write_lines(tmp_path / "p.csv", HEADER, *lines)
    first, again, other = (scores(cli, path, "random", "--seed", seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("line", "cause"),
    [("a,3,0,0,0,4,2,2,0,1,0,0", "pass is 3"), ("a,0,0,0,0,4,2,2,0,1,1,0", "add up to 1")],
)
def test_a_bad_row_is_named(cli, tmp_path, line, cause):
    message = cli.refusal("score", write_lines(tmp_path / "p.csv", HEADER, line), "--passes", 3)
    assert "p.csv, line 2" in message
    assert cause in message


def test_a_tiles_name_may_be_spelt_in_any_case(cli, tmp_path):
    lines = "Été,0,0,0,0,4,2,2,0,1,0,0", "e\u0301TÉ,1,0,0,0,4,2,2,0,1,0,0"
    assert scores(cli, write_lines(tmp_path / "p.csv", HEADER, *lines), "variance", passes=2) == {
        "Été": 0
    }
