"""Points in a file are clicks: each gets the box that a click there would."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from engine.geometry.box import as_array
from engine.project.fitters import fitter_for
from engine.project.label_matching import Incoming
from engine.project.project import Project
from engine.project.records import Label
from engine.survey.scene import Area


class PointFitter:
    def __init__(self, project: Project, class_ids: Mapping[str, int]) -> None:
        self._project, self._class_ids = project, class_ids
        self.fitted = self.found_nothing = 0

    def with_boxes(self, rows: Sequence[Incoming]) -> Iterator[list[Incoming]]:
        """In batches that start small, since each fit leans on the boxes that are stored."""
        batch = [row for row in rows if not math.isnan(row.box.dx)]
        for row in (row for row in rows if math.isnan(row.box.dx)):
            if boxed := self._fit(row, batch):
                batch.append(boxed)
                self.fitted += 1
            else:
                self.found_nothing += 1
            if len(batch) > self.fitted // 4:
                yield batch
                batch = []
        yield batch

    def _fit(self, row: Incoming, unstored: Sequence[Incoming]) -> Incoming | None:
        project, class_id, spot = self._project, self._class_ids[row.class_name], row.box[:2]
        area = Area.around(*spot, 0)
        others = [k for k in unstored if k.scene == row.scene and math.dist(k.box[:2], spot) < 100]
        own = [
            k.box for k in project.work.touching(Label, row.scene, area) if k.class_id == class_id
        ]
        own += [k.box for k in others if self._class_ids[k.class_name] == class_id]
        # A second click on an object must not box it twice.
        if boxed := next((box for box in own if box.covers(spot)), None):
            return row._replace(box=boxed)
        fitter = fitter_for(project, row.scene, area, project.profiles()[class_id])
        taken = np.vstack([fitter.taken, as_array(other.box for other in others)])
        box = fitter._replace(taken=taken).at(np.array(spot))
        return box and row._replace(box=box)
