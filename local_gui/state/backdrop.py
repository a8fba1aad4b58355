"""What lies under the work: each scene's surface, orthophotos and reference layers."""

from collections.abc import Sequence
from threading import Lock

from engine.project.layers import PlacedLayers
from engine.project.records import MapLayer
from engine.survey.overview import Overview
from engine.survey.scene import Scene


class Backdrop:
    """Each part is read when it is first wanted, by whichever thread wants it."""

    def __init__(self) -> None:
        self.layers: list[MapLayer] = []
        self._overviews: dict[int, Overview] = {}
        self._placed: dict[int, tuple[list[MapLayer], PlacedLayers]] = {}
        self._locks = Lock(), Lock()

    def use(self, layers: Sequence[MapLayer]) -> bool:
        """Whether they differ from those in use."""
        changed, self.layers = self.layers != layers, list(layers)
        return changed

    def overview(self, scene: Scene) -> Overview:
        with self._locks[0]:
            if scene.id not in self._overviews or self._overviews[scene.id].scene is not scene:
                self._overviews[scene.id] = Overview(scene)
            return self._overviews[scene.id]

    def placed(self, scene: Scene) -> PlacedLayers:
        with self._locks[1]:
            if (ready := self.ready(scene)) is None:
                layers = self.layers
                self._placed[scene.id] = layers, (ready := PlacedLayers(scene, layers))
            return ready

    def ready(self, scene: Scene) -> PlacedLayers | None:
        """Never waits for a file."""
        layers, placed = self._placed.get(scene.id, (None, None))
        return placed if placed and layers == self.layers and placed.scene is scene else None
