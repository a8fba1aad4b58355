"""Which device the user wants the network on. It needs no torch, so it can be set at the start."""

from engine.errors import require_choice

AUTO = "auto"
DEVICES = (AUTO, "cpu", "cuda", "mps")

_choice = AUTO


def choose_device(name: str) -> None:
    """For this process, from the next round or detection on. A cluster's workers pick their own."""
    global _choice
    require_choice("device", name, DEVICES)
    _choice = name


def device_choice() -> str:
    return _choice
