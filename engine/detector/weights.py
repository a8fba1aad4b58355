"""A model on disk: one safetensors file of its members, with their spec in the metadata."""

import os
from collections.abc import Sequence
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import nn

from engine.detector.network import Detector
from engine.detector.spec import Spec
from engine.errors import LabelerError


def save_model(members: Sequence[Detector], path: Path) -> None:
    """An ensemble has a member for each pass; any other model has one."""
    state = nn.ModuleList(members).state_dict()
    tensors = {name: value.cpu().contiguous() for name, value in state.items()}
    with path.open("xb") as file:
        file.write(save(tensors, {"spec": members[0].spec.to_json()}))
        file.flush()
        os.fsync(file.fileno())


def load_model(path: Path) -> list[Detector]:
    try:
        with safe_open(path, "pt") as file:
            spec = Spec.from_json(file.metadata()["spec"])
        state = load_file(path)
        members = [Detector(spec).eval() for _ in {name.partition(".")[0] for name in state}]
        nn.ModuleList(members).load_state_dict(state)
    except (SafetensorError, OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise LabelerError(f"{path}: the model is missing or damaged. Retrain.") from error
    return members
