"""The fitter for a click among a project's labels."""

from engine.geometry.box import as_array
from engine.geometry.profile import Profile
from engine.project.project import Project
from engine.project.records import Label
from engine.survey.box_fitter import FIRST_RADIUS, BoxFitter
from engine.survey.scene import Area


def fitter_for(project: Project, scene: int, area: Area, profile: Profile) -> BoxFitter:
    """For clicks within the area. It keeps clear of the labels around."""
    around = area.grown(2 * max(profile.size) if profile.size else FIRST_RADIUS)
    taken = as_array(label.box for label in project.work.touching(Label, scene, around))
    return BoxFitter(project.scenes()[scene], profile, taken)
