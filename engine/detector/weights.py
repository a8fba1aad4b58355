"""A model on disk: one safetensors file of its networks, with their specs in the metadata."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import nn

from engine.detector.network import Detector
from engine.detector.spec import Spec
from engine.errors import LabelerError

# The networks of each group of classes: one for each pass of an ensemble, and otherwise one.
Model = Sequence[Sequence[Detector]]


def save_model(model: Model, path: Path, metadata: Mapping[str, str] | None = None) -> None:
    networks = [network for members in model for network in members]
    state = nn.ModuleList(networks).state_dict()
    tensors = {name: value.cpu().contiguous() for name, value in state.items()}
    specs = {f"spec.{number}": network.spec.to_json() for number, network in enumerate(networks)}
    with path.open("xb") as file:
        file.write(save(tensors, {**specs, **(metadata or {})}))
        file.flush()
        os.fsync(file.fileno())


def checksum(model: Model) -> str:
    """Of the weights and the specs, since a file that is damaged within them still loads."""
    digest = hashlib.sha256()
    for network in (network for members in model for network in members):
        digest.update(network.spec.to_json().encode())
        for values in network.state_dict().values():
            if not values.isfinite().all():
                raise ValueError("a weight is not a number")
            digest.update(values.contiguous().numpy().tobytes())
    return digest.hexdigest()


def load_model(path: Path) -> Model:
    try:
        with safe_open(path, "pt") as file:
            stored = file.metadata()
        state = load_file(path)
        count = len({name.partition(".")[0] for name in state})
        # Before 0.5.0, all of a model's networks had one spec.
        specs = (stored.get("spec") or stored[f"spec.{number}"] for number in range(count))
        networks = [Detector(Spec.from_json(spec).checked()).eval() for spec in specs]
        nn.ModuleList(networks).load_state_dict(state)
    except (
        SafetensorError,
        OSError,
        AttributeError,
        IndexError,
        KeyError,
        TypeError,
        ValueError,
        RuntimeError,
    ) as error:
        raise LabelerError(f"{path}: the model is missing or damaged. Retrain.") from error
    return [list(members) for _, members in groupby(networks, lambda network: network.spec)]
