"""The update rule of section 5.3, with AdamW's weight decay as an option."""

from collections.abc import Collection

import torch
from torch import Tensor
from torch.optim.adam import adam

from transformer.config import TrainConfig
from transformer.training.buffers import Buffers


class Adam:
    def __init__(self, buffers: Buffers, config: TrainConfig, without: Collection[str] = ()) -> None:
        """Leaves alone the weights that `without` names."""
        self._config = config

        def own(vector: Tensor) -> dict[str, Tensor]:
            return {name: x for name, x in buffers.by_name(vector).items() if name not in without}

        def in_parts(vector: Tensor) -> list[Tensor]:
            return list(own(vector).values()) if without else [vector]

        self._operands = [in_parts(buffers.weights), in_parts(buffers.gradient)]
        for prefix in ("first_moment.", "second_moment."):
            moments = [torch.zeros_like(x) for x in self._operands[0]]
            named = dict(zip(own(buffers.weights), moments, strict=True)) if without else own(moments[0])
            buffers.keep(prefix, named)
            self._operands.append(moments)
        self._decaying = [x for x in own(buffers.weights).values() if x.dim() == 2]

    def apply(self, rate: float, updates: Tensor, divisor: Tensor | None, blocked: Tensor) -> None:
        """Move the weights by the gradient over `divisor`, unless `blocked`. `updates` came before this."""
        config, (weights, gradients, first_moments, second_moments) = self._config, self._operands
        if config.weight_decay and self._decaying:
            torch._foreach_mul_(self._decaying, 1 - rate * config.weight_decay * (1 - blocked))
        adam(
            weights,
            gradients,
            first_moments,
            second_moments,
            [],
            list(updates.repeat(len(weights))),
            fused=True,
            grad_scale=divisor,
            found_inf=blocked,
            lr=rate,
            beta1=config.adam_beta1,
            beta2=config.adam_beta2,
            eps=config.adam_epsilon,
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
        )
