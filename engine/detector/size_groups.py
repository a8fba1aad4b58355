"""Sorts the classes into groups of like size, each learned by a network at its own scale.

All of it follows from the labels, so that nobody has to tune it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from engine.detector.cues import helpful_cues
from engine.detector.examples import UNSURE, Examples
from engine.detector.reading import box_as_read
from engine.detector.spec import Anchor, Spec, Symmetry, footprint_likeness
from engine.geometry.profile import CLEARANCE, Support, profile_of
from engine.settings import Settings

CELLS_ACROSS = 11  # the side of a square of the same area as the footprint
CELLS_ALONG_LONGEST = 56
CELL_PER_SPACING = 0.8  # pillars much finer than the points cost time and show nothing more
FINEST_CELLS = (0.05, 0.25)  # in the densest surveys and in the sparsest
# Wide, since classes are told apart best within one softmax: a car and a bus go together.
LIKE_SIZE, LIKE_HEIGHT = 2.4, 2.7
SHARED_ANCHOR_IOU = 0.15
TOPS_TRIED = 200
# Boxes this many times larger or smaller than usual for their class are learned apart.
ODD_SIZE, FEWEST_ODD, ODD_EFFORT = 3.5, 3, 0.5
SMALL_SHARE = 0.08  # any class has a few small boxes, of things cut by an edge or half hidden
RESCALE_PER_ROUND, MAX_RESCALE = 1.2, 1.6
RAISED_SHARE = 0.05  # of a class's boxes, from which it is looked for on roofs too
SPAN_IN_LENGTHS, SMALLEST_SPAN = 1.6, 3.0


class Band(NamedTuple):
    """The boxes of one class that are of like size. Mostly that is all of them."""

    class_index: int
    rows: np.ndarray  # of the examples
    anchor: Anchor
    on_structures: bool
    effort: float = 1.0


class SizeGroup(NamedTuple):
    spec: Spec
    examples: Examples  # with the group's own classes
    effort: float  # its share of the training, against 1 for a whole class


def size_groups(
    examples: Examples, settings: Settings, earlier: Sequence[Spec] = ()
) -> list[SizeGroup]:
    """`earlier` are the networks that training goes on from, with their classes renumbered."""
    groups: list[list[Band]] = []
    for band in sorted(_bands(examples), key=lambda band: -len(band.rows)):
        fitting = [group for group in groups if _belongs(band, group)]
        if fitting:
            min(
                fitting, key=lambda group: _ratio(_size(band.anchor), _size(group[0].anchor))
            ).append(band)
        else:
            groups.append([band])
    return [size_group(examples, group, settings, earlier) for group in groups]


def size_group(
    examples: Examples, bands: Sequence[Band], settings: Settings, earlier: Sequence[Spec] = ()
) -> SizeGroup:
    """The commonest band comes first."""
    anchors: list[Anchor] = []
    for band in bands:
        if all(footprint_likeness(band.anchor, other) < SHARED_ANCHOR_IOU for other in anchors):
            anchors.append(band.anchor)
    bands = sorted(bands, key=lambda band: band.class_index)
    own, lengths = (
        _examples_of(examples, bands),
        [k.anchor.length for k in bands if _is_raised(examples, k)],
    )
    spec = Spec(
        round(_cell(bands, own.spacing(), earlier), 3),
        0.0,
        tuple(anchors),
        tuple(int(np.argmax([footprint_likeness(k.anchor, a) for a in anchors])) for k in bands),
        tuple(band.class_index for band in bands),
        settings.sampling.source,
        settings.backbone,
        helpful_cues(own, form_of(anchors[0]) == "crowns"),
        roof_span=round(max(SPAN_IN_LENGTHS * max(lengths), SMALLEST_SPAN), 1) if lengths else 0.0,
    )
    tops = []
    for rows in (np.flatnonzero(own.classes == number) for number in range(len(bands))):
        boxes = np.array([box_as_read(own, k, spec) for k in rows[:: len(rows) // TOPS_TRIED + 1]])
        tops.append(np.quantile(boxes[:, 2] + boxes[:, 5] / 2, 0.95))
    spec = replace(spec, ceiling=round(max(1.4 * float(max(tops)), 0.5), 2))
    return SizeGroup(spec, own, max(band.effort for band in bands))


def form_of(anchor: Anchor) -> str:
    """Which starter weights suit it."""
    if anchor.width < 1 and anchor.height > 2.5 * anchor.length:
        return "poles"
    if anchor.symmetry == Symmetry.UNTURNED:
        return "crowns"
    return "buildings" if anchor.width > 4.5 and anchor.height > 3 else "objects"


def whole_class(examples: Examples, index: int) -> Band:
    profile, rows = examples.profiles[index], np.flatnonzero(examples.classes == index)
    assert profile.size  # since the class has examples
    return Band(
        index,
        rows,
        _anchor(*profile.size, profile.has_heading),
        profile.stands_on is Support.STRUCTURE,
    )


def _bands(examples: Examples) -> Iterator[Band]:
    for index in np.unique(examples.classes[examples.classes != UNSURE]).tolist():
        whole = whole_class(examples, index)
        sizes, usual = _sizes(examples.boxes[whole.rows]), np.ones(len(whole.rows), bool)
        typical = np.sort(sizes)[len(sizes) // 2]
        small = sizes < typical / ODD_SIZE
        for odd in (sizes > ODD_SIZE * typical, small & (small.mean() > SMALL_SHARE)):
            if np.count_nonzero(odd) >= FEWEST_ODD:
                usual &= ~odd
                yield _resized(examples, whole._replace(rows=whole.rows[odd], effort=ODD_EFFORT))
        yield whole if usual.all() else _resized(examples, whole._replace(rows=whole.rows[usual]))


def _resized(examples: Examples, band: Band) -> Band:
    size = profile_of(examples.boxes[band.rows]).size
    assert size
    return band._replace(anchor=_anchor(*size, examples.profiles[band.class_index].has_heading))


def _belongs(band: Band, group: Sequence[Band]) -> bool:
    own, other = band.anchor, group[0].anchor
    return bool(
        all(band.class_index != member.class_index for member in group)
        and band.on_structures == group[0].on_structures
        and form_of(own) == form_of(other)
        and _ratio(_size(own), _size(other)) < LIKE_SIZE
        and _ratio(own.height, other.height) < LIKE_HEIGHT
    )


def _cell(bands: Sequence[Band], spacing: float, earlier: Sequence[Spec]) -> float:
    def suited(chosen: Sequence[Band]) -> float:
        return max(
            min(_size(band.anchor) for band in chosen) / CELLS_ACROSS,
            max(band.anchor.length for band in chosen) / CELLS_ALONG_LONGEST,
            float(np.clip(CELL_PER_SPACING * spacing, *FINEST_CELLS)),
        )

    # A new class moves the scale only a little in each round, so that the others keep their skill.
    for spec in sorted(earlier, key=lambda spec: _ratio(spec.cell, suited(bands))):
        known = [band for band in bands if band.class_index in spec.class_indices]
        if known and _ratio(suited(known), spec.cell) < MAX_RESCALE:
            return float(
                np.clip(suited(bands), spec.cell / RESCALE_PER_ROUND, spec.cell * RESCALE_PER_ROUND)
            )
    return suited(bands)


def _examples_of(examples: Examples, bands: Sequence[Band]) -> Examples:
    """Other groups' objects are background, but a box that may be one of these teaches nothing."""
    boxes, indices = examples.boxes, [band.class_index for band in bands]
    classes, unsure = np.full(len(boxes), UNSURE), np.zeros(len(boxes), bool)
    for number, band in enumerate(bands):
        classes[band.rows] = number
        sizes = _ratio(_sizes(boxes), _size(band.anchor))
        alike = (sizes < LIKE_SIZE) & (_ratio(boxes[:, 5], band.anchor.height) < LIKE_HEIGHT)
        unsure |= (examples.classes == UNSURE) & (alike | (examples.named == band.class_index))
        unsure |= (examples.classes == band.class_index) & (sizes < 1.5 * ODD_SIZE)
    kept = unsure | (classes != UNSURE)
    done = {place: known[indices] for place, known in examples.done.items()}
    return Examples(
        examples.scenes,
        {place: known for place, known in done.items() if known.any()} or done,
        [examples.profiles[index] for index in indices],
        boxes[kept],
        classes[kept],
        classes[kept],
        examples.box_scenes[kept],
        examples.spots.of_classes(indices),
    )


def _is_raised(examples: Examples, band: Band) -> bool:
    boxes = examples.boxes[band.rows]
    return band.on_structures or np.mean(boxes[:, 2] - boxes[:, 5] / 2 > CLEARANCE) > RAISED_SHARE


def _anchor(length: float, width: float, height: float, has_heading: bool) -> Anchor:
    if not has_heading:
        side = (length * width) ** 0.5
        return Anchor(side, side, height, Symmetry.UNTURNED)
    return Anchor(
        length, width, height, Symmetry.SQUARE if length < 1.2 * width else Symmetry.OBLONG
    )


def _size(anchor: Anchor) -> float:
    return math.sqrt(anchor.length * anchor.width)


def _sizes(boxes: np.ndarray) -> np.ndarray:
    return np.sqrt(boxes[:, 3] * boxes[:, 4])


def _ratio(a: np.ndarray | float, b: float) -> np.ndarray:
    """Of the larger to the smaller."""
    return np.maximum(a / b, b / a)
