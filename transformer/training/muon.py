"""Muon (Jordan et al., 2024): each matrix of the layers moves as far in its weak directions as in its strong.

PyTorch's own works in bf16, which most CPUs only emulate, and on one matrix at a time.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor

from transformer.config import TrainConfig
from transformer.training.buffers import Buffers

MOMENTUM = 0.95
ITERATIONS = 4
_QUINTIC = 3.4445, -4.7750, 2.0315  # Jordan's, which raises small singular values fastest
SIZE_OF_ADAMS = 0.2  # the root mean square of Adam's step (Liu et al., 2025), so one rate serves both


def orthogonalised(matrices: Tensor) -> Tensor:
    """[count, rows, columns], with every singular value brought near 1 by Newton-Schulz iteration."""
    if matrices.size(1) > matrices.size(2):
        return orthogonalised(matrices.mT).mT
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-7)
    a, b, c = _QUINTIC
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


@dataclass(frozen=True)
class _Group:
    """Matrices of one shape."""

    weights: list[Tensor]
    gradients: list[Tensor]
    momentum: Tensor  # [count, rows, columns]


class Muon:
    """Moves the weights in `names`. Embeddings, biases and norms are for Adam."""

    def __init__(self, buffers: Buffers, config: TrainConfig) -> None:
        self._config, self._dtype = config, buffers.dtype
        weights, gradients = buffers.by_name(buffers.weights), buffers.by_name(buffers.gradient)
        self.names = [
            name for name, x in weights.items() if x.dim() == 2 and not name.startswith("embedding.")
        ]
        by_shape = defaultdict(list)
        for name in self.names:
            by_shape[weights[name].shape].append(name)
        self._groups = []
        for shape, names in by_shape.items():
            momentum = buffers.weights.new_zeros(len(names), *shape)
            buffers.keep("momentum.", dict(zip(names, momentum, strict=True)))
            self._groups.append(_Group([weights[x] for x in names], [gradients[x] for x in names], momentum))

    def apply(self, rate: float, divisor: Tensor | None, blocked: Tensor) -> None:
        """Move the weights by the gradient over `divisor`, unless `blocked`."""
        for group in self._groups:
            gradient = torch.stack(group.gradients)
            if divisor is not None:
                gradient /= divisor
            gradient.masked_fill_(blocked.bool(), 0)
            group.momentum.lerp_(gradient, 1 - MOMENTUM)
            ahead = gradient.lerp_(group.momentum, MOMENTUM)  # Nesterov's
            size = rate * SIZE_OF_ADAMS * math.sqrt(max(ahead.shape[1:])) * (1 - blocked)
            step = orthogonalised(ahead.to(self._dtype)).float().contiguous() * size
            if self._config.weight_decay:
                torch._foreach_mul_(group.weights, 1 - rate * self._config.weight_decay * (1 - blocked))
            torch._foreach_sub_(group.weights, list(step))
