"""A label's id, author and past, through edits and through files."""

import csv
import getpass
import platform
import uuid

import pytest

from engine.api import Labeler
from engine.author import store_author
from engine.formats.labels.registry import EXPORT_FORMATS, FILE_FORMATS
from engine.project import label_import
from tests.samples import CAR, HEADER, STREET_CARS, box_line, read_rows, write_lines


def exported(cli, project):
    cli("export", project, "-o", project.parent / "out.csv", "--force")
    return read_rows(project.parent / "out.csv")


def import_rows(cli, project, rows, *options):
    with (path := project.parent / "edited.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows(rows)
    return cli("import-labels", project, path, *options).err


@pytest.fixture
def labelled(cli, street, tmp_path):
    lines = [f"{box_line(box=box)},note {k}" for k, box in enumerate(STREET_CARS[:3])]
    cli(
        "import-labels",
        street,
        write_lines(tmp_path / "a.csv", f"{HEADER},Note", *lines),
        "--author",
        "Ana",
    )
    return street


def test_a_label_keeps_its_id_and_records_who_replaced_and_who_deleted_it(labelled):
    with Labeler(labelled, author="Ben") as labeler:
        first = labeler.labels()[0]
        moved = labeler.change(first, first.box._replace(x=CAR.x + 1))
        labeler.delete([moved])
        past = labeler.past_of(first.label_id)
    assert (first.author, moved.author, moved.label_id) == ("Ana", "Ben", first.label_id)
    assert first.time < moved.time
    assert [item[:3] for item in past] == [(first, False, "Ben"), (moved, True, "Ben")]


def test_the_author_is_the_name_in_the_preferences_and_nothing_from_the_machine(
    cli, street, car_csv
):
    cli("import-labels", street, car_csv)
    store_author(" Zoë  Ng ")
    with Labeler(street) as labeler:
        labeler.add(labeler.tiles()[1], STREET_CARS[1], "car")
    rows = exported(cli, street)
    assert [row["label_author"] for row in rows] == ["", "Zoë Ng"]
    assert not {getpass.getuser(), platform.node()} & {
        cell for row in rows for cell in row.values()
    }


@pytest.mark.parametrize("name", EXPORT_FORMATS)
def test_ids_and_authors_travel_to_another_project(cli, labelled, _street, tmp_path, name):
    before, target = exported(cli, labelled), tmp_path / f"sent{FILE_FORMATS.get(name, '')}"
    cli("import", tmp_path / "other", _street.with_suffix(".laz"), "--crs", "EPSG:32631")
    cli("import-labels", tmp_path / "other", labelled.parent / "out.csv")
    cli("export", tmp_path / "other", "-o", target, "--format", name)
    cli("import-labels", tmp_path / "other", "--undo")
    cli("import-labels", tmp_path / "other", target, "--author", "Ben")
    kept = "label_id", "label_author", "label_time", "Note"
    after = exported(cli, tmp_path / "other")
    assert [[row[k] for k in kept] for row in after] == [[row[k] for k in kept] for row in before]


def test_a_known_id_updates_its_label_and_an_empty_one_is_new(cli, labelled):
    before = exported(cli, labelled)
    moved = before[0] | {"x": str(CAR.x + 40), "class": "van", "ignore": "1", "Note": ""}
    spelled = before[1] | {"label_id": "{" + before[1]["label_id"].upper() + "}", "dz": "2.0"}
    new = before[2] | {"label_id": "", "y": str(CAR.y - 9)}
    said = import_rows(cli, labelled, [moved, spelled, before[2], new], "--author", "Ben")
    assert "Imported 1 label and updated 2." in said
    after = exported(cli, labelled)
    assert [row["label_id"] for row in after[:3]] == [row["label_id"] for row in before]
    assert [after[0][k] for k in ("x", "class", "ignore", "Note")] == [moved["x"], "van", "1", ""]
    assert [row["label_author"] for row in after] == ["Ben", "Ben", "Ana", "Ben"]
    assert (after[1]["dz"], after[2], uuid.UUID(after[3]["label_id"]).version) == (
        "2.0",
        before[2],
        4,
    )
    cli("import-labels", labelled, "--undo")
    assert exported(cli, labelled) == before


@pytest.mark.parametrize("spell", [lambda n: n.replace("_", " ").title(), lambda n: n[:10].upper()])
def test_the_id_is_known_in_any_spelling_of_its_column(cli, labelled, spell):
    before = exported(cli, labelled)
    row = {
        spell(name): text
        for name, text in (before[0] | {"dx": "5.0"}).items()
        if name != "label_origin"
    }
    import_rows(cli, labelled, [row])
    after = exported(cli, labelled)
    assert (len(after), after[0]["dx"], after[0].keys()) == (3, "5.0", before[0].keys())


def test_columns_that_a_file_lacks_stay_as_they_are(cli, labelled):
    import_rows(cli, labelled, [exported(cli, labelled)[0] | {"ignore": "1"}])
    row = exported(cli, labelled)[0]
    import_rows(cli, labelled, [{k: row[k] for k in ("label_id", *HEADER.split(","))} | {"dx": 5}])
    assert [exported(cli, labelled)[0][k] for k in ("dx", "ignore", "Note")] == [
        "5.0",
        "1",
        "note 0",
    ]


@pytest.mark.parametrize("with_ids", [True, False])
def test_labels_gain_the_columns_that_were_added_to_their_export(cli, labelled, with_ids):
    rows = [row | {"Owner": f"o{k}"} for k, row in enumerate(exported(cli, labelled))]
    import_rows(cli, labelled, rows if with_ids else [row | {"label_id": ""} for row in rows])
    assert [(row["label_id"], row["Note"], row["Owner"]) for row in exported(cli, labelled)] == [
        (row["label_id"], row["Note"], row["Owner"]) for row in rows
    ]


@pytest.mark.parametrize("batch", [1, 500])
@pytest.mark.parametrize("clears_id", [False, True])
def test_a_copied_row_is_another_label(cli, labelled, monkeypatch, batch, clears_id):
    monkeypatch.setattr(label_import, "EDITS_AT_ONCE", batch)
    row = exported(cli, labelled)[0]
    rows = [row | {"label_id": ""} if clears_id else row, row | {"y": str(CAR.y - 9)}]
    for _ in range(2):
        import_rows(cli, labelled, rows)
        after = exported(cli, labelled)
        assert sorted(float(r["y"]) for r in after) == [CAR.y - 9, CAR.y, CAR.y, CAR.y]
        assert len({r["label_id"] for r in after}) == 4


def test_another_programs_ids_overwrite_nothing(cli, street, tmp_path):
    for box in STREET_CARS[:2]:
        path = write_lines(tmp_path / "a.csv", f"{HEADER},label_id", f"{box_line(box=box)},1")
        cli("import-labels", street, path)
    assert [row["source_label_id"] for row in exported(cli, street)] == ["1", "1"]
