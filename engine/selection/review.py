"""The proposals, from across the survey, whose answers would teach most."""

from collections.abc import Sequence

import numpy as np

from engine.project.project import Project
from engine.project.records import Answer, Label, Proposal, Tile
from engine.project.results import read_passes
from engine.selection import proposals, strategy
from engine.survey.scene import Area

PAGE = 20
TILES_READ = 600  # half from the head of the queue, and half from all along it
FAINTEST = 0.2
SURE_WORTH = 0.3
SAME_TILE_DISCOUNT = 0.6  # neighbours are often near-copies


def to_review(project: Project, queue: Sequence[Tile], count: int) -> list[Proposal]:
    """Picks the best again and again, as if those before it had been answered."""
    with project.transaction(write=False):
        if (record := project.current_round()) is None:
            return []
        pool, half = [t for t in queue if t.score is not None], TILES_READ // 2
        pool = pool[:half] + pool[half :: len(pool) // TILES_READ + 1]
        # Read again, since another window may have made a check tile of one.
        tiles = [t for t in project.tiles_with_ids([t.id for t in pool]) if not t.is_check]
        found = proposals.offered(read_passes(project, record, tiles)[0], record)
        cells = np.reshape([tile.cell for tile in tiles], (-1, 2))[found.groups]
        kept = (found.boxes[:, :2] // project.tile_size == cells).all(axis=1)
        kept &= np.isin(record.class_ids, list(project.class_ids()))[found.classes]
        found = found[kept & (found.scores >= FAINTEST)]
        offers = proposals.as_proposals(found, [tiles[k].scene for k in found.groups], record)

        scores, counts, classes = found.scores, project.counts_for(record) * 1.0, found.classes
        worth, picked = scores * (SURE_WORTH + 4 * scores * (1 - scores)), list[Proposal]()
        while len(picked) < count and worth.any():
            best = (worth * strategy.class_weights(counts)[classes]).argmax()
            worth[best] = 0
            if answer_to(project, offers[best]) is None:
                picked.append(offers[best])
                counts[classes[best]] += 1
                worth[found.groups == found.groups[best]] *= SAME_TILE_DISCOUNT
        return picked


def answer_to(project: Project, offer: Proposal) -> Answer | None:
    """What the analyst has said of its object: `Answer.NONE` if they passed it over."""
    place = offer.scene, Area.around(*offer.box[:2], max(offer.box[3:5]))
    if not proposals.unanswered([offer], project.work.touching(Label, *place)):
        return Answer.ACCEPTED
    stored = project.work.touching(Proposal, *place)
    return max((k.answer for k in stored if not proposals.unanswered([offer], [k])), default=None)
