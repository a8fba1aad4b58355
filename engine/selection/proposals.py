"""The model's boxes that are put to the analyst, and what their answers change."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.geometry.box import Box, as_array
from engine.geometry.overlap import nms, overlaps
from engine.project.edits import Edit, mark_tile
from engine.project.project import Project
from engine.project.records import Label, Proposal, Round, Tile, TileState
from engine.uncertainty.detections import Detections
from engine.uncertainty.merging import merge

FAINTEST_PROPOSAL = 0.1
USUAL_CONFIDENCE = 0.3
EDGE = 0.3  # the passes of two tiles may each put an object on the other side of their edge
ANSWERED_IOU = 0.15


def unanswered(
    proposals: Sequence[Proposal], answers: Sequence[Label | Proposal]
) -> list[Proposal]:
    """The proposals that lie on none of the answers."""
    pairs = overlaps(
        as_array(item.box for item in proposals),
        as_array(item.box for item in answers),
        from_top=True,
        groups=(np.array([p.scene for p in proposals]), np.array([a.scene for a in answers])),
    )
    answered = set(pairs.a[pairs.iou >= ANSWERED_IOU].tolist())
    return [proposal for index, proposal in enumerate(proposals) if index not in answered]


def merged_proposals(found: Detections, scene: int, latest: Round) -> list[Proposal]:
    merged = merge(found, latest.sampling.passes, FAINTEST_PROPOSAL)
    # Accepting one of two that overlap would hide the other, so they aren't offered together.
    merged = merged[nms(merged.boxes, merged.scores, ANSWERED_IOU)]
    columns = merged.classes, merged.boxes, merged.scores, merged.deviations
    return [
        Proposal(
            None, scene, latest.class_ids[k], Box(*box), score, latest.id, False, tuple(spread)
        )
        for k, box, score, spread in zip(*(column.tolist() for column in columns), strict=True)
    ]


def proposals_for(project: Project, tile: Tile, merged: Sequence[Proposal]) -> list[Proposal]:
    """What is still open in the tile's core: proposals left from before, then the new ones."""
    scene, classes = project.scenes()[tile.scene], project.classes()
    around = scene.core(tile.cell).grown(scene.tile_size)
    labels = project.centred_in(Label, tile.scene, around)
    stored = project.centred_in(Proposal, tile.scene, around)
    left = unanswered([p for p in stored if not p.answered], [*labels, *_answered(stored)])
    offered = left + unanswered(merged, [*labels, *stored])
    core = scene.core(tile.cell).grown(EDGE)
    return [p for p in offered if core.contains(p.box.x, p.box.y) and p.class_id in classes]


def left_unanswered(project: Project, labels: Sequence[Label]) -> list[Proposal]:
    """Proposals in finished tiles that nobody answered: neither object nor background."""
    stored = project.select(Proposal)
    return unanswered([p for p in stored if not p.answered], [*labels, *_answered(stored)])


def accept(
    proposal: Proposal, class_id: int | None = None, box: Box | None = None, doubtful: bool = False
) -> list[Edit]:
    """Makes a label of the proposal, with the class or the box corrected if given."""
    origin = f"accepted from round {proposal.round}"
    label = Label(None, proposal.scene, class_id or proposal.class_id, box or proposal.box)
    # It is stored as answered, so that it doesn't come back if the label is moved or deleted.
    return [*reject(proposal), Edit(None, replace(label, doubtful=doubtful, origin=origin))]


def reject(proposal: Proposal) -> list[Edit]:
    return [Edit(proposal if proposal.id else None, replace(proposal, answered=True))]


def finish(project: Project, tile: Tile, still_open: Sequence[Proposal]) -> list[Edit]:
    """Marks the tile done, and keeps its unanswered proposals out of the background."""
    kept = [Edit(None, proposal) for proposal in still_open if proposal.id is None]
    return [*kept, mark_tile(tile, TileState.DONE, project.newest_class())]


def _answered(stored: Sequence[Proposal]) -> list[Proposal]:
    return [proposal for proposal in stored if proposal.answered]
