"""The order in which tiles are offered."""

from collections.abc import Iterable
from random import Random

from engine.project.records import Tile, TileState


def queue(tiles: Iterable[Tile]) -> list[Tile]:
    """The open tiles, most uncertain first; among equals, those with most object-sized relief."""
    return sorted(
        (tile for tile in tiles if tile.state is TileState.OPEN),
        key=lambda tile: (-(tile.score or 0.0), -tile.structure, tile.id),
    )


def draw_check_tile(tiles: Iterable[Tile], rng: Random) -> Tile | None:
    """An open tile drawn uniformly, since tiles picked by their score give a biased accuracy."""
    pool = [tile for tile in tiles if tile.state is TileState.OPEN and not tile.is_check]
    return rng.choice(pool) if pool else None


def needs_second_look(tile: Tile, newest_class: int) -> bool:
    """A done tile says nothing about a class that was added after it was finished."""
    return tile.state is TileState.DONE and tile.newest_class < newest_class
