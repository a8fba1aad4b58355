"""Opening a project, looking at it, and the steps in which it is changed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import numpy as np

from engine.author import stored_author, tidy_author
from engine.fitting.box_fitter import MOST_CANDIDATES
from engine.geometry.box import Box
from engine.geometry.profile import Profile
from engine.progress import SILENT, Progress
from engine.project import (
    backups,
    edits,
    import_log,
)
from engine.project.backups import Backup
from engine.project.fitters import fitter_for, labels_around
from engine.project.history import Gesture, History, Step
from engine.project.project import Project
from engine.project.records import (
    Change,
    Edit,
    Label,
    ObjectClass,
    PastLabel,
    Proposal,
    Tile,
)
from engine.project.terrain_upgrade import upgrade_terrain
from engine.selection import proposals, ranking
from engine.selection.proposals import USUAL_CONFIDENCE
from engine.selection.queue import queue
from engine.survey.bounds import source_bounds
from engine.survey.scene import Area
from engine.uncertainty.options import Scoring

ClassKey = str | int  # a class's name or its id


class Reading:
    def __init__(self, project: str | Path | Project, author: str | None = None) -> None:
        """With no `author`, work is signed with the name in the user's preferences."""
        self.author = stored_author() if author is None else tidy_author(author)
        self.project = project if isinstance(project, Project) else Project(Path(project))
        self.history = History(self.project)
        self._step: Step | None = None
        import_log.recover(self.project, self.author)

    def close(self) -> None:
        self.project.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def upgrade_terrain(self, progress: Progress = SILENT) -> None:
        """For a project that an earlier version made. Whatever needs the terrain calls this."""
        upgrade_terrain(self.project, progress)

    # Looking

    def tiles(self) -> list[Tile]:
        return self.project.tiles()

    def queue(self, scoring: Scoring | None = None) -> list[Tile]:
        """The open tiles in order: the project's own, or that of another `scoring`."""
        project = self.project
        with project.transaction(write=False):
            tiles, record = project.tiles(), project.current_round()
            if record and scoring and scoring != project.settings().scoring:
                tiles = ranking.rank(project, record, scoring, tiles).applied_to(tiles)
            return queue(tiles, project.profiles().values())

    def core(self, tile: Tile) -> Area:
        """The ground whose boxes the tile owns."""
        return self.project.scenes()[tile.scene].core(tile.cell)

    def bounds(self, tiles: Sequence[Tile]) -> list[list[float]]:
        """West, south, east and north of each tile's core, in its source's own coordinates."""
        result, cells = np.zeros((len(tiles), 4)), np.reshape([t.cell for t in tiles], (-1, 2))
        owners = np.array([tile.scene for tile in tiles])
        for key, scene in self.project.scenes().items():
            result[owners == key] = source_bounds(scene, cells[owners == key])
        return result.tolist()

    def classes(self) -> dict[int, ObjectClass]:
        return self.project.classes()

    def profile(self, kind: ClassKey) -> Profile:
        return self.project.profiles()[self._class(kind).id or 0]

    def labels(self, tile: Tile | None = None) -> list[Label]:
        """All of them, or those that the tile owns."""
        if tile is None:
            return self.project.labels()
        core = self.core(tile)
        return [label for label in self.labels_near(tile) if core.contains(*label.box[:2])]

    def labels_near(self, tile: Tile) -> list[Label]:
        """Those that may reach into the tile, whichever owns them."""
        return self.project.work.touching(Label, tile.scene, self.core(tile))

    def labels_of(self, kind: ClassKey) -> list[Label]:
        return self.project.work.of_class(Label, self._class(kind).id)

    def past_of(self, label_id: str) -> list[PastLabel]:
        """The label's earlier forms, oldest first, each with who changed or deleted it."""
        return self.project.work.past_of(label_id)

    def proposals(self, tile: Tile, min_score: float = USUAL_CONFIDENCE) -> list[Proposal]:
        """The model's boxes in the tile that have no answer yet. A check tile has none."""
        with self.project.transaction(write=False):
            tile = self.project.tile(tile.id)
            fresh = proposals.model_view(self.project, tile)[1]
            offered = proposals.proposals_for(self.project, tile, fresh)
        return [proposal for proposal in offered if proposal.score >= min_score]

    def fit(self, tile: Tile, x: float, y: float, kind: ClassKey | None = None) -> Box | None:
        """The box that a click there would give. None if nothing unboxed stands there."""
        return next(iter(self.candidates(tile, x, y, kind, most=1)), None)

    def candidates(
        self,
        tile: Tile,
        x: float,
        y: float,
        kind: ClassKey | None = None,
        most: int = MOST_CANDIDATES,
    ) -> list[Box]:
        """What a click there could mean, the likeliest first."""
        self.upgrade_terrain()
        class_id = None if kind is None else self._class(kind).id
        taken = [(k.box, k.class_id) for k in labels_around(self.project, tile.scene, x, y)]
        fitter = fitter_for(self.project, tile.scene, class_id, taken, self.proposals(tile, 0))
        return fitter.click((x, y), most).boxes

    # Going back

    @contextmanager
    def step(self, title: str, gesture: Gesture | None = None) -> Iterator[Step]:
        """The edits made within are stored together or not at all, and are one undo step."""
        if self._step:
            yield self._step
            return
        self._step = step = Step(title, gesture=gesture)
        try:
            with self.project.transaction():
                yield step
        finally:
            self._step = None
        if step.change:
            self.history.record(step)

    def undo(self) -> Step | None:
        """Takes back this handle's latest step, if it has one, and returns it."""
        return self.history.undo(self.author) if self.history.past else None

    def redo(self) -> Step | None:
        return self.history.redo(self.author) if self.history.future else None

    def backups(self) -> list[Backup]:
        return backups.backups(self.project)

    def restore_backup(self, backup: Backup) -> None:
        """What it replaces is backed up too."""
        with backups.before_restore(self.project):
            # Unsigned, so that each record comes back with its own author.
            self._store("restore a backup", backups.restoring(self.project, backup))

    def _class(self, kind: ClassKey) -> ObjectClass:
        key = self.project.class_id(kind) if isinstance(kind, str) else kind
        if (found := self.project.work.get(ObjectClass, key)) is None:
            raise edits.Conflict("That class has been removed.")
        return found

    def _commit(self, title: str, change: Change, skipping: bool = False) -> list[Edit]:
        return self._store(title, edits.signed(change, self.author), skipping)

    def _store(self, title: str, change: Change, skipping: bool = False) -> list[Edit]:
        with self.step(title) as step:
            applied = edits.apply(self.project, change, self.author, skipping)
            step.change += applied
        return applied
