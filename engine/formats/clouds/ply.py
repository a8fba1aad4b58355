"""The vertices of a PLY file."""

from pathlib import Path

import numpy as np

from engine.errors import LabelerError
from engine.formats.clouds.cloud import Cloud
from engine.formats.clouds.columns import cloud_of, require_readable_whole


def open_ply(path: Path) -> Cloud:
    from trimesh.exchange.ply import load_ply

    require_readable_whole(path)
    try:
        with path.open("rb") as file:
            loaded = load_ply(file, fix_texture=False, skip_materials=True)
        vertices = loaded["metadata"]["_ply_raw"]["vertex"]
        named = {name: np.asarray(vertices["data"][name]) for name in vertices["properties"]}
        if any(values.dtype == object for values in named.values()):
            raise ValueError("a row is too short")
    except KeyError as error:
        raise LabelerError(f"{path}: it holds no points with x, y and z.") from error
    except (ValueError, IndexError, TypeError, MemoryError, OverflowError) as error:
        raise LabelerError(f"{path}: truncated, damaged or not PLY ({error}).") from error
    return cloud_of(path, named, vertices["length"])
