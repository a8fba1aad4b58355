"""Trains the click network in resources/, on simulated scenes alone.

usage: python -m scripts.train_click [--steps N] [--sets N] [--seed N] [--resume]
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import Tensor, nn
from torch.nn import functional
from tqdm import trange

from engine.detector.device import place
from engine.detector.optimiser import Optimiser
from engine.fitting import code
from engine.fitting.network import LAYERS, WEIGHTS, forward, weights
from engine.geometry.overlap import paired_iou
from scripts.click_examples import Clicks, Example, scanned_set

TARGET = Path(__file__).parents[1] / "resources" / WEIGHTS
FIRST_SEED = 8000  # clear of the demo's, the tests' and the benchmarks'
BATCH = 96
PACE = 0.6


class Network(nn.ModuleDict):
    def __init__(self) -> None:
        super().__init__({name: nn.Conv2d(*layer) for name, layer in LAYERS.items()})
        # As a matrix, the last layer is left to Adam, which suits outputs of unlike scales.
        self["codes"] = nn.Linear(*LAYERS["codes"][:2])

    def forward(self, images: Tensor, context: Tensor) -> Tensor:
        def apply(name: str, x: Tensor) -> Tensor:
            return self[name](x.flatten(1) if name == "codes" else x)

        codes = forward(apply, torch.relu_, images.permute(0, 3, 1, 2), context[..., None, None])
        return codes.view(-1, code.SHAPES, code.CODE_SIZE)

    def store(self, path: Path) -> None:
        state = {k: v.movedim(1, -1) if v.dim() == 4 else v for k, v in self.state_dict().items()}
        save_file({k: v.cpu().half().contiguous().numpy() for k, v in state.items()}, path)

    def resume(self) -> None:
        state = {name: torch.from_numpy(values) for name, values in weights().items()}
        self.load_state_dict({k: v.movedim(-1, 1) if v.dim() == 4 else v for k, v in state.items()})


def loss_of(found: Tensor, examples: list[Example]) -> Tensor:
    def tensor(values: object) -> Tensor:
        return torch.as_tensor(np.array(values), dtype=torch.float32, device=found.device)

    def surprise(logits: Tensor, truth: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")

    truth, counted = tensor([k.codes for k in examples]), tensor([k.weights for k in examples])
    dx, dy, _, yaw = tensor([k.targets for k in examples])[..., 3:].unbind(-1)
    error = found - truth

    # Errors along and across the true box, as shares of its sides, are what costs overlap.
    def along_and_across(vectors: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
        x, y = vectors.unbind(-1)
        return x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()

    ahead, left = along_and_across(error[..., code.CENTRE] / code.CENTRE_GAIN, yaw)
    longer, skew = along_and_across(error[..., code.STRETCH], 2 * yaw)
    size, turned = error[..., code.SIZE], 1 - truth[..., code.ROUND]
    parts = [2 * ahead / dx, 2 * left / dy, size + longer, size - longer, skew * turned]
    parts += [error[..., code.HEIGHT], 0.5 * error[..., code.LIFT] * truth[..., code.RAISED]]
    parts += [0.3 * turned * k for k in error[..., code.AXES].unbind(-1)]
    errors = torch.stack(parts, -1)
    of_box = functional.smooth_l1_loss(errors, 0 * errors, reduction="none", beta=0.03).sum(-1)
    flags = [code.RAISED, code.ROUND]
    of_box = of_box + 0.3 * surprise(found[..., flags], truth[..., flags]).sum(-1)

    good = tensor(_goodness(found.detach().cpu().double().numpy(), examples))
    of_score = surprise(found[..., code.MEANT], good[..., 0])
    of_score = of_score + 0.5 * surprise(found[..., code.REAL], good.amax(-1))
    of_score = of_score + 0.1 * surprise(found[..., code.LARGER], truth[..., code.LARGER])
    return (of_box * counted + of_score).sum(-1).mean()


def _goodness(found: np.ndarray, examples: list[Example]) -> np.ndarray:
    """From 0 to 1: how well each answer fits each of the objects at its click."""
    floors = np.repeat([k.picture.floor for k in examples], code.SHAPES)
    codes = found.reshape(-1, code.CODE_SIZE)
    boxes, truth = code.decode(codes, floors), np.array([k.boxes for k in examples])
    is_round = codes[:, code.ROUND] > 0
    boxes[is_round] = code.decode(codes[is_round], floors[is_round], 0.0)
    example, shape, other = np.indices((len(examples), code.SHAPES, truth.shape[1])).reshape(3, -1)
    pairs = example * code.SHAPES + shape, example * truth.shape[1] + other
    iou = paired_iou(boxes, truth.reshape(-1, 7), *pairs, False)
    return ((iou - 0.25) / 0.45).clip(0, 1).reshape(len(examples), code.SHAPES, -1)


def train(network: Network, clicks: Clicks, steps: int) -> None:
    optimiser, recent = Optimiser(place(network), fine_tuning=False), 0.0
    device = next(network.parameters()).device
    for step in (bar := trange(steps, mininterval=20)):
        examples = [clicks.example() for _ in range(BATCH)]
        images, context = (
            torch.from_numpy(np.stack([k.picture[n] for k in examples])).to(device) for n in (0, 1)
        )
        loss = loss_of(network(images, context), examples)
        optimiser.step(loss, PACE * min(0.05 + step / 100, 1 - step / steps))
        recent += (loss.item() - recent) / min(step + 1, 100)
        bar.set_postfix(loss=recent, refresh=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=16_000)
    parser.add_argument("--sets", type=int, default=12, help="of simulated districts")
    parser.add_argument("--seed", type=int, default=FIRST_SEED)
    parser.add_argument("--resume", action="store_true", help="start from the present weights")
    arguments = parser.parse_args()
    torch.manual_seed(arguments.seed)
    network = Network()
    if arguments.resume:
        network.resume()
    grounds = [ground for k in trange(arguments.sets) for ground in scanned_set(arguments.seed + k)]
    train(network, Clicks(grounds, np.random.default_rng(arguments.seed)), arguments.steps)
    network.store(TARGET)


if __name__ == "__main__":
    main()
