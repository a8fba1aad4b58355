"""The fitter for a click among a project's labels."""

from collections.abc import Sequence

from engine.fitting.box_fitter import BoxFitter
from engine.geometry.box import Box, as_array
from engine.geometry.profile import Profile
from engine.project.project import Project
from engine.project.records import Label, Proposal
from engine.survey.scene import Area

NEIGHBOURHOOD = 16.0


def labels_around(project: Project, scene: int, x: float, y: float) -> list[Label]:
    return project.work.touching(Label, scene, Area.around(x, y, NEIGHBOURHOOD))


def fitter_for(
    project: Project,
    scene: int,
    class_id: int | None,
    taken: Sequence[tuple[Box, int]],
    proposals: Sequence[Proposal] = (),
) -> BoxFitter:
    """For a box of that class, among the `taken` boxes, each with its class."""
    return BoxFitter(
        project.scenes()[scene],
        project.profiles().get(class_id or 0, Profile()),
        project.profile_table.sample(class_id or 0),
        as_array(box for box, _ in taken),
        [other == class_id for _, other in taken],
        [(item.box, item.score) for item in proposals if item.class_id == class_id],
    )
