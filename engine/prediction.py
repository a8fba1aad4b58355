"""Runs a round's model over tiles, here or on a cluster.

torch takes seconds to import, so the detector is imported only once there is work for it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from engine.cluster import HERE, Workers
from engine.errors import LabelerError
from engine.evaluation.trial import Trial, make_trial, trial_places
from engine.geometry.box import reach
from engine.journal import Journal, Part
from engine.progress import Progress, Stage
from engine.project import check_tiles, results
from engine.project.project import Project
from engine.project.records import Label, Tile
from engine.project.round_records import Round
from engine.settings import Detecting
from engine.survey.blocks import Block, Blocks, Front, Place
from engine.survey.scene import Scene
from engine.uncertainty.merging import Merged

BOXES_AT_ONCE = 20_000
RIVAL_REACH = 4  # in a box's half diagonals: no rival's centre lies farther off

Result = TypeVar("Result")


class Predictor(NamedTuple):
    project: Project
    record: Round
    progress: Progress
    workers: Workers = HERE

    @property
    def model_file(self) -> Path:
        return results.model_path(self.project, self.record)

    def passes(self, tiles: Sequence[Tile]) -> Iterator[dict[int, bytes]]:
        """For each block, its tiles' passes as they are stored, by id."""
        from engine.detector.inference import passes_by_tile

        by_place, size = {tile.place: tile for tile in tiles}, self.project.tile_size
        work = partial(passes_by_tile, self.model_file, self.record.sampling, self.record.seed)
        for found in self._run(work, self._blocks(self.project.scenes(), by_place), Stage.SCORING):
            yield {
                by_place[place].id: results.pack_passes(by_place[place], size, detections)
                for place, detections in found.items()
            }

    def all_boxes(
        self,
        scenes: Mapping[int, Scene],
        detecting: Detecting,
        journal: Journal | None,
        places: Sequence[Place] | None = None,
    ) -> Iterator[Merged]:
        """The scenes' boxes, a stretch of ground at a time. Blocks in the journal aren't run."""
        everywhere = ((key, cell) for key, scene in scenes.items() for cell in scene.runs)
        blocks = self._blocks(scenes, everywhere if places is None else places)
        fronts = blocks.sweep()

        def parts(done: int) -> Iterator[Part]:
            return ([*vars(found).values()] for found in self._boxes(blocks, detecting, done))

        found = (Merged(*part) for part in (journal.resume(parts) if journal else parts(0)))
        return join_in_turn(zip(found, fronts, strict=True), len(self.record.class_ids))

    def trial(self, tiles: Sequence[Tile], labels: Sequence[Label], detecting: Detecting) -> Trial:
        scenes = self.project.scenes()
        blocks = self._blocks(scenes, trial_places(scenes, tiles, labels))
        found = Merged.join(list(self._boxes(blocks, detecting)), len(self.record.class_ids))
        return make_trial(found, self.record.class_ids, tiles, labels, self.project.tile_size)

    def check_trial(
        self, tiles: Sequence[Tile], labels: Sequence[Label], detecting: Detecting
    ) -> Trial:
        """On finished check tiles, each weighted by its chance of having been drawn."""
        weights = check_tiles.weights(self.project, tiles)
        return self.trial(tiles, labels, detecting)._replace(
            weights=weights, taught_scores=self.record.taught_scores
        )

    def _boxes(self, blocks: Blocks, detecting: Detecting, done: int = 0) -> Iterator[Merged]:
        from engine.detector.inference import merged_boxes

        wanted, trained = detecting.sampling, self.record.sampling
        if wanted.source not in ("augmentation", trained.source):
            raise LabelerError(
                f"The model was trained for {trained.source}, so it has no {wanted.source} passes."
            )
        work = partial(merged_boxes, self.model_file, detecting, self.record.seed)
        return self._run(work, blocks, Stage.DETECTING, done)

    def _blocks(self, scenes: Mapping[int, Scene], places: Iterable[Place]) -> Blocks:
        from engine.detector.inference import cell_sizes

        return Blocks(scenes, places, cell_sizes(self.model_file))

    def _run(
        self, work: Callable[[Block], Result], blocks: Blocks, stage: str, done: int = 0
    ) -> Iterator[Result]:
        from engine.detector.device import BLOCKS_AT_ONCE

        def waiting() -> None:
            self.progress.advance(stage, done / len(blocks))

        for result in self.workers.map(work, islice(blocks, done, None), waiting, BLOCKS_AT_ONCE):
            done += 1
            yield result


def join_in_turn(blocks: Iterable[tuple[Merged, Front]], classes: int) -> Iterator[Merged]:
    """As `Merged.join`, holding back only the boxes that a later block's could still rival."""
    held, fresh = list[Merged](), 0
    for found, front in blocks:
        held.append(found)
        if (fresh := fresh + len(found) + 1) >= BOXES_AT_ONCE:
            found = Merged.join(held, classes)
            corners = found.boxes[:, :2] + RIVAL_REACH * reach(found.boxes)[:, None]
            settled = front.has_passed(found.groups, corners)
            held, fresh = [found[~settled]], 0
            yield found[settled]
    yield Merged.join(held, classes)
