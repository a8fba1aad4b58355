"""The ground for a study: a pool whose labels are known, and separate tiles to test on."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np

from engine.errors import LabelerError
from engine.formats.clouds.cloud import Cloud
from engine.formats.labels.records import BoxRecord
from engine.geometry.box import as_array, reach
from engine.labeler import Labeler
from engine.progress import Progress
from engine.project.cloud_import import import_clouds
from engine.project.label_import import Completion
from engine.project.placing import place_records
from engine.project.project import Project, is_project
from engine.project.records import Label, Proposal, Tile, TileState
from engine.survey.blocks import Place
from engine.survey.scene import cells_of
from engine.synthetic.districts import LIGHT, District
from engine.synthetic.landscape import COUNTRY
from engine.synthetic.sampling import from_the_air
from engine.synthetic.survey import simulate

TILE_SIZE = 25.0
DENSITY = 5.0
SPARSE_MIX = COUNTRY._replace(yards=0.9, hamlets=1.1, variety=2.5)
POOL_SCENE = "pool"
TEST_SURVEYS = 3  # one holds only a few boxes of a rare class, too few to rank strategies by
TEST_SHARE = 0.3
TEST_BLOCK_METRES = 96.0
DISTRICT_SIDE = 125.0
TOWN_THEMES = ("suburb", "terraces", "suburb", "works")
# Sheds, bushes, cabinets and machines are in no class, and look like these from afar.
TOWN_CLASSES = {
    **dict.fromkeys(("house", "terraced house", "flats"), "building"),
    **dict.fromkeys(LIGHT, "vehicle"),
    "tree": "tree",
}


def simulated_ground(
    folder: Path, seed: int, tiles: int, progress: Progress, survey: str = "sparse"
) -> Project:
    """A pool of about `tiles` tiles, and test surveys of the same mix and a fifth as many each."""
    if not is_project(folder):
        with TemporaryDirectory(dir=folder.parent) as scratch:
            with Project.create(Path(scratch) / "ground", TILE_SIZE) as project:
                for number in range(1 + TEST_SURVEYS):
                    progress.advance("Simulating a survey", number / (1 + TEST_SURVEYS))
                    scene = f"test {number}" if number else POOL_SCENE
                    count, own_seed = tiles // 5 if number else tiles, 100 + 2 * seed
                    own_seed += number and 1 + 100_000 * (number - 1)  # odd, so never a pool's
                    parts = (_town if survey == "town" else _sparse)(own_seed, count)
                    _add(project, scene, list(parts), progress)
                Labeler(project, author="").import_placed([], Completion())
            project.folder.rename(folder)
    return Project(folder)


def _sparse(seed: int, tiles: int) -> Iterator[tuple[Cloud, list[BoxRecord]]]:
    side = math.ceil(tiles**0.5) * TILE_SIZE
    survey = simulate(seed, side, side, DENSITY, SPARSE_MIX)
    yield survey.cloud, survey.boxes


def _town(seed: int, tiles: int) -> Iterator[tuple[Cloud, list[BoxRecord]]]:
    for number in range(math.ceil(tiles * (TILE_SIZE / DISTRICT_SIDE) ** 2)):
        rng, east = np.random.default_rng([seed, number]), 2 * DISTRICT_SIDE * number
        land = District(TOWN_THEMES[number % len(TOWN_THEMES)], DISTRICT_SIDE, rng)
        scan = from_the_air(land, DENSITY, rng)
        yield scan.cloud(f"town {seed} {number}", east), scan.records(TOWN_CLASSES, east=east)


def _add(
    project: Project, scene: str, parts: Sequence[tuple[Cloud, list[BoxRecord]]], progress: Progress
) -> None:
    if failures := import_clouds(project, [cloud for cloud, _ in parts], progress, scene).failures:
        raise LabelerError(failures[0])
    records = [replace(record, scene=scene) for _, boxes in parts for record in boxes]
    Labeler(project, author="").import_placed(place_records(project, scene, records))


class Ground:
    def __init__(self, project: Project, simulated: bool, seed: int) -> None:
        self.folder, self.tile_size = project.folder, project.tile_size
        self.labels: dict[Place, list[Label]] = {}
        self.all_labels = labels = project.labels()
        cells = cells_of(as_array(label.box for label in labels), project.tile_size)
        for label, cell in zip(labels, cells, strict=True):
            self.labels.setdefault((label.scene, cell), []).append(label)
        self._boxes = as_array(label.box for label in labels)
        self._scenes = np.array([label.scene for label in labels])
        # Only there are all the boxes known.
        classes = {label.class_id for label in labels}
        done = [t for t in project.tiles() if t.state is TileState.DONE and classes <= t.done_for]
        names = project.scene_names()
        self.test = (
            [t for t in done if names[t.scene] != POOL_SCENE]
            if simulated
            else self._split(done, seed)
        )
        held = {tile.id for tile in self.test}
        self.pool = [tile for tile in done if tile.id not in held]
        if not self.boxes_in(self.test) or not self.boxes_in(self.pool):
            raise LabelerError(
                f"{project.folder}: a study needs done tiles with boxes in several places."
            )

    def boxes_in(self, tiles: list[Tile]) -> int:
        return sum(not label.doubtful for t in tiles for label in self.labels.get(t.place, ()))

    def near(self, proposal: Proposal) -> list[Label]:
        """The true boxes that may touch it."""
        gaps = np.hypot(*(self._boxes[:, :2] - proposal.box[:2]).T) - reach(self._boxes)
        close = (gaps < reach(np.array(proposal.box))) & (self._scenes == proposal.scene)
        return [self.all_labels[k] for k in np.flatnonzero(close).tolist()]

    def _split(self, done: list[Tile], seed: int) -> list[Tile]:
        """Whole blocks of tiles, so that the test ground seldom adjoins the pool."""
        span = max(round(TEST_BLOCK_METRES / self.tile_size), 1)
        span = span if len(done) > 4 * span**2 else 1
        blocks = {
            tile.id: (tile.scene, tile.cell[0] // span, tile.cell[1] // span) for tile in done
        }
        boxes: Counter[tuple[int, ...]] = Counter()
        for tile in done:
            boxes[blocks[tile.id]] += self.boxes_in([tile])
        chosen, room = set(), TEST_SHARE * boxes.total()
        for block in Random(seed).sample(sorted(boxes), len(boxes)):
            if room > 0:
                chosen.add(block)
                room -= boxes[block]
        return [tile for tile in done if blocks[tile.id] in chosen]
