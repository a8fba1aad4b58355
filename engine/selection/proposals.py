"""The model's boxes that are put to the analyst, and what their answers change."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.geometry.box import Box, as_array, reach
from engine.geometry.overlap import SAME_CLASS_IOU, nms, overlaps, same_object
from engine.project import tile_edits
from engine.project.project import Project
from engine.project.records import Answer, ClassIds, Edit, Label, Proposal, Tile
from engine.project.results import read_passes
from engine.project.round_records import Round
from engine.survey.scene import Area
from engine.uncertainty.detections import Detections
from engine.uncertainty.merging import Merged, merge

FAINTEST_PROPOSAL = 0.1
USUAL_CONFIDENCE = 0.3
EDGE = 0.3  # the passes of two tiles may each put an object on the other side of their edge


def unanswered(
    proposals: Sequence[Proposal], answers: Sequence[Label | Proposal]
) -> list[Proposal]:
    """Those that no label of the same object, and no stored proposal of their class, lies on."""
    if not proposals:
        return []
    pairs = overlaps(
        as_array(item.box for item in proposals),
        as_array(item.box for item in answers),
        groups=(np.array([p.scene for p in proposals]), np.array([a.scene for a in answers])),
    )
    answered = set()
    for a, b, iou in zip(*(column.tolist() for column in pairs), strict=True):
        alike = proposals[a].class_id == answers[b].class_id
        if same_object(iou, alike) and (alike or isinstance(answers[b], Label)):
            answered.add(a)
    return [proposal for index, proposal in enumerate(proposals) if index not in answered]


def model_view(project: Project, tile: Tile) -> tuple[Detections, list[Proposal]]:
    """The current round's passes in the tile, and a proposal for each object that they found.

    A check tile is labelled without sight of either.
    """
    with project.transaction(write=False):
        latest = project.current_round()
        if latest is None or project.tile(tile.id).is_check:
            return Detections.join([], classes=1), []
        found = read_passes(project, latest, [tile])[0]
    merged = offered(found, latest)
    return found, as_proposals(merged, [tile.scene] * len(merged), latest)


def offered(found: Detections, record: Round) -> Merged:
    """Accepting one of two that overlap would hide the other, so they aren't offered together."""
    merged = merge(found, record.sampling.passes, FAINTEST_PROPOSAL)
    groups = merged.groups * len(record.class_ids) + merged.classes
    return merged[nms(merged.boxes, merged.scores, SAME_CLASS_IOU, groups)]


def as_proposals(merged: Merged, scenes: Sequence[int], record: Round) -> list[Proposal]:
    columns = merged.classes, merged.boxes, merged.scores, merged.deviations
    return [
        Proposal(None, scene, record.class_ids[k], Box(*box), score, record.id, deviations=(*sd,))
        for scene, k, box, score, sd in zip(scenes, *(c.tolist() for c in columns), strict=True)
    ]


def proposals_for(project: Project, tile: Tile, fresh: Sequence[Proposal]) -> list[Proposal]:
    """What is still open in the tile's core: proposals left from before, then the `fresh` ones."""
    core = project.scenes()[tile.scene].core(tile.cell).grown(EDGE)
    classes = set(filter(tile.asks_for, project.class_ids()))
    left = [p for p in project.work.touching(Proposal, tile.scene, core) if not p.answer]
    left, fresh = (
        [p for p in group if core.contains(p.box.x, p.box.y) and p.class_id in classes]
        for group in (left, fresh)
    )
    if not (left or fresh):
        return []
    around = core.grown(float(reach(as_array(p.box for p in (*left, *fresh))).max()))
    labels = project.work.touching(Label, tile.scene, around)
    stored = project.work.touching(Proposal, tile.scene, around)
    return unanswered(left, [*labels, *_answered(stored)]) + unanswered(fresh, [*labels, *stored])


def without_rejected(
    project: Project, passes: Detections, record: Round | None, scene: int, area: Area
) -> Detections:
    if not (record and len(passes)):
        return passes
    stored = project.work.touching(Proposal, scene, area)
    rejected = [item for item in stored if item.answer is Answer.REJECTED]
    groups = np.array(record.class_ids)[passes.classes], np.array([k.class_id for k in rejected])
    pairs = overlaps(passes.boxes, as_array(item.box for item in rejected), groups=groups)
    return passes[
        np.setdiff1d(range(len(passes)), pairs.a[pairs.iou >= SAME_CLASS_IOU]).astype(int)
    ]


def left_unanswered(stored: Sequence[Proposal], labels: Sequence[Label]) -> list[Proposal]:
    """Proposals that were passed over, in a finished tile or in review. They teach nothing."""
    return unanswered([p for p in stored if not p.answer], [*labels, *_answered(stored)])


def accept(proposal: Proposal, class_id: int | None, box: Box | None, doubtful: bool) -> list[Edit]:
    """Makes a label of the proposal, with the class or the box corrected if given."""
    origin = f"accepted from round {proposal.round}"
    label = Label(
        None, proposal.scene, class_id or proposal.class_id, box or proposal.box, doubtful, origin
    )
    # The answer is stored, so that the proposal doesn't come back if the label is moved or deleted.
    return [answer(proposal, Answer.ACCEPTED), Edit(None, label)]


def answer(proposal: Proposal, given: Answer) -> Edit:
    return Edit(proposal if proposal.id else None, replace(proposal, answer=given))


def finish(
    project: Project,
    tile: Tile,
    classes: ClassIds | None,
    shown: Sequence[Proposal],
    shown_from: float,
) -> tuple[list[Edit], list[Proposal]]:
    """The tile's ground becomes background, but for the unanswered proposals, also returned."""
    # Asking for surer proposals hides the others, but must not make background of them.
    faintest = min(shown_from, USUAL_CONFIDENCE)
    waiting = [
        p
        for p in proposals_for(project, tile, [p for p in shown if p.id is None])
        if p.score >= faintest and (classes is None or p.class_id in classes)
    ]
    kept = [Edit(None, proposal) for proposal in waiting if proposal.id is None]
    return kept + tile_edits.finish_tiles(project, [tile], classes), waiting


def _answered(stored: Sequence[Proposal]) -> list[Proposal]:
    return [proposal for proposal in stored if proposal.answer]
