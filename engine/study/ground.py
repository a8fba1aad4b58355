"""The ground for a study: a pool whose labels are known, and separate tiles to test on."""

import math
from collections import Counter
from dataclasses import replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from engine.errors import LabelerError
from engine.geometry.box import as_array
from engine.labeler import Labeler
from engine.progress import Progress
from engine.project.cloud_import import import_clouds
from engine.project.label_import import Completion
from engine.project.placing import place_records
from engine.project.project import Project, is_project
from engine.project.records import Label, Tile, TileState
from engine.survey.blocks import Place
from engine.survey.scene import cells_of
from engine.synthetic.landscape import COUNTRY
from engine.synthetic.survey import simulate

TILE_SIZE = 25.0
DENSITY = 5.0
POOL_MIX = COUNTRY._replace(yards=0.9, hamlets=1.1, variety=2.5)
# With more yards, so that even the rarest class has enough boxes to be measured by.
TEST_MIX = POOL_MIX._replace(yards=4.0)
POOL_SCENE = "pool"
TEST_SURVEYS = 3  # one holds only about 20 boxes of a rare class, too few to rank strategies by
TEST_SHARE = 0.3
TEST_BLOCK_METRES = 96.0


def simulated_ground(folder: Path, seed: int, tiles: int, progress: Progress) -> Project:
    """A pool of about `tiles` tiles, and test surveys of a fifth as many each, all done."""
    if not is_project(folder):
        with TemporaryDirectory(dir=folder.parent) as scratch:
            with Project.create(Path(scratch) / "ground", TILE_SIZE) as project:
                _simulate(project, POOL_SCENE, 2 * seed, tiles, progress)
                for number in range(TEST_SURVEYS):
                    own_seed = 2 * seed + 1 + 100_000 * number  # odd, so never a pool's
                    _simulate(project, f"test {number + 1}", own_seed, tiles // 5, progress)
                Labeler(project, author="").import_placed([], Completion())
            project.folder.rename(folder)
    return Project(folder)


def _simulate(project: Project, scene: str, seed: int, tiles: int, progress: Progress) -> None:
    progress.advance("Simulating a survey", 0.0)
    side, mix = math.ceil(tiles**0.5) * TILE_SIZE, POOL_MIX if scene == POOL_SCENE else TEST_MIX
    survey = simulate(100 + seed, side, side, DENSITY, mix)
    if failures := import_clouds(project, [survey.cloud], progress, scene).failures:
        raise LabelerError(failures[0])
    boxes = place_records(project, scene, [replace(r, scene=scene) for r in survey.boxes])
    Labeler(project, author="").import_placed(boxes)


class Ground:
    def __init__(self, project: Project, simulated: bool, seed: int) -> None:
        self.folder, self.tile_size = project.folder, project.tile_size
        self.labels: dict[Place, list[Label]] = {}
        self.all_labels = labels = project.labels()
        cells = cells_of(as_array(label.box for label in labels), project.tile_size)
        for label, cell in zip(labels, cells, strict=True):
            self.labels.setdefault((label.scene, cell), []).append(label)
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
