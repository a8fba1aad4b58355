"""OpenLABEL's tree of coordinate systems, and the way from each to that of the point cloud."""

import re
from collections.abc import Mapping
from copy import copy
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from engine.errors import LabelerError

LIDAR_NAME = re.compile("lidar|velo", re.IGNORECASE)


class Poses:
    def __init__(self, path: Path, root: Mapping[str, Any]) -> None:
        self._path, self._systems = path, root.get("coordinate_systems", {})
        self._moved: dict[tuple[str, str], np.ndarray] = {}
        streams = root.get("streams", {})
        self._lidars = [n for n in self._systems if streams.get(n, {}).get("type") == "lidar"]
        self._lidars = self._lidars or list(filter(LIDAR_NAME.search, self._systems))

    def in_frame(self, transforms: Mapping[str, Any]) -> "Poses":
        """A frame's own transforms overrule the fixed poses."""
        poses = copy(self)
        poses._moved = {}
        for item in transforms.values():
            matrix = _matrix(item["transform_src_to_dst"])
            poses._moved[item["src"], item["dst"]] = matrix
            poses._moved[item["dst"], item["src"]] = np.linalg.inv(matrix)
        return poses

    def to_cloud(self, name: str) -> tuple[str, np.ndarray]:
        """The system that the points are in, and the 4×4 matrix to it from the system `name`.

        That is the lidar's. With no lidar, or several, it is the root of the tree.
        """
        if name not in self._systems or name in self._lidars:
            return name, np.eye(4)
        if str(self._systems[name].get("type")).startswith("geo"):
            return name, np.eye(4)  # on the map, as a survey's points are
        way = self._ancestry(name)
        if len(self._lidars) == 1 and (other := self._ancestry(self._lidars[0]))[-1] == way[-1]:
            common = next(system for system in way if system in other)
            return other[0], np.linalg.inv(self._up(other, common)) @ self._up(way, common)
        return way[-1], self._up(way, way[-1])

    def _ancestry(self, name: str) -> list[str]:
        way = [name]
        while parent := self._systems.get(way[-1], {}).get("parent"):
            if parent in way:
                raise LabelerError(
                    f"{self._path}: the coordinate system {parent} is its own parent."
                )
            way.append(parent)
        return way

    def _up(self, way: list[str], top: str) -> np.ndarray:
        matrix = np.eye(4)
        for child, parent in pairwise(way[: way.index(top) + 1]):
            if (step := self._moved.get((child, parent))) is None:
                step = _matrix(self._systems[child].get("pose_wrt_parent"))
            matrix = step @ matrix
        return matrix


def _matrix(pose: Any) -> np.ndarray:
    """Files from before version 1.0 give the sixteen numbers bare."""
    matrix = np.eye(4)
    if not pose:
        return matrix
    if isinstance(pose, list) or "matrix4x4" in pose:
        return np.array(pose if isinstance(pose, list) else pose["matrix4x4"], float).reshape(4, 4)
    if "quaternion" in pose:
        turn = Rotation.from_quat(pose["quaternion"])
    else:
        turn = Rotation.from_euler(pose.get("sequence", "ZYX").upper(), pose["euler_angles"])
    matrix[:3, :3], matrix[:3, 3] = turn.as_matrix(), pose["translation"]
    return matrix
