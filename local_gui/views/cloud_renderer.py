"""Draws points with VTK into an image.

VTK renders off screen and Qt paints the result. That avoids VTK's Qt widget, which is reported to
fail on Wayland, macOS and mixed-DPI screens, and lets a box move without redrawing the points.
"""

import numpy as np
import vtkmodules.vtkRenderingOpenGL2  # noqa: F401  (registers the OpenGL back end)
from PySide6.QtGui import QImage
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkFloatArray, vtkPoints, vtkUnsignedCharArray
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkRenderingCore import (
    vtkActor,
    vtkPointGaussianMapper,
    vtkRenderer,
    vtkRenderWindow,
)

from engine.errors import LabelerError
from local_gui.drawing.camera import Camera
from local_gui.drawing.colours import BACKGROUND
from local_gui.views.shading import shaded

DEPTH = 1500.0
NO_OPENGL = (
    "OpenGL 3.2 is missing, so points can't be drawn. Install a graphics driver, or on Debian "
    "libgl1-mesa-dri. The other commands need none."
)


class CloudRenderer:
    """Holds points in layers, which can be drawn one over another, a few at a time."""

    def __init__(self) -> None:
        self._renderer = vtkRenderer()
        self._renderer.SetBackground(*(channel / 255 for channel in BACKGROUND))
        self._renderer.GetActiveCamera().ParallelProjectionOn()
        self._window = vtkRenderWindow()
        self._window.SetOffScreenRendering(True)
        self._window.SetMultiSamples(0)
        self._window.SwapBuffersOff()
        self._window.AddRenderer(self._renderer)
        self._window.Initialize()
        if not self._window.GetInitialized():
            raise LabelerError(NO_OPENGL)
        self._actors: list[vtkActor] = []
        self._pixels, self._depths = vtkUnsignedCharArray(), vtkFloatArray()
        self._origin, self._ratio, self._point_pixels = np.zeros(3), 1.0, 1

    def clear(self, origin: np.ndarray) -> None:
        self._origin = origin
        for actor in self._actors:
            actor.GetMapper().SetInputData(vtkPolyData())

    def set_layer(self, number: int, xyz: np.ndarray, colours: np.ndarray) -> None:
        """`xyz` is float32 and counts from the origin."""
        while len(self._actors) <= number:
            self._actors.append(self._new_actor())
        points, data = vtkPoints(), vtkPolyData()
        points.SetData(numpy_to_vtk(np.ascontiguousarray(xyz)))
        data.SetPoints(points)
        data.GetPointData().SetScalars(numpy_to_vtk(np.ascontiguousarray(colours)))
        self._actors[number].GetMapper().SetInputData(data)

    def aim(self, camera: Camera, pixel_ratio: float, point_pixels: float) -> None:
        """Starts a new picture."""
        self._ratio, self._point_pixels = pixel_ratio, max(round(point_pixels * pixel_ratio), 1)
        _, up, towards = camera.axes
        focus, lens = camera.focus - self._origin, self._renderer.GetActiveCamera()
        lens.SetFocalPoint(*focus)
        lens.SetPosition(*(focus + towards * DEPTH))
        lens.SetViewUp(*up)
        lens.SetClippingRange(1.0, 2 * DEPTH)
        lens.SetParallelScale(camera.size[1] / 2 / camera.scale)
        self._window.SetSize(*(max(round(side * pixel_ratio), 1) for side in camera.size))
        self._keep_picture(False)

    def draw(self, layers: range) -> None:
        for number, actor in enumerate(self._actors):
            actor.SetVisibility(number in layers)
            actor.GetProperty().SetPointSize(self._point_pixels)
        self._window.Render()
        self._keep_picture(True)

    def image(self, shading: bool) -> QImage:
        width, height = self._window.GetSize()
        self._window.GetRGBACharPixelData(0, 0, width - 1, height - 1, 0, self._pixels, 0)
        self._window.GetZbufferData(0, 0, width - 1, height - 1, self._depths)
        colours = vtk_to_numpy(self._pixels).reshape(height, width, 4)
        depths = vtk_to_numpy(self._depths).reshape(height, width)
        image = QImage(width, height, QImage.Format.Format_RGB32)
        target = np.frombuffer(image.bits(), np.uint32).reshape(height, width)
        shaded(colours, depths, 2 * DEPTH * shading, self._point_pixels, target)
        image.setDevicePixelRatio(self._ratio)
        return image

    def close(self) -> None:
        self._window.Finalize()

    def _keep_picture(self, keep: bool) -> None:
        self._renderer.SetPreserveColorBuffer(keep)
        self._renderer.SetPreserveDepthBuffer(keep)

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
