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
from engine.evaluation.trial import Trial, make_trial
from engine.journal import Journal
from engine.progress import Progress
from engine.project import results
from engine.project.project import Project
from engine.project.records import Label, Round, Tile
from engine.settings import Detecting
from engine.survey.blocks import Block, Blocks, Place
from engine.survey.scene import Scene
from engine.uncertainty.merging import Merged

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
        for found in self._run(work, self.project.scenes(), by_place, "Scoring tiles"):
            yield {
                by_place[place].id: results.pack_passes(by_place[place], size, detections)
                for place, detections in found.items()
            }

    def boxes(
        self,
        scenes: Mapping[int, Scene],
        places: Iterable[Place],
        detecting: Detecting,
        journal: Journal | None = None,
    ) -> Merged:
        from engine.detector.inference import merged_boxes

        wanted, trained = detecting.sampling, self.record.sampling
        if wanted.source not in ("augmentation", trained.source):
            raise LabelerError(
                f"The model was trained for {trained.source}, so it has no {wanted.source} passes."
            )
        work = partial(merged_boxes, self.model_file, detecting, self.record.seed)
        parts = journal.blocks if journal else []
        for part in self._run(work, scenes, places, "Detecting", done=len(parts)):
            journal.add(part) if journal else parts.append(part)
        return Merged.join(parts, len(self.record.class_ids))

    def trial(self, tiles: Sequence[Tile], labels: Sequence[Label], detecting: Detecting) -> Trial:
        found = self.boxes(self.project.scenes(), [tile.place for tile in tiles], detecting)
        return make_trial(found, self.record.class_ids, tiles, labels, self.project.tile_size)

    def _run(
        self,
        work: Callable[[Block], Result],
        scenes: Mapping[int, Scene],
        places: Iterable[Place],
        stage: str,
        done: int = 0,
    ) -> Iterator[Result]:
        from engine.detector.device import BLOCKS_AT_ONCE
        from engine.detector.inference import cell_size

        blocks = Blocks(scenes, places, cell_size(self.model_file))

        def waiting() -> None:
            self.progress.advance(stage, done / len(blocks))

        for result in self.workers.map(work, islice(blocks, done, None), waiting, BLOCKS_AT_ONCE):
            done += 1
            yield result
