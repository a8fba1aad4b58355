"""A model on disk: one safetensors file, with its spec in the metadata."""

import os
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from engine.detector.network import Detector
from engine.detector.spec import Spec
from engine.errors import LabelerError


def save_model(model: Detector, path: Path) -> None:
    tensors = {name: value.cpu().contiguous() for name, value in model.state_dict().items()}
    with path.open("xb") as file:
        file.write(save(tensors, {"spec": model.spec.to_json()}))
        file.flush()
        os.fsync(file.fileno())


def load_model(path: Path) -> Detector:
    try:
        with safe_open(path, "pt") as file:
            model = Detector(Spec.from_json(file.metadata()["spec"]))
        model.load_state_dict(load_file(path))
    except (SafetensorError, OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise LabelerError(f"{path}: the model is missing or damaged. Retrain.") from error
    return model.eval()
