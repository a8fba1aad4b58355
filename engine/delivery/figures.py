"""The report's pictures, as SVG with the surface embedded."""

import base64
import io
from collections.abc import Iterable
from html import escape

import numpy as np
import shapely

from engine.geometry.box import Box, footprints, reach
from engine.survey.overview import Overview
from engine.survey.scene import Area

MAP_PIXELS, EXAMPLE_PIXELS = 1100, 150
MOST_OUTLINES = 5000  # more are painted into the picture as dots

Drawn = tuple[np.ndarray, str, bool]  # boxes, their colour, and whether their line is dashed


def survey_map(
    overview: Overview, area: Area, drawn: list[Drawn], regions: Iterable[shapely.Geometry]
) -> str:
    return _figure(overview, area, MAP_PIXELS, drawn, regions, with_scale=True)


def example(overview: Overview, box: Box, drawn: list[Drawn]) -> str:
    area = Area.around(box.x, box.y, 1.5 * float(reach(np.array(box))) + 2)
    return _figure(overview, area, EXAMPLE_PIXELS, drawn, (), with_scale=False)


def _figure(
    overview: Overview,
    area: Area,
    pixels: int,
    drawn: list[Drawn],
    regions: Iterable[shapely.Geometry],
    with_scale: bool,
) -> str:
    from matplotlib.image import imsave

    width, height = area.east - area.west, area.north - area.south
    metres = max(width, height) / pixels
    picture, parts = overview.picture(area, metres), []
    west, south, east, north = picture.area

    def path(rings: Iterable[np.ndarray], style: str) -> str:
        lines = ((ring - (area.west, area.north)) / (metres, -metres) for ring in rings)
        steps = "".join("M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in k) + "Z" for k in lines)
        return f'<path d="{steps}" fill="none" stroke-linejoin="round" {style}/>'

    crowded = sum(len(boxes) for boxes, _, _ in drawn) > MOST_OUTLINES
    for boxes, colour, dashed in drawn:
        boxes = boxes[area.grown(50).holds(boxes[:, 0], boxes[:, 1])]
        if crowded:
            picture.dot(boxes, (*bytes.fromhex(colour[1:]), 255))
        elif len(boxes):
            dashes = ' stroke-dasharray="5 3"' if dashed else ""
            parts.append(
                path(footprints(boxes), f'stroke="{escape(colour)}" stroke-width="1.6"{dashes}')
            )
    rings = shapely.get_rings(
        shapely.get_parts(shapely.simplify(np.array([*regions], object), metres))
    )
    parts.append(path(map(shapely.get_coordinates, rings), 'stroke="#fff" stroke-width="2"'))
    if with_scale:
        length, y = 10 ** np.floor(np.log10(max(width, height) / 4)), height / metres - 14
        parts.append(
            f'<path d="M14 {y:.0f}h{length / metres:.0f}" stroke="#fff" stroke-width="4"/>'
            f'<text x="14" y="{y - 9:.0f}" fill="#fff" font-size="18" stroke="#161a20" '
            'stroke-width="4" paint-order="stroke">'
            f"{length:,.0f} m · north is up</text>"
        )
    imsave(file := io.BytesIO(), picture.pixels, format="png")
    place = (area.north - north) / metres, (east - west) / metres, (north - south) / metres
    return (
        f'<svg role="img" viewBox="0 0 {width / metres:.0f} {height / metres:.0f}">'
        + '<image y="{:.1f}" width="{:.1f}" height="{:.1f}" '.format(*place)
        + f'href="data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"/>'
        + f"{''.join(parts)}</svg>"
    )
