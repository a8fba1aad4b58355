"""A whole simulated survey: two crossing flight strips, and the true boxes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from engine.formats.clouds.cloud import Chunk, Cloud, Georeference
from engine.formats.labels.records import BoxRecord
from engine.geometry.box import Box
from engine.synthetic.landscape import COUNTRY, Landscape, Mix
from engine.synthetic.radar import radar_pass
from engine.synthetic.scanner import Strip

# Far from the origin, like a real map, and on the corner of a tile.
EAST, NORTH = 512_000.0, 5_120_000.0
HEADINGS = (0.1, 1.72)


@dataclass(frozen=True)
class SimulatedSurvey:
    cloud: Cloud
    boxes: list[BoxRecord]  # of the seven classes
    trees: list[BoxRecord]


def simulate(
    seed: int,
    width: float,
    depth: float,
    density: float = 14.0,
    mix: Mix = COUNTRY,
    sar: bool = False,
) -> SimulatedSurvey:
    """`width` and `depth` are in metres, and `density` in pulses for each square metre.

    With `sar`, a radar takes the place of the laser scanner.
    """
    land = Landscape(width, depth, np.random.default_rng(seed), mix)

    def strips() -> Iterator[Chunk]:
        for number, heading in enumerate(HEADINGS):
            rng = np.random.default_rng([seed, number + 1])
            flight = land, heading, density / len(HEADINGS), rng
            chunk = radar_pass(*flight) if sar else Strip(*flight).returns().chunk
            yield replace(chunk, x=chunk.x + EAST, y=chunk.y + NORTH)

    identity = f"simulated {'SAR ' if sar else ''}{seed} {width} {depth} {density} {mix}"
    cloud = Cloud(
        "simulated survey", identity, round(width * depth * density), Georeference(), strips
    )

    def record(name: str, box: Box) -> BoxRecord:
        return BoxRecord(name, box._replace(x=box.x + EAST, y=box.y + NORTH))

    boxes = [record(name, box) for name, box in land.objects]
    return SimulatedSurvey(cloud, boxes, [record("tree", box) for box in land.trees])
