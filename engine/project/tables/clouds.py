"""The tables of the survey: scenes, clouds, and where each tile's points and terrain are."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from engine.project.database import Database
from engine.survey.coordinates import CoordinateSystem
from engine.survey.scene import Area, Scene, TerrainRef
from engine.survey.screening import Screening
from engine.survey.store import TERRAIN_VERSION, ArrayFolder, Cell, Run
from engine.survey.surface import surface_file
from engine.survey.tiling import StoredCloud


class ImportedCloud(NamedTuple):
    id: int
    scene: int
    name: str
    digest: str
    points: int
    area: Area
    zmin: float
    zmax: float
    path: (
        str  # the file: address that it was imported from, and its size then; if they were recorded
    )
    bytes: int


class CloudTables:
    def __init__(self, db: Database) -> None:
        self._db, self.tile_size = db, db.value("SELECT tile_size FROM project")

    def all(self) -> list[ImportedCloud]:
        columns = "id, scene, name, digest, points, xmin, ymin, xmax, ymax, zmin, zmax, path, bytes"
        rows = self._db.rows(f"SELECT {columns} FROM clouds ORDER BY id")
        return [ImportedCloud._make((*r[:5], Area(*r[5:9]), *r[9:])) for r in rows]

    def revision(self) -> int:
        """Rises whenever points, terrain or a coordinate system change. With no cloud, it is 0."""
        return self._db.value("SELECT survey_revision FROM project")

    def scene_names(self) -> dict[int, str]:
        return dict(self._db.rows("SELECT id, name FROM scenes ORDER BY id"))

    def tiles_and_clouds(self) -> list[tuple[int, int]]:
        """A pair of ids for each cloud that gave points to a tile."""
        return self._db.rows("SELECT tile, cloud FROM runs")

    def files(self) -> set[str]:
        rows = self._db.rows("SELECT file FROM clouds UNION SELECT noise_file FROM clouds")
        terrain = [name for (name,) in self._db.rows("SELECT DISTINCT terrain_file FROM tiles")]
        return {*(name for (name,) in rows if name), *terrain, *map(surface_file, terrain)}

    def files_with_old_terrain(self) -> list[str]:
        query = "SELECT file FROM clouds WHERE terrain_version < ? ORDER BY id"
        return [name for (name,) in self._db.rows(query, TERRAIN_VERSION)]

    def load_scenes(self, arrays: ArrayFolder) -> dict[int, Scene]:
        """A copy that the caller may change."""
        columns = "id, name, shared, crs, xy_unit, z_unit, meridian"
        scenes = {
            key: Scene(key, name, CoordinateSystem(*rest), bool(shared), self.tile_size, arrays)
            for key, name, shared, *rest in self._db.rows(f"SELECT {columns} FROM scenes")
        }
        for scene, column, row, terrain_file, terrain_row, *run in self._db.rows(
            "SELECT tiles.scene, col, row, terrain_file, terrain_row, file, start, length,"
            " has_ground, normalised, noise_file"
            " FROM runs JOIN tiles ON tiles.id = tile JOIN clouds ON clouds.id = cloud"
        ):
            file, start, length, has_ground, normalised, noise_file = run
            runs = scenes[scene].runs.setdefault((column, row), [])
            runs.append(Run(file, start, length, bool(has_ground), bool(normalised), noise_file))
            scenes[scene].terrain[column, row] = TerrainRef(terrain_file, terrain_row)
        return scenes

    def store_terrain(self, scene: Scene, things: Mapping[Cell, bytes]) -> None:
        """Adds the scene, and those of the tiles that are new."""
        self._revise()
        system = scene.system
        self._db.rows(
            "INSERT OR IGNORE INTO scenes VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(scene.id, scene.name, scene.shared),
            *(system.crs, system.xy_unit, system.z_unit, system.meridian),
        )
        # Older SQLite can't drop the two columns that only earlier formats read.
        self._db.many(
            "INSERT INTO tiles (scene, col, row, things, terrain_file, terrain_row, structure,"
            " relief) VALUES (?, ?, ?, ?, ?, ?, 0, 0) ON CONFLICT (scene, col, row) DO UPDATE SET"
            " things = excluded.things,"
            " terrain_file = excluded.terrain_file, terrain_row = excluded.terrain_row",
            ((scene.id, *cell, own, *scene.terrain[cell]) for cell, own in things.items()),
        )

    def store_system(self, scene: int, name: str, system: CoordinateSystem) -> None:
        self._revise()
        self._db.rows(
            "UPDATE scenes SET name = ?, crs = ?, xy_unit = ?, z_unit = ?, meridian = ?"
            " WHERE id = ?",
            *(name, system.crs, system.xy_unit, system.z_unit, system.meridian, scene),
        )

    def store_screening(self, file: str, screening: Screening) -> None:
        self._db.rows(
            "UPDATE clouds SET has_ground = ?, normalised = ?, noise_file = ?,"
            " terrain_version = ? WHERE file = ?",
            *(screening.has_ground, screening.normalised, screening.noise_file),
            *(TERRAIN_VERSION, file),
        )

    def add_cloud(self, scene: int, source: Path, digest: str, stored: StoredCloud) -> None:
        db = self._db
        found = (source.resolve().as_uri(), source.stat().st_size) if source.is_file() else ("", 0)
        db.rows(
            "INSERT INTO clouds (scene, name, digest, file, points, has_ground,"
            " xmin, ymin, zmin, xmax, ymax, zmax, path, bytes)"
            " VALUES (?, ?, ?, ?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(scene, source.name, digest, stored.file, stored.points, *stored.bounds, *found),
        )
        self.store_screening(stored.file, stored.screening)
        cloud, at = (
            db.value("SELECT last_insert_rowid()"),
            "WHERE scene = ? AND col = ? AND row = ?",
        )
        db.many(
            f"INSERT INTO runs SELECT id, ?, ?, ? FROM tiles {at}",
            ((cloud, run.start, run.length, scene, *cell) for cell, run in stored.runs.items()),
        )
        # With more points, a tile's mark and score lapse.
        db.many(
            f"UPDATE tiles SET points = points + ? {at}",
            ((run.length, scene, *cell) for cell, run in stored.runs.items()),
        )
        db.rows("DELETE FROM passes WHERE tile IN (SELECT tile FROM runs WHERE cloud = ?)", cloud)

    def _revise(self) -> None:
        self._db.rows("UPDATE project SET survey_revision = survey_revision + 1")
