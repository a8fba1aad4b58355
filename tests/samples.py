"""Small inputs that the tests make for themselves."""

import csv

import laspy
import numpy as np
import pyogrio
import pyproj
import shapely

from engine.formats.labels.box_csv import write_boxes
from engine.geometry.box import Box
from engine.synthetic.landscape import TOWN
from engine.synthetic.survey import EAST, NORTH, simulate

HEADER = "class,x,y,z,dx,dy,dz,yaw"
CAR = Box(EAST + 10, NORTH + 20, 100.75, 4.0, 2.0, 1.5, np.pi / 6)
STREET_CARS = [CAR._replace(x=CAR.x + 32 * k) for k in range(6)]


def write_las(path, xyz, crs=None, scale=0.001, **attributes):
    header = laspy.LasHeader(point_format=7, version="1.4")
    header.offsets, header.scales = np.floor(xyz.min(axis=0)), [scale, scale, 0.001]
    if crs:
        header.add_crs(pyproj.CRS(crs))
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = xyz.T
    for name, values in attributes.items():
        cloud[name] = values
    cloud.write(path)
    return path


def field(width=64, depth=32, cars=(CAR,), seed=0, density=8):
    """Level ground at 100 m, with a flat roof on each box."""
    xy = np.random.default_rng(seed).uniform(0.01, 0.99, (width * depth * density, 2))
    xy = xy * (width, depth) + (EAST, NORTH)
    z = np.full(len(xy), 100.0)
    for car in cars:
        z[car.covers(xy)] = car.top
    return np.column_stack([xy, z])


def write_survey(folder, name, seed, side, mix=TOWN):
    """A simulated survey as NAME.laz, and its true boxes as NAME.csv."""
    survey = simulate(seed, side, side, 10, mix)
    chunks = list(survey.cloud.chunks())
    xyz = np.vstack([np.column_stack([c.x, c.y, c.z]) for c in chunks])
    attributes = {
        key: np.concatenate([c.attributes[key] for c in chunks]) for key in chunks[0].attributes
    }
    write_las(folder / f"{name}.laz", xyz, **attributes)
    write_boxes(folder / f"{name}.csv", [survey.trees if mix.trees else survey.boxes], {})


def box_line(name="car", box=CAR):
    return ",".join([name, *map(repr, map(float, box))])


def write_lines(path, *lines):
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def boxes_in(path):
    rows = read_rows(path)
    return np.array([[float(row[name]) for name in Box._fields] for row in rows]).reshape(-1, 7)


def random_boxes(rng, count, spread=4.0):
    return np.column_stack(
        [
            rng.uniform(-spread, spread, (count, 2)) + np.array([EAST, NORTH]),
            rng.uniform(-0.5, 0.5, count),
            rng.uniform(0.3, 6, (count, 3)),
            rng.uniform(-np.pi, np.pi, count),
        ]
    )


def write_area(path, crs="EPSG:32631", **shapes):
    names, geometry = np.array(list(shapes), object), shapely.to_wkb(list(shapes.values()))
    pyogrio.raw.write(path, geometry, [names], ["name"], crs=crs, geometry_type="Unknown")
    return path


def write_photo(path, colour_at, area, crs="EPSG:32631", dtype="uint8", gain=1):
    """`colour_at` gives RGB from 0 to 255 for x and y in UTM zone 31, and `area` is there too."""
    import rasterio

    to_own = pyproj.Transformer.from_crs("EPSG:32631", crs, always_xy=True)
    west, south, east, north = to_own.transform_bounds(*area)
    transform = rasterio.Affine((east - west) / 400, 0, west, 0, (south - north) / 200, north)
    rows, columns = np.indices((200, 400)) + 0.5
    own = west + transform.a * columns, north + transform.e * rows
    pixels = np.array(colour_at(*to_own.transform(*own, direction="INVERSE"))) * gain
    with rasterio.open(path, "w", "GTiff", 400, 200, 3, crs, transform, dtype) as file:
        file.write(pixels.astype(dtype))
    return path
