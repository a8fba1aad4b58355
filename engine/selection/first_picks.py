"""The order of tiles that no model has scored: one of each kind of thing, for the least work."""

from collections.abc import Iterable, Sequence

import numpy as np

from engine.geometry.profile import Profile
from engine.project.records import Tile
from engine.selection.work import BOX_SECONDS, TILE_SECONDS
from engine.survey.surface import KINDS, kinds_like

# Foliage and specks are everywhere, and are less often what is wanted.
INTEREST = np.outer([0.1, 1, 1, 0.3], [1, 0.15, 1, 0.5]).ravel()
BOXES_EACH = np.outer([0.1, 0.6, 1, 2], [1, 0.5, 1, 1]).ravel()  # sure or doubtful
FAMILIAR = 4  # more interest, shared among the kinds that a class's boxes are like
CAR_AREA, NEED = 8.0, 0.3
PRIOR_THINGS = 1.0
PLANNED_TILES, CANDIDATES = 60, 600


def things_in(tiles: Sequence[Tile]) -> np.ndarray:
    """Shape (tiles, KINDS)."""
    return np.frombuffer(b"".join([tile.things for tile in tiles]), np.uint8).reshape(-1, KINDS)


def first_picks(
    pool: Sequence[Tile], finished: Sequence[Tile], profiles: Iterable[Profile]
) -> list[Tile]:
    """Picks the best tile again and again, as if those before it had been labelled."""
    things, seen = things_in(pool).astype(np.float32), things_in(finished).sum(axis=0, dtype=float)
    interest = INTEREST.copy()
    for length, width, height in (profile.size for profile in profiles if profile.size):
        like = kinds_like(length, width, height)
        # A small object shows in few points, so it takes more examples to learn.
        need = FAMILIAR * (CAR_AREA / max(length * width, CAR_AREA)) ** NEED
        interest[like] += need * INTEREST[like] ** 2 / (INTEREST[like] ** 2).sum()
    effort = TILE_SECONDS + BOX_SECONDS * things @ BOXES_EACH

    def worth(rows: np.ndarray | slice) -> np.ndarray:
        return np.log1p(things[rows] / (seen + PRIOR_THINGS)) @ interest / effort[rows]

    order, picked = np.argsort(-worth(slice(None)), kind="stable"), list[int]()
    waiting = order[:CANDIDATES]
    while len(waiting) and len(picked) < PLANNED_TILES:
        picked.append(waiting[best := worth(waiting).argmax()])
        waiting, seen = np.delete(waiting, best), seen + things[picked[-1]]
    return [pool[k] for k in (*picked, *waiting.tolist(), *order[CANDIDATES:].tolist())]
