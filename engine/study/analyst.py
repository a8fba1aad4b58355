"""A stand-in for the analyst, who knows the true boxes and pays for each thing that it does."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.geometry.box import as_array
from engine.geometry.overlap import iou_with, same_object
from engine.labeler import Labeler
from engine.project.records import Label, Proposal, Tile
from engine.selection.proposals import unanswered
from engine.selection.work import ANSWER_SECONDS, BOX_SECONDS, TILE_SECONDS
from engine.study.ground import Ground

GOOD_FIT = 0.6  # the 3D IoU from which a proposal looks right as it is


@dataclass
class Work:
    tiles: int = 0
    boxes: int = 0  # drawn, accepted in a tile or corrected; doubtful ones too
    answers: int = 0  # rejections in tiles, and all answers on the review page

    @property
    def seconds(self) -> float:
        return TILE_SECONDS * self.tiles + BOX_SECONDS * self.boxes + ANSWER_SECONDS * self.answers


class Analyst:
    """It sees only the proposals that the window would show, and judges them by the truth."""

    def __init__(self, labeler: Labeler, ground: Ground, work: Work) -> None:
        self.labeler, self.ground, self.work = labeler, ground, work

    def label(self, tile: Tile) -> None:
        """Boxes each object that has no box yet, rejects what is still proposed, and finishes."""
        labeler = self.labeler
        with labeler.step("label a tile"):
            there = labeler.labels_near(tile)
            for true in self.ground.labels.get(tile.place, ()):
                if not _has_box(true, there):
                    labeler.add(tile, true.box, true.class_id, true.doubtful)
                    self.work.boxes += 1
            wrong = [k for k in labeler.proposals(tile) if not self._in_doubt(k)]
            # One on a neighbour's object, just over the edge, is no mistake.
            wrong = [k for k in wrong if unanswered([k], self.ground.near(k))]
            labeler.reject(wrong)
            labeler.finish(tile)
        self.work.tiles += 1
        self.work.answers += len(wrong)

    def review(self, proposal: Proposal) -> None:
        """Accepts a good box as it is, corrects a poor one, and passes over what is doubtful."""
        self.work.answers += 1
        sure = [true for true in self.ground.near(proposal) if not true.doubtful]
        fits = iou_with(proposal.box, as_array(true.box for true in sure))
        if sure and same_object(fits.max(), sure[fits.argmax()].class_id == proposal.class_id):
            true = sure[fits.argmax()]
            self.work.boxes += bool(fits.max() < GOOD_FIT)
            box = true.box if fits.max() < GOOD_FIT else None
            self.labeler.accept([proposal], true.class_id, box)
        elif self._in_doubt(proposal):
            self.labeler.pass_over([proposal])
        else:
            self.labeler.reject([proposal])

    def _in_doubt(self, proposal: Proposal) -> bool:
        return any(
            true.doubtful
            and true.class_id == proposal.class_id
            and true.box.covers(proposal.box[:2])
            for true in self.ground.near(proposal)
        )


def _has_box(true: Label, labels: Sequence[Label]) -> bool:
    alike = as_array(k.box for k in labels if k.class_id == true.class_id)
    return bool((iou_with(true.box, alike) >= GOOD_FIT).any())
