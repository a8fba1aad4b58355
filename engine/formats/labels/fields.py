"""Tells which columns of a table or a layer hold the box and the class."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from engine.errors import LabelerError
from engine.formats.labels.driver import ReadOptions
from engine.formats.labels.records import KNOWN_COLUMNS, MEASURES

CLASS_FIELDS = ("class", "classname", "label", "category", "type")
_SPELLINGS = {
    "x": "x cx centerx centrex xcenter xcentre centroidx posx easting east lon longitude",
    "y": "y cy centery centrey ycenter ycentre centroidy posy northing north lat latitude",
    "z": "z cz centerz centrez zcenter zcentre centroidz posz",
    "dx": "dx length l sizex dimx",
    "dy": "dy width w sizey dimy",
    "dz": "dz height h sizez dimz",
    "yaw": "yaw heading rotation rotationz rotz rz theta angle yawrad headingrad",
}


def box_columns(names: Iterable[str]) -> dict[str, str]:
    """For each of the box's parameters that has a column, that column. Our own name wins."""
    plain = {_plain(name): name for name in names}
    found = {
        ours: next((plain[word] for word in words.split() if word in plain), None)
        for ours, words in _SPELLINGS.items()
    }
    return {ours: name for ours, name in found.items() if name}


def usual_class_field(names: Iterable[str]) -> str | None:
    plain = {_plain(name): name for name in names}
    return next((plain[word] for word in CLASS_FIELDS if word in plain), None)


def class_candidates(names: Iterable[str]) -> list[str]:
    """Those of the fields that could hold a class."""
    others = {*KNOWN_COLUMNS, *MEASURES} - {"class"}
    return [name for name in names if name.lower() not in others]


def choose_class_field(
    path: Path, names: Collection[str], candidates: Collection[str], options: ReadOptions
) -> str | None:
    """None if the class comes from the options, or if no field could hold one."""
    choices = ", ".join(candidates) or "there is none"
    if wanted := options.class_field:
        if chosen := next((name for name in names if name.lower() == wanted.lower()), None):
            return chosen
        raise LabelerError(f"{path}: no field is called {wanted}. For --class-field: {choices}.")
    if options.class_name:
        return None
    if (usual := usual_class_field(names)) or not candidates:
        return usual
    raise LabelerError(
        f"{path}: no field is called class. Name one with --class-field ({choices}), "
        "or give every box one class with --class."
    )


def _plain(name: str) -> str:
    """Only units that are ours are dropped, so that `yaw (deg)` is never read as radians."""
    return re.sub(r"[(\[](m|rad)[)\]]|[\s_.#/-]", "", name.lower())
