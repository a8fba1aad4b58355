import json

import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from engine.api import Labeler
from tests.samples import HEADER, STREET_CARS, box_line, write_lines


@pytest.fixture
def model(cli, trained_street, tmp_path):
    cli("classes", trained_street, "car", "--las-code", 64)
    cli("export-model", trained_street, "-o", tmp_path / "cars.safetensors")
    return tmp_path / "cars.safetensors"


@pytest.mark.parametrize("from_project", [False, True])
def test_a_model_gives_proposals_at_once_and_the_next_round_goes_on_from_it(
    cli, street, trained_street, model, from_project
):
    cli("import-model", street, trained_street if from_project else model)
    assert [(k["class"], k["labels"], k["las_code"]) for k in cli.json("classes", street)] == [
        ("car", 0, 64)
    ]
    assert all(row["scored"] for row in cli.json("queue", street))
    with Labeler(street) as labeler:
        [label] = labeler.accept(labeler.proposals(labeler.tiles()[4]))
    assert label.box.x == pytest.approx(STREET_CARS[4].x, abs=0.5)
    cli("train", street, "--steps", 2)
    assert cli.json("rounds", street)[-1]["started_from"] == "round 1"
    # The model has learned from the first two tiles of this very cloud.
    assert {row["tile"] for row in cli.json("check", street, "--draw", 6)} == {3, 4, 6}


def test_a_class_of_the_imported_model_is_still_found_after_a_round_on_another(
    cli, street, model, tmp_path
):
    cli("import-model", street, model)
    hall = box_line("hall", STREET_CARS[0]._replace(dx=25, dy=14, dz=8))
    cli(
        "import-labels",
        street,
        write_lines(tmp_path / "h.csv", HEADER, hall),
        "--complete",
        "--tiles",
        1,
        "--classes",
        "hall",
    )
    for _ in range(2):
        cli("train", street, "--steps", 2)
    with Labeler(street) as labeler:
        assert labeler.project.class_id("car") in {
            k.class_id for k in labeler.proposals(labeler.tiles()[4])
        }


@pytest.mark.parametrize("fault", ["cut", "flipped", "newer", "absurd", "foreign"])
def test_a_damaged_or_newer_model_is_refused_and_changes_nothing(cli, street, model, fault):
    with safe_open(model, "np") as file:
        metadata, data = file.metadata(), model.read_bytes()
    if fault in ("cut", "flipped"):
        model.write_bytes(data[:-999] + b"\1" * 999 * (fault == "flipped"))
    else:
        key, change = (
            ("local-labeler", {"format": 2}) if fault == "newer" else ("spec.0", {"cell": 1e-6})
        )
        metadata[key] = json.dumps(json.loads(metadata[key]) | change)
        save_file(
            {k: v.copy() for k, v in load_file(model).items()},
            other := model.with_name("x"),
            None if fault == "foreign" else metadata,
        )
        other.replace(model)
    before = cli.json("info", street)
    assert f"{model}: {'made by a newer' if fault == 'newer' else 'damaged'}" in cli.refusal(
        "import-model", street, model
    )
    assert cli.json("info", street) == before
