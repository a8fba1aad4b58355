import numpy as np
import pytest
import shapely

from engine.api import Labeler
from engine.project.layers import PlacedLayers
from tests.samples import CAR, write_area, write_photo

AREA = CAR.x - 20, CAR.y - 10, CAR.x + 20, CAR.y + 10
VRT = """<VRTDataset rasterXSize="400" rasterYSize="200"><SRS>EPSG:32631</SRS>
<GeoTransform>{west}, 0.1, 0, {north}, 0, -0.1</GeoTransform>
<VRTRasterBand dataType="Byte" band="1" {kind}><SimpleSource>
<SourceFilename relativeToVRT="1">{source}</SourceFilename>
</SimpleSource></VRTRasterBand></VRTDataset>"""


def quarters(x, y):
    return 250 * (x > CAR.x), 250 * (y > CAR.y), 0 * x


def colours_in(project):
    """North-east and south-west of the car, and off the photo."""
    with Labeler(project) as labeler:
        placed = PlacedLayers(labeler.project.scenes()[1], labeler.layers())
        return placed.colours_at(
            np.add(CAR[:2], [(0.4, 0.4), (-0.4, -0.4), (40, 0)])
        ), placed.problems


def write_vrt(path, source, kind=""):
    path.write_text(VRT.format(west=AREA[0], north=AREA[3], source=source, kind=kind))
    return path


@pytest.mark.parametrize(
    ("crs", "dtype", "gain"),
    [("EPSG:32631", "uint8", 1), ("EPSG:4326", "uint16", 16), ("EPSG:3857", "float32", 1 / 255)],
)
def test_a_photo_in_any_system_and_depth_lies_where_it_should(
    cli, project, tmp_path, crs, dtype, gain
):
    cli("set-crs", project, "EPSG:32631")
    cli("add-layer", project, write_photo(tmp_path / "photo.tif", quarters, AREA, crs, dtype, gain))
    np.testing.assert_allclose(
        colours_in(project)[0], [(250, 250, 0, 255), (0, 0, 0, 255), (0, 0, 0, 0)], atol=6
    )


def test_a_mosaic_is_read_and_a_missing_layer_costs_nothing_else(cli, project, tmp_path):
    write_photo(tmp_path / "piece.tif", quarters, AREA)
    roads = write_area(tmp_path / "roads.gpkg", road=shapely.LineString([AREA[:2], AREA[2:]]))
    cli("add-layer", project, roads, write_vrt(tmp_path / "mosaic.vrt", "piece.tif"))
    roads.unlink()
    colours, [problem] = colours_in(project)
    assert colours[:, 0].tolist() == [250, 0, 0]
    assert "roads.gpkg: missing" in problem
    assert [row["found"] for row in cli.json("layers", project)] == [False, True]
    assert len(cli.json("layers", project, "--remove", 1)) == 1


@pytest.mark.parametrize(
    "source",
    [
        "/vsicurl/http://127.0.0.1:9/a.tif",
        "http://127.0.0.1:9/a.tif",
        "//server/share/a.tif",
        "WMS:a.xml",
        "inner.vrt",
        "service.tif",
    ],
)
def test_a_mosaic_may_name_only_local_pictures(cli, project, tmp_path, source):
    write_vrt(tmp_path / "inner.vrt", "/vsis3/bucket/a.tif")
    (tmp_path / "service.tif").write_text("<GDAL_WMS></GDAL_WMS>")
    refusal = cli.refusal("add-layer", project, write_vrt(tmp_path / "mosaic.vrt", source))
    assert "mosaic.vrt: it names" in refusal
    assert cli.json("layers", project) == []


def test_what_cannot_be_a_layer_is_refused_by_name(cli, project, tmp_path):
    photo = write_photo(tmp_path / "piece.tif", quarters, AREA)
    coded = write_vrt(tmp_path / "coded.vrt", "piece.tif", 'subClass="VRTDerivedRasterBand"')
    assert "coded.vrt: only plain mosaics" in cli.refusal("add-layer", project, coded)
    write_vrt(tmp_path / "piece.tif.ovr", "/vsicurl/http://127.0.0.1:9/a.tif")
    assert "piece.tif.ovr" in cli.refusal("add-layer", project, photo)
    far = write_photo(tmp_path / "far.tif", quarters, np.add(AREA, 9000))
    assert "far.tif: it lies nowhere on the survey" in cli.refusal("add-layer", project, far)


def test_a_kml_polygon_is_an_area(cli, street, tmp_path):
    with Labeler(street) as labeler:
        labeler.set_crs("EPSG:32631")
        corners = np.array(shapely.Point(CAR[:2]).buffer(2).envelope.exterior.coords)
        degrees = labeler.project.scenes()[1].system.to_crs(corners, "EPSG:4326")
    ring = " ".join(f"{x},{y},0" for x, y in degrees.tolist())
    (tmp_path / "a.kml").write_text(
        '<kml xmlns="http://www.opengis.net/kml/2.2"><Placemark><name>yard</name><Polygon>'
        f"<outerBoundaryIs><LinearRing><coordinates>{ring}</coordinates></LinearRing>"
        "</outerBoundaryIs></Polygon></Placemark></kml>"
    )
    assert cli.json("area", street, tmp_path / "a.kml") == [
        {"name": "yard", "hectares": pytest.approx(0.0016, 0.01)}
    ]
