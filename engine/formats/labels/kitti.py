"""KITTI's label_2 and calib: bottom centres in the rectified camera frame."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from engine.errors import LabelerError
from engine.formats.delimited import NUMBER
from engine.formats.labels.driver import FrameDriver, LabelFile
from engine.formats.labels.frames import (
    Frame,
    add_to_split,
    in_folder,
    numbers,
    one_word,
    row_record,
    word_rows,
    write_lines,
)
from engine.formats.labels.labelcloud import dialect_beside
from engine.formats.labels.records import DONT_CARE, BoxRecord, reading
from engine.geometry.box import Box, wrap

# With no camera there is only the swap of axes. An identity would leave the box's up axis wrong.
LIDAR_TO_CAMERA = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0]], float)
CALIBRATION = {
    **{f"P{number}": np.eye(3, 4) for number in range(4)},
    "R0_rect": np.eye(3),
    "Tr_velo_to_cam": LIDAR_TO_CAMERA,
    "Tr_imu_to_velo": np.eye(3, 4),
}


def _recognises(file: LabelFile) -> bool:
    words = file.first_words
    return len(words) in (15, 16) and all(map(NUMBER.fullmatch, words[1:]))


def _read(file: LabelFile) -> list[BoxRecord]:
    # labelCloud has two variants, which look the same as KITTI.
    path, dialect = file.path, dialect_beside(file.path)
    records, rows = [], list(_rows(path))
    to_lidar = _camera_to_lidar(path) if rows and dialect != "kitti_untransformed" else None
    for where, name, (dz, dy, dx, x, y, z, turn, *score) in rows:
        if to_lidar is not None:
            x, y, bottom, _ = (to_lidar @ (x, y, z, 1)).tolist()
            z, turn = bottom + dz / 2, float(wrap(math.pi / 2 * (1 if dialect else -1) - turn))
        extra = {"score": f"{score[0]:g}"} if score else {}
        box = Box(x, y, z, dx, dy, dz, turn)
        records.append(row_record(name, box, where, extra))
    return records


def _write_frame(folder: Path, frame: Frame) -> None:
    lines = []
    # Loaders take the DontCare rows to come last.
    for record in sorted(frame.records, key=lambda record: record.doubtful):
        box = record.box
        x, y, z = LIDAR_TO_CAMERA @ (box.x, box.y, box.bottom, 1)
        turn = float(wrap(-box.yaw - math.pi / 2))
        alpha, score = float(wrap(turn - math.atan2(x, z))), record.extra.get("score", "")
        values = [alpha, 0, 0, 0, 0, box.dz, box.dy, box.dx, x, y, z, turn]
        values += [float(score)] if score.replace(".", "", 1).isdecimal() else []
        lines.append(f"{one_word(record)} 0 0 {numbers(values)}")
    calibration = [f"{key}: {numbers(m.ravel().tolist())}" for key, m in CALIBRATION.items()]
    write_lines(folder / "label_2" / f"{frame.name}.txt", lines)
    write_lines(folder / "calib" / f"{frame.name}.txt", calibration)
    frame.points.astype("<f4").tofile(in_folder(folder / "velodyne" / f"{frame.name}.bin"))
    add_to_split(folder, frame)


def _rows(path: Path) -> Iterator[tuple[str, str, list[float]]]:
    for where, words in word_rows(path):
        if len(words) not in (15, 16):
            raise LabelerError(f"{path}, {where}: KITTI has 15 or 16 columns, not {len(words)}.")
        with reading(Path(f"{path}, {where}"), "KITTI"):
            values = [float(word) for word in words[8:]]
        # KITTI's own DontCare rows are regions of an image, with no box in space.
        if words[0] != DONT_CARE or min(values[:3]) > 0:
            yield where, words[0], values


def _camera_to_lidar(labels: Path) -> np.ndarray:
    path = labels.resolve().parent.parent / "calib" / labels.name
    if not path.is_file():
        raise LabelerError(f"{labels}: KITTI labels need their calibration in {path}.")
    with reading(path, "a KITTI calibration"):
        rows = {words[0].rstrip(":"): words[1:] for _, words in word_rows(path)}
        rectify, to_camera = np.eye(4), np.eye(4)
        rectify[:3, :3] = np.array(rows["R0_rect"], float).reshape(3, 3)
        to_camera[:3] = np.array(rows["Tr_velo_to_cam"], float).reshape(3, 4)
        return np.linalg.inv(rectify @ to_camera)


DRIVER = FrameDriver(read=_read, recognises=_recognises, write_frame=_write_frame)
