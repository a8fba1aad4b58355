"""Made-up land to build on, and a project that checks the heights of what stands there."""

import json

import numpy as np
import pytest

from engine.fitting.box_fitter import BoxFitter
from engine.geometry.box import Box, as_array, footprints
from engine.geometry.profile import Profile
from engine.project.project import Project
from engine.synthetic.survey import EAST, NORTH
from tests.samples import boxes_in, write_las, write_lines

CRS = "EPSG:32631"
CAR_SIZE, HOUSE_SIZE = (4.4, 1.8, 1.5), (12.0, 8.0, 9.0)


class Site:
    """A square of land, with classes, that a test builds on. x and y count from its corner."""

    def __init__(self, side=48, density=10, relief=lambda x, y: 0 * x, level=100.0):
        self.rng = np.random.default_rng(0)
        self.x, self.y = self.rng.uniform(0, side, (2, round(side * side * density)))
        self.relief, self.level = relief, level
        self.z, self.classes = level + relief(self.x, self.y), np.full(len(self.x), 2)

    def box(self, x, y, size, bottom=None, yaw=0.5):
        if bottom is None:
            bottom = self.level + float(self.relief(np.array(x), np.array(y)))
        return Box(EAST + x, NORTH + y, bottom + size[2] / 2, *size, yaw)

    def under(self, box):
        return box.covers(np.column_stack([self.x + EAST, self.y + NORTH]))

    def put(self, *where, among=True, **options):
        box = self.box(*where, **options)
        chosen = self.under(box) & among
        self.z[chosen], self.classes[chosen] = box.top, 1
        return box

    def add(self, chosen, z, kind=1):
        """More points, over the chosen ones."""
        self.x, self.y = np.append(self.x, self.x[chosen]), np.append(self.y, self.y[chosen])
        self.z = np.append(self.z, np.broadcast_to(z, chosen.sum()))
        self.classes = np.append(self.classes, np.full(chosen.sum(), kind))

    def share(self, share):
        return self.rng.random(len(self.x)) < share

    def scatter(self, share, spread):
        chosen = self.share(share)
        self.z[chosen] += self.rng.normal(0, spread, chosen.sum())

    def keep(self, kept):
        self.x, self.y, self.z = self.x[kept], self.y[kept], self.z[kept]
        self.classes = self.classes[kept]

    def write(self, path, classified=True, noise=0.02, **attributes):
        xyz = np.column_stack([self.x + EAST, self.y + NORTH, self.z])
        xyz += self.rng.normal(0, noise, xyz.shape)
        return write_las(path, xyz, CRS, classification=self.classes * classified, **attributes)


class Survey:
    """A project that is given one site."""

    def __init__(self, cli, scratch):
        self.cli, self.scratch, self.folder = cli, scratch, scratch / "p"

    def load(self, site, **options):
        """Returns the import's note."""
        result = self.cli("import", self.folder, site.write(self.scratch / "site.las", **options))
        [note] = [line for line in result.err.splitlines() if "site.las" in line]
        return note

    def check(self, *boxes, tolerance=0.25):
        """Imports their footprints, and clicks on them."""
        features = [
            {
                "type": "Feature",
                "properties": {},
                "geometry": {"type": "Polygon", "coordinates": [[*ring, ring[0]]]},
            }
            for ring in footprints(as_array(boxes)).tolist()
        ]
        crs = {"type": "name", "properties": {"name": CRS}}
        layer = {"type": "FeatureCollection", "crs": crs, "features": features}
        self.cli(
            "import-labels",
            self.folder,
            write_lines(self.scratch / "in.geojson", json.dumps(layer)),
        )
        self.cli("export", self.folder, "-o", self.scratch / "out.csv")
        found = [Box(*row) for row in boxes_in(self.scratch / "out.csv")]
        fitter = BoxFitter(self.scene(), Profile())
        for box in boxes:
            own = [min(found, key=lambda other: np.hypot(other.x - box.x, other.y - box.y))]
            own += fitter.click(box[:2]).boxes[:1] or [None]
            for other in own:
                assert (other.bottom, other.top) == pytest.approx(
                    (box.bottom, box.top), abs=tolerance
                )

    def scene(self):
        with Project(self.folder) as project:
            return project.scenes()[1]

    def terrain_of(self, site):
        return self.scene().ground(np.column_stack([site.x + EAST, site.y + NORTH]))

    def heights(self):
        scene = self.scene()
        return scene.read(scene.extent(scene.runs)).heights
