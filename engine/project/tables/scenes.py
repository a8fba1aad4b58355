"""Changes to a scene that is already stored."""

from engine.project.database import Database
from engine.survey.coordinates import CoordinateSystem


def update_scene(db: Database, scene: int, name: str, system: CoordinateSystem) -> None:
    db.rows(
        "UPDATE scenes SET name = ?, crs = ?, xy_unit = ?, z_unit = ?, meridian = ? WHERE id = ?",
        *(name, system.crs, system.xy_unit, system.z_unit, system.meridian, scene),
    )
