"""Muon for the convolutions and AdamW for the rest. Both decay the weights."""

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

ADAM_RATE = 6e-3
MUON_RATE = 0.02
FINE_TUNING_SHARE = 0.25
MOMENTUM = 0.9
WEIGHT_DECAY = 0.05
MAX_GRADIENT_NORM = 5.0
# The quintic Newton-Schulz iteration of Muon (Jordan et al., 2024).
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ITERATIONS = 4


class Optimiser:
    def __init__(self, model: nn.Module, fine_tuning: bool) -> None:
        self._share = FINE_TUNING_SHARE if fine_tuning else 1.0
        self._parameters = list(model.parameters())
        self._kernels = [p for p in self._parameters if p.dim() > 2]
        self._momenta = [torch.zeros_like(kernel) for kernel in self._kernels]
        # Each other parameter's two moments, and its count of steps.
        self._adam = {
            p: (torch.zeros_like(p), torch.zeros_like(p), torch.zeros((), device=p.device))
            for p in self._parameters
            if p.dim() <= 2
        }

    def step(self, loss: Tensor, pace: float) -> None:
        """`pace` is the share of the full learning rate to use."""
        for parameter in self._parameters:
            parameter.grad = None
        loss.backward()
        self.apply_gradients(pace)

    def apply_gradients(self, pace: float) -> None:
        pace *= self._share
        nn.utils.clip_grad_norm_(self._parameters, MAX_GRADIENT_NORM)
        with torch.no_grad():
            for dimensions, decay in ((2, WEIGHT_DECAY), (1, 0.0)):
                self._adam_step(dimensions, ADAM_RATE * pace, decay)
            for kernel, momentum in zip(self._kernels, self._momenta, strict=True):
                if kernel.grad is not None:
                    momentum.lerp_(kernel.grad, 1 - MOMENTUM)
                    ahead = kernel.grad.lerp(momentum, MOMENTUM)
                    update = _orthogonalised(ahead.flatten(1)).view(kernel.shape)
                    kernel.mul_(1 - MUON_RATE * pace * WEIGHT_DECAY).sub_(
                        update, alpha=MUON_RATE * pace
                    )

    def _adam_step(self, dimensions: int, rate: float, decay: float) -> None:
        """By torch's function, since its class imports the compiler, which delays F5 by seconds."""
        rows = [
            (p, p.grad, *state)
            for p, state in self._adam.items()
            if p.dim() == dimensions and p.grad is not None
        ]
        if rows:
            parameters, gradients, means, squares, steps = map(list, zip(*rows, strict=True))
            adamw(
                parameters, gradients, means, squares, [], steps, fused=True, amsgrad=False,
                beta1=0.9, beta2=0.98, lr=rate, weight_decay=decay, eps=1e-8, maximize=False,
            )  # fmt: skip


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Pushes the singular values towards 1. torch's own Muon does so in bfloat16, slow on a CPU."""
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
