"""The order in which the open tiles are offered."""

from collections.abc import Collection, Iterable

from engine.geometry.profile import Profile
from engine.project.records import Reason, Tile, TileState
from engine.selection.first_picks import first_picks


def queue(tiles: Collection[Tile], profiles: Iterable[Profile]) -> list[Tile]:
    """By score. Those with none, or with 0, follow in the order of the things on them."""
    pool = [tile for tile in tiles if tile.state is TileState.OPEN and not tile.outside]
    finished = [tile for tile in tiles if tile.state is TileState.DONE]
    scored = sorted((tile for tile in pool if tile.score), key=lambda tile: -(tile.score or 0))
    return scored + first_picks([tile for tile in pool if not tile.score], finished, profiles)


def reason(tile: Tile) -> Reason:
    """Why an open tile stands where it does."""
    if tile.is_check:
        return Reason.CHECK_TILE
    if tile.score is not None:
        return tile.reason
    return Reason.RAISED_SHAPES if any(tile.things) else Reason.EXPLORATION
