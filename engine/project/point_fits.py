"""Points in a file are clicks: each gets the box that a click there would."""

import math
from collections.abc import Iterator, Mapping, Sequence

from engine.project.fitters import NEIGHBOURHOOD, fitter_for, labels_around
from engine.project.label_matching import Incoming
from engine.project.project import Project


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
        taken = [(k.box, k.class_id) for k in labels_around(project, row.scene, *spot)]
        taken += [
            (k.box, self._class_ids[k.class_name])
            for k in unstored
            if k.scene == row.scene and math.dist(k.box[:2], spot) < NEIGHBOURHOOD + k.box.dx
        ]
        boxes, boxed = fitter_for(project, row.scene, class_id, taken).click(spot, most=1)
        if boxed is not None and taken[boxed][1] == class_id:
            return row._replace(box=taken[boxed][0])
        return row._replace(box=boxes[0]) if boxes else None
