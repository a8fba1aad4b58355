import laspy
import numpy as np
import pytest

from engine import settings
from engine.api import Labeler
from engine.geometry.box import wrap
from engine.geometry.overlap import overlaps
from engine.synthetic.landscape import FOREST
from tests.judging import ap50
from tests.samples import (
    CAR,
    HEADER,
    boxes_in,
    field,
    read_rows,
    write_las,
    write_lines,
    write_survey,
)


def detect_unseen(cli, project, town, name="found.csv"):
    cli("detect", project, town / "unseen.laz", "-o", project.parent / name, "--min-score", 0.05)
    return project.parent / name


def test_the_model_finds_objects_and_their_fronts_on_other_ground(cli, trained, town):
    before = cli.json("info", trained)
    path = detect_unseen(cli, trained, town)
    assert ap50(town / "unseen.csv", path) > 0.7
    truth, found = boxes_in(town / "unseen.csv"), boxes_in(path)
    pairs = overlaps(found, truth)
    pairs = pairs.where(pairs.iou > 0.5)
    assert np.mean(np.abs(wrap(found[pairs.a, 6] - truth[pairs.b, 6])) < 0.5) > 0.7
    assert cli.json("info", trained) == before


def test_a_round_scores_every_open_tile(cli, trained):
    queue = cli.json("queue", trained)
    scores = [row["score"] for row in queue]
    assert [(row["scored"], row["scene"]) for row in queue] == [(True, "unseen")] * 9
    assert scores == sorted(scores, reverse=True)
    assert scores[0] > scores[-1]


def test_a_seed_and_a_number_of_steps_repeat_exactly(cli, trained):
    queues = []
    for seed in (1, 1, 2):
        cli("train", trained, "--fresh", "--steps", 5, "--seed", seed)
        queues.append(cli.json("queue", trained))
    assert queues[0] == queues[1] != queues[2]


def test_the_analyst_can_go_back_to_an_earlier_model(cli, trained):
    queue = cli.json("queue", trained)
    cli("train", trained, "--steps", 5, "--seed", 4)
    assert cli.json("queue", trained) != queue
    rounds = cli.json("rounds", trained, "--restore", 1)
    assert [(r["in_use"], r["seed"], r["started_from"]) for r in rounds] == [
        (True, 0, "starter weights"),
        (False, 4, "round 1"),
    ]
    assert cli.json("queue", trained) == queue


@pytest.mark.parametrize("change", ["new", "merged", "deleted"])
def test_a_warm_start_survives_a_change_of_classes(cli, trained, town, change):
    with Labeler(trained) as labeler:
        counts = labeler.project.class_counts()
        rare, *_, common = sorted(counts, key=counts.get)
        if change == "new":
            labeler.change(labeler.labels_of(common)[0], kind=labeler.add_class("taxi"))
        elif change == "merged":
            labeler.merge_class(rare, common)
        else:
            labeler.delete_class(rare)
    cli("train", trained, "--steps", 3)
    assert cli.json("rounds", trained)[-1]["started_from"] == "round 1"
    assert ap50(town / "unseen.csv", detect_unseen(cli, trained, town)) > 0.6


def test_check_tiles_give_the_accuracy_and_teach_nothing(cli, town, tmp_path):
    cli("import", tmp_path / "p", town / "seen.laz")
    cli("import-labels", tmp_path / "p", town / "seen.csv", "--complete", "--hold-out", 0.4)
    cli("train", tmp_path / "p", "--steps", 40)
    [record] = cli.json("rounds", tmp_path / "p")
    assert 0 < record["check_boxes"] <= len(read_rows(town / "seen.csv")) - record["labels"]
    assert 0.2 < record["check_ap50"] <= 1


@pytest.mark.skipif(not settings.is_available("voxel"), reason="needs spconv")
def test_the_voxel_backbone_learns(cli, trained, town):
    cli("train", trained, "--backbone", "voxel", "--steps", 120)
    assert ap50(town / "unseen.csv", detect_unseen(cli, trained, town)) > 0.3


def test_without_spconv_the_round_runs_on_pillars_and_says_so(cli, trained, monkeypatch):
    monkeypatch.setattr(settings, "find_spec", lambda _: None)
    assert "Using pillar" in cli("train", trained, "--backbone", "voxel", "--steps", 2).err
    assert cli.json("rounds", trained)[-1]["backbone"] == "pillar"


@pytest.mark.parametrize(
    ("with_car", "complete", "cause"),
    [(False, False, "no labels"), (False, True, "all empty"), (True, False, "no label lies in")],
)
def test_nothing_to_learn_from_is_explained(cli, project, car_csv, with_car, complete, cause):
    labels = car_csv if with_car else write_lines(car_csv, HEADER)
    cli("import-labels", project, labels, *["--complete"] * complete)
    before = cli.json("info", project)
    assert cause in cli.refusal("train", project)
    assert cli.json("info", project) == before


def test_one_label_is_enough_for_a_round(cli, project, car_csv, tmp_path):
    cli("import-labels", project, car_csv, "--complete")
    cli("train", project, "--steps", 60)
    cli("detect", project, "-o", tmp_path / "found.csv")
    assert ap50(car_csv, tmp_path / "found.csv") == 1


def test_running_out_of_memory_fails_the_round_alone(cli, trained, monkeypatch):
    import torch

    before = cli.json("queue", trained)
    monkeypatch.setattr("engine.detector.training.assign", lambda *_: torch.empty(2**50))
    assert "out of memory" in cli.refusal("train", trained)
    assert (cli.json("queue", trained), cli.json("info", trained)["rounds"]) == (before, 1)


def test_a_damaged_model_is_named_and_retraining_cures_it(cli, trained, tmp_path):
    [model] = (trained / "models").iterdir()
    model.write_bytes(model.read_bytes()[:1000])
    assert "Retrain" in cli.refusal("detect", trained, "-o", tmp_path / "found.csv")
    cli("train", trained, "--steps", 2)
    cli("detect", trained, "-o", tmp_path / "found.csv")


@pytest.mark.parametrize("backbone", [*filter(settings.is_available, settings.BACKBONES)])
def test_crowns_are_boxed_along_the_axes_with_or_without_colour(cli, tmp_path, backbone):
    write_survey(tmp_path, "wood", 4, 64, FOREST._replace(trees=120))
    cli("import", tmp_path / "p", tmp_path / "wood.laz")
    cli("import-labels", tmp_path / "p", tmp_path / "wood.csv", "--complete")
    cli("train", tmp_path / "p", "--steps", 70, "--backbone", backbone)
    bare = write_las(tmp_path / "bare.laz", laspy.read(tmp_path / "wood.laz").xyz)
    for cloud in (tmp_path / "wood.laz", bare):
        cli(
            "detect",
            tmp_path / "p",
            cloud,
            "-o",
            tmp_path / "found.csv",
            "--force",
            "--min-score",
            0.05,
        )
        assert ap50(tmp_path / "wood.csv", tmp_path / "found.csv") > (
            0.5 if backbone == "pillar" else 0.2
        )
        assert not boxes_in(tmp_path / "found.csv")[:, 6].any()


def test_nothing_is_detected_in_car_sized_holes_in_bare_ground(cli, trained, tmp_path):
    holes = [CAR._replace(x=CAR.x + 7 * k, yaw=0.4 * k) for k in range(1, 8)]
    xyz = field(cars=[])
    xyz = xyz[~np.any([hole.covers(xyz[:, :2]) for hole in holes], axis=0)]
    cloud = write_las(tmp_path / "holes.laz", xyz)
    cli("detect", trained, cloud, "-o", tmp_path / "found.csv", "--min-score", 0)
    assert read_rows(tmp_path / "found.csv") == []


def test_old_models_go_but_the_one_in_use_stays(cli, trained_street, monkeypatch):
    monkeypatch.setattr("engine.project.results.LATEST_KEPT", 2)
    for _ in range(3):
        cli("train", trained_street, "--steps", 1)
    assert [k["model_kept"] for k in cli.json("rounds", trained_street)] == [
        True,
        False,
        True,
        True,
    ]
    assert len(list((trained_street / "models").iterdir())) == 3
    assert "round 2 is no longer kept" in cli.refusal("rounds", trained_street, "--restore", 2)


def test_by_default_more_labels_train_for_longer(cli, trained_street, monkeypatch):
    assert [settings.usual_seconds(n) for n in (2, 100, 100_000)] == [8, 25, 120]
    monkeypatch.setattr(settings, "USUAL_SECONDS", (1, 1))
    cli("train", trained_street)
    assert cli.json("rounds", trained_street)[-1]["settings"]["seconds"] == 1
