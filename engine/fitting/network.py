"""The click network. It runs in NumPy, since torch takes seconds to load and a click can't wait."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load

from engine.fitting.code import CODE_SIZE, SHAPES
from engine.fitting.view import CHANNELS, CONTEXT, Picture

WEIGHTS = "click.safetensors"


class Layer(NamedTuple):
    """A convolution. Its weights are stored as (outputs, kernel, kernel, inputs)."""

    inputs: int
    outputs: int
    kernel: int = 1
    stride: int = 1
    padding: int = 0


LAYERS = {
    "context": Layer(CONTEXT, 64),
    "stem": Layer(CHANNELS, 48, 4, 2, 1),
    "stem_context": Layer(64, 48),
    "fine": Layer(48, 48, 3, 1, 1),
    "to_middle": Layer(48, 72, 3, 2, 1),
    "middle_context": Layer(64, 72),
    "middle_1": Layer(72, 72, 3, 1, 1),
    "middle_2": Layer(72, 72, 3, 1, 1),
    "to_coarse": Layer(72, 96, 3, 2, 1),
    "coarse": Layer(96, 96, 3, 1, 1),
    "whole": Layer(96, 224, 4),
    "whole_context": Layer(64, 224),
    "hidden_1": Layer(224, 224),
    "hidden_2": Layer(224, 224),
    "codes": Layer(224, SHAPES * CODE_SIZE),
}


def forward(
    apply: Callable[[str, Any], Any], relu: Callable[[Any], Any], images: Any, context: Any
) -> Any:
    """`apply` runs a layer by name, so the same lines serve NumPy here and torch in training."""
    context = relu(apply("context", context))
    x = relu(apply("stem", images) + apply("stem_context", context))
    x = relu(apply("fine", x) + x)
    x = relu(apply("to_middle", x) + apply("middle_context", context))
    x = relu(apply("middle_2", relu(apply("middle_1", x))) + x)
    x = relu(apply("to_coarse", x))
    x = relu(apply("coarse", x) + x)
    x = relu(apply("whole", x) + apply("whole_context", context))
    x = relu(apply("hidden_2", relu(apply("hidden_1", x))) + x)
    return apply("codes", x)


def predict(pictures: Sequence[Picture]) -> np.ndarray:
    """Shape (pictures, SHAPES, CODE_SIZE)."""
    images = np.stack([picture.image for picture in pictures])
    context = np.stack([picture.context for picture in pictures])[:, None, None]
    codes = forward(_convolve, lambda x: np.maximum(x, 0), images, context)
    return codes.reshape(-1, SHAPES, CODE_SIZE).astype(float)


@cache
def weights() -> dict[str, np.ndarray]:
    stored = load((files("resources") / WEIGHTS).read_bytes())
    return {name: values.astype(np.float32) for name, values in stored.items()}


def _convolve(name: str, x: np.ndarray) -> np.ndarray:
    _, outputs, kernel, stride, padding = LAYERS[name]
    if padding:
        x = np.pad(x, ((0, 0), (padding, padding), (padding, padding), (0, 0)))
    windows = sliding_window_view(x, (kernel, kernel), (1, 2))[:, ::stride, ::stride]
    kernels = weights()[f"{name}.weight"].reshape(outputs, -1)
    rows = np.moveaxis(windows, 3, -1).reshape(-1, kernels.shape[1])
    return (rows @ kernels.T + weights()[f"{name}.bias"]).reshape(*windows.shape[:3], outputs)
