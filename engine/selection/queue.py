"""The order in which the open tiles are offered."""

from collections import Counter
from collections.abc import Iterable

from engine.geometry.profile import Profile, Support
from engine.project.records import Reason, Tile, TileState

RELIEF_BAND = 0.5
FAMILIAR_WEIGHT = 4


def queue(tiles: Iterable[Tile], profiles: Iterable[Profile]) -> list[Tile]:
    """By score. With none, by their object-sized relief: varied, but mostly at a class's height."""
    pool = sorted((t for t in tiles if t.state is TileState.OPEN), key=lambda t: -t.structure)
    heights = [p.size.height for p in profiles if p.size and p.stands_on is Support.GROUND]
    # A smooth top lies a little below the box's.
    familiar = {share * height // RELIEF_BAND for height in heights for share in (0.8, 1)}
    alike: Counter[float] = Counter()

    def priority(tile: Tile) -> tuple[float, float]:
        alike[band := tile.relief // RELIEF_BAND] += 1
        weight = FAMILIAR_WEIGHT if band in familiar else 1
        return -(tile.score or 0.0), -weight * tile.structure / alike[band]

    return sorted(pool, key=priority)


def reason(tile: Tile) -> Reason:
    """Why an open tile stands where it does."""
    if tile.is_check:
        return Reason.CHECK_TILE
    if tile.score is not None:
        return tile.reason
    return Reason.RAISED_SHAPES if tile.structure else Reason.EXPLORATION
