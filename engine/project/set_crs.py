"""Gives a scene its missing or right CRS. No stored point moves, so labels and models stay."""

import math
from dataclasses import replace

import numpy as np

from engine.errors import LabelerError, require_choice
from engine.formats.clouds.cloud import Chunk, Georeference
from engine.project.project import Project
from engine.survey.coordinates import CoordinateSystem, coordinate_system
from engine.survey.projections import is_distorted_at, is_far_outside, same_map
from engine.survey.scene import Scene

UNMOVED_METRES = 0.005
START_AGAIN = "Export the labels as CSV, and import the clouds with --crs into a new project."


def set_crs(project: Project, georeference: Georeference, scene_name: str | None) -> str:
    """Returns a line that says what was done. With no name, the scene must be plain to tell."""
    with project.job(), project.transaction():
        scenes = list(project.scenes().values())
        scene = _chosen(project, scenes, scene_name)
        system, name = _system_for(scene, georeference), scene.name
        # A scene that is called after its system follows it.
        if name == scene.system.name and all(other.name != system.name for other in scenes):
            name = system.name
        project.clouds.store_system(scene.id, name, system)
    message = f"The scene {scene.name} is now in {system.name}."
    if is_far_outside(system.crs, *_middle(scene, system)):
        message += " It lies far outside the area of that system, so check the code."
    return message


def already_imported_note(scene: Scene, cloud: str, georeference: Georeference | None) -> str:
    """For a cloud of this scene that is imported again, perhaps with a CRS."""
    if georeference is None or same_map(_named(scene, georeference).crs, scene.system.crs):
        return f"{cloud}: already imported."
    return (
        f"{cloud}: already imported, so --crs changes nothing. To change the coordinate system "
        f"of its scene, {scene.name}, use set-crs."
    )


def _chosen(project: Project, scenes: list[Scene], name: str | None) -> Scene:
    by_name = {scene.name: scene for scene in scenes}
    if not scenes:
        raise LabelerError(f"{project.folder}: it has no clouds yet. Import them with --crs.")
    if name is not None:
        require_choice("scene", name, by_name)
        return by_name[name]
    likely = [scene for scene in scenes if not scene.system.crs] or scenes
    if len(likely) > 1:
        raise LabelerError(f"{project.folder}: name a scene with --scene: {', '.join(by_name)}.")
    return likely[0]


def _samples(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """Boxes across the scene, in its metres and in the source's coordinates."""
    cells = sorted(scene.runs)
    stored = np.array([[*scene.core(c)[:2], 0, 1, 1, 1, 0] for c in cells[:: len(cells) // 9 + 1]])
    return stored, scene.system.boxes_to_source(stored)


def _middle(scene: Scene, system: CoordinateSystem) -> np.ndarray:
    """In the coordinates of the system's CRS."""
    return np.median(system.to_crs(_samples(scene)[0][:, :2], ""), axis=0)


def _named(scene: Scene, georeference: Georeference) -> CoordinateSystem:
    """The system that an import of the scene's clouds with this CRS would choose."""
    x, y, z = _samples(scene)[1].T[:3]
    return coordinate_system(scene.name, georeference, Chunk(x, y, z, {}))


def _system_for(scene: Scene, georeference: Georeference) -> CoordinateSystem:
    old, new = scene.system, _named(scene, georeference)
    stored, source = _samples(scene)
    if not new.crs:
        raise LabelerError(f"{scene.name}: its coordinates can't be in {georeference.crs_name}.")
    z_unit = georeference.stated_z_unit or old.z_unit
    for what, was, now in (
        ("positions", old.xy_unit, new.xy_unit),
        ("heights", old.z_unit, z_unit),
    ):
        if not math.isclose(was, now):
            raise LabelerError(
                f"{scene.name}: its {what} were imported as {Georeference.unit_name(was)}"
                f", but {georeference.crs_name} is in {Georeference.unit_name(now)}. {START_AGAIN}"
            )
    kept = replace(old, crs=new.crs)
    if old.meridian is None:
        in_degrees = georeference.crs is not None and georeference.crs.is_geographic
        true = new.meridian is None or not (
            in_degrees or is_distorted_at(new.crs, *_middle(scene, kept))
        )
    else:
        true = np.abs(kept.boxes_to_metres(source) - stored).max() < UNMOVED_METRES
    if not true:
        raise LabelerError(
            f"{scene.name}: in {georeference.crs_name}, its stored points would not be true to "
            f"the ground. {START_AGAIN}"
        )
    return kept
