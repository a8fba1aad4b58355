"""Machines unlike the one that runs the tests: their GPUs, encodings and read-only folders."""

import os
import subprocess
import sys
import threading

import pytest
import torch
from torch._subclasses import FakeTensorMode

from engine.detector import device
from engine.detector.device_choice import choose_device
from engine.detector.optimiser import Optimiser
from engine.errors import LabelerError
from tests.conftest import COMMAND
from tests.samples import HEADER, box_line, write_lines

NOWHERE_TO_WRITE = """
import tempfile
def refuse(*_, **__):
    raise PermissionError(13, "Permission denied")
tempfile.TemporaryFile = refuse
import numpy as np
from engine.geometry.overlap import overlaps
print(7 * overlaps(np.ones((1, 7)), np.ones((1, 7))).iou.round(6)[0])
"""


@pytest.fixture
def unusable_card(monkeypatch):
    """torch finds a card, but fails on the first work that it is given."""

    def fail(_):
        raise RuntimeError("CUDA error: no kernel image is available\nSearch for it online")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(device, "_trial_step", fail)
    device._fault_of.cache_clear()
    yield
    device._fault_of.cache_clear()
    choose_device("auto")


def test_a_card_that_fails_the_trial_is_not_the_default(cli, project, car_csv, unusable_card):
    cli("import-labels", project, car_csv, "--complete")
    cli("train", project, "--steps", 2, "--passes", 2)
    assert [row["device"] for row in cli.json("rounds", project)] == ["cpu"]
    assert "no kernel image is available)" in cli.refusal("train", project, "--device", "cuda")


def test_a_card_that_passes_is_the_default_until_the_cpu_is_chosen(unusable_card, monkeypatch):
    monkeypatch.setattr(device, "_trial_step", lambda _: None)
    assert device.current_device().type == "cuda"
    choose_device("cpu")
    assert device.current_device().type == "cpu"
    with pytest.raises(LabelerError, match="auto, cpu, cuda, mps"):
        choose_device("tpu")


def test_the_trial_step_runs_even_during_inference():
    with torch.inference_mode():
        device._trial_step(torch.device("cpu"))


def test_the_optimiser_steps_on_mps():
    with FakeTensorMode():
        shapes = (4, 4, 3, 3), (4, 4), (4,)
        model = torch.nn.ParameterList(torch.ones(shape, device="mps") for shape in shapes)
        for weights in model:
            weights.grad = torch.ones_like(weights)
        Optimiser(model, fine_tuning=False).apply_gradients(1.0)


def test_threads_take_turns_on_mps(monkeypatch):
    monkeypatch.setattr(device, "current_device", lambda: torch.device("mps"))
    entered = threading.Event()
    other = threading.Thread(target=device.using_device()(entered.set))
    with device.using_device():
        other.start()
        assert not entered.wait(0.1)
    other.join()
    assert entered.is_set()


def test_any_name_prints_whatever_the_encoding(cli, project, tmp_path):
    cli("import-labels", project, write_lines(tmp_path / "a.csv", HEADER, box_line("ciężarówka")))
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    printed = subprocess.check_output([COMMAND, "info", project], env=environment)
    assert "ciężarówka (1)" in printed.decode()


def test_compiled_code_runs_with_nowhere_to_cache_it(tmp_path):
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", NOWHERE_TO_WRITE], env=environment)
    assert float(printed) == 7
