"""Draws points with VTK into an image.

VTK renders off screen and Qt paints the result. That avoids VTK's Qt widget, which is reported to
fail on Wayland, macOS and mixed-DPI screens, and lets a box move without redrawing the points.
"""

import numpy as np
import vtkmodules.vtkRenderingOpenGL2  # noqa: F401  (registers the OpenGL back end)
from PySide6.QtGui import QImage
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints, vtkUnsignedCharArray
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkRenderingCore import (
    vtkActor,
    vtkPointGaussianMapper,
    vtkRenderer,
    vtkRenderWindow,
)

from local_gui.views.camera import Camera
from local_gui.views.colours import BACKGROUND

MOVING_POINTS = 80_000
DEPTH = 1500.0
POINT_PIXELS = (1.5, 7.0)


class CloudRenderer:
    def __init__(self) -> None:
        self._renderer = vtkRenderer()
        self._renderer.SetBackground(*(channel / 255 for channel in BACKGROUND))
        self._renderer.GetActiveCamera().ParallelProjectionOn()
        self._window = vtkRenderWindow()
        self._window.SetOffScreenRendering(True)
        self._window.SetMultiSamples(0)
        self._window.SwapBuffersOff()
        self._window.AddRenderer(self._renderer)
        self._full, self._thinned = self._new_actor(), self._new_actor()
        self._pixels = vtkUnsignedCharArray()
        self._origin, self._spacing, self._stride = np.zeros(3), 1.0, 1

    @property
    def thins(self) -> bool:
        """Whether a frame drawn while moving leaves points out."""
        return self._stride > 1

    def set_points(
        self, xyz: np.ndarray, colours: np.ndarray, origin: np.ndarray, spacing: float
    ) -> None:
        """`xyz` is float32 and counts from `origin`."""
        self._origin, self._spacing = origin, spacing
        self._stride = len(xyz) // MOVING_POINTS + 1
        for actor, stride in ((self._full, 1), (self._thinned, self._stride)):
            points, data = vtkPoints(), vtkPolyData()
            points.SetData(numpy_to_vtk(np.ascontiguousarray(xyz[::stride])))
            data.SetPoints(points)
            data.GetPointData().SetScalars(numpy_to_vtk(np.ascontiguousarray(colours[::stride])))
            actor.GetMapper().SetInputData(data)

    def render(self, camera: Camera, pixel_ratio: float, moving: bool) -> QImage:
        width, height = (max(round(side * pixel_ratio), 1) for side in camera.size)
        thin = moving and self.thins
        self._full.SetVisibility(not thin)
        self._thinned.SetVisibility(thin)
        size = 0.85 * self._spacing * camera.scale * (self._stride**0.5 if thin else 1)
        actor = self._thinned if thin else self._full
        actor.GetProperty().SetPointSize(round(float(np.clip(size, *POINT_PIXELS)) * pixel_ratio))

        _, up, towards = camera.axes
        focus, lens = camera.focus - self._origin, self._renderer.GetActiveCamera()
        lens.SetFocalPoint(*focus)
        lens.SetPosition(*(focus + towards * DEPTH))
        lens.SetViewUp(*up)
        lens.SetClippingRange(1.0, 2 * DEPTH)
        lens.SetParallelScale(camera.size[1] / 2 / camera.scale)
        self._window.SetSize(width, height)
        self._window.Render()

        self._window.GetRGBACharPixelData(0, 0, width - 1, height - 1, 0, self._pixels, 0)
        upside_down = QImage(
            vtk_to_numpy(self._pixels), width, height, QImage.Format.Format_RGBX8888
        )
        image = upside_down.flipped().convertToFormat(QImage.Format.Format_RGB32)
        image.setDevicePixelRatio(pixel_ratio)
        return image

    def close(self) -> None:
        self._window.Finalize()

    def _new_actor(self) -> vtkActor:
        # With no scale, this mapper draws plain points and needs no cell array.
        mapper, actor = vtkPointGaussianMapper(), vtkActor()
        mapper.SetScaleFactor(0)
        mapper.EmissiveOff()
        mapper.SetColorModeToDirectScalars()
        actor.SetMapper(mapper)
        actor.GetProperty().LightingOff()
        self._renderer.AddActor(actor)
        return actor
