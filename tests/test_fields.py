import json

import pyogrio
import pytest

from engine.api import Labeler, LabelerError
from tests.samples import HEADER, STREET_CARS, box_line, read_rows, write_lines

VALUES = {"owner": "007", "seats": "4,5", "parked": "Yes", "paint": "RED"}


@pytest.fixture
def noted(cli, street, tmp_path):
    cars = (box_line(box=car) for car in STREET_CARS[:2])
    cli("import-labels", street, write_lines(tmp_path / "cars.csv", HEADER, *cars))
    cli("set-crs", street, "EPSG:32631")
    cli("fields", street, "car", "--add", "owner")
    cli("fields", street, "car", "--add", "seats", "--type", "number")
    cli("fields", street, "car", "--add", "parked", "--type", "yes-no")
    cli("fields", street, "car", "--add", "paint", "--choices", "red", "blue")
    with Labeler(street) as labeler:
        for name, value in VALUES.items():
            labeler.set_value(labeler.labels()[:1], name, value)
    return street


def test_fields_go_out_typed(cli, noted, tmp_path):
    cli("export", noted, "-o", tmp_path / "out.geojson")
    first, second = (
        k["properties"] for k in json.loads((tmp_path / "out.geojson").read_text())["features"]
    )
    assert [first[name] for name in VALUES] == ["007", 4.5, True, "red"]
    assert [second[name] for name in VALUES] == [None] * 4
    cli("export", noted, "-o", tmp_path / "out.gpkg")
    about = pyogrio.read_info(tmp_path / "out.gpkg")
    types = dict(zip(about["fields"], about["dtypes"], strict=True))
    assert [types[name] for name in VALUES] == ["object", "float64", "bool", "object"]


@pytest.mark.parametrize("ending", [".csv", ".gpkg", ".geojson", ".json"])
def test_fields_come_back_unchanged_and_show_up_in_another_project(cli, noted, tmp_path, ending):
    cli("export", noted, "-o", out := tmp_path / f"out{ending}")
    assert "updated" not in cli("import-labels", noted, out).err
    cli("classes", noted, "car", "--rename", "gone")
    with Labeler(noted) as labeler:
        labeler.delete_class("gone")
    cli("import-labels", noted, out)
    types = {row["field"]: row["type"] for row in cli.json("fields", noted, "car")}
    assert types == {"owner": "text", "seats": "number", "parked": "yes-no", "paint": "text"}


def test_a_value_of_the_wrong_kind_is_refused_and_a_removed_field_loses_its_values(
    cli, noted, tmp_path
):
    with Labeler(noted) as labeler:
        for name, value, cause in (
            ("seats", "1,234", "a number"),
            ("paint", "green", "one of red, blue"),
        ):
            with pytest.raises(LabelerError, match=cause):
                labeler.set_value(labeler.labels(), name, value)
    assert "already a column called yaw" in cli.refusal("fields", noted, "car", "--add", "yaw")
    cli("fields", noted, "car", "--remove", "Owner")
    cli("export", noted, "-o", tmp_path / "out.csv")
    assert {"seats", "owner"} & read_rows(tmp_path / "out.csv")[0].keys() == {"seats"}
