"""What training minimises."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import torch
from torch import Tensor
from torch.nn import functional

from transformer.backends.fused_loss import fused_loss
from transformer.backends.one_pass_loss import one_pass_loss
from transformer.config import TrainConfig
from transformer.model.batch import NO_GOLD
from transformer.model.loss import smoothed_loss

Losses = tuple[Tensor, Tensor]  # the loss and the negative log-likelihood


class Objective(Protocol):
    passes: ClassVar[int]  # through the model, each with dropout of its own

    def __call__(
        self, states: list[Tensor], weight: Tensor, gold: Tensor, bias: Tensor | None = None
    ) -> Losses:
        """Each pass's states [tokens, d_model], with the output layer's `weight` and `bias` -> `Losses`.

        Both are summed over the tokens, and only the loss has a gradient.
        """


@dataclass(frozen=True)
class Likelihood:
    """The paper's: cross-entropy with label smoothing (section 5.4)."""

    smoothing: float
    passes: ClassVar[int] = 1

    def __call__(
        self, states: list[Tensor], weight: Tensor, gold: Tensor, bias: Tensor | None = None
    ) -> Losses:
        loss, nll = smoothed_loss(functional.linear(states[0], weight, bias), gold, self.smoothing)
        return loss, nll.detach()


class FusedLikelihood(Likelihood):
    def __call__(
        self, states: list[Tensor], weight: Tensor, gold: Tensor, bias: Tensor | None = None
    ) -> Losses:
        return fused_loss(states[0], weight, gold, self.smoothing, bias)


class OnePassLikelihood(Likelihood):
    def __call__(
        self, states: list[Tensor], weight: Tensor, gold: Tensor, bias: Tensor | None = None
    ) -> Losses:
        return one_pass_loss(states[0], weight, gold, self.smoothing, bias)


@dataclass(frozen=True)
class RDrop:
    """Liang et al. (2021): two passes with different dropout should predict the same.

    The loss is the mean of their `Likelihood`, plus weight / 4 * (KL(p || q) + KL(q || p)). That is half
    the loss of the paper's equation 4, so `weight` is its alpha.
    """

    smoothing: float
    weight: float
    passes: ClassVar[int] = 2

    def __call__(
        self, states: list[Tensor], weight: Tensor, gold: Tensor, bias: Tensor | None = None
    ) -> Losses:
        logits = (functional.linear(x, weight, bias) for x in states)
        log_p, log_q = (torch.log_softmax(x, dim=1, dtype=torch.float32) for x in logits)
        divergence = ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(dim=1)
        both = log_p + log_q
        # A mask rather than a gather, whose gradient the compiler could not fuse with the softmax's.
        is_gold = gold[:, None] == torch.arange(both.size(1), device=gold.device)
        nll = -torch.where(is_gold, both, 0).sum(dim=1) / 2
        smoothed = (1 - self.smoothing) * nll - self.smoothing * both.mean(dim=1) / 2
        loss, real = smoothed + self.weight / 4 * divergence, gold != NO_GOLD
        return torch.where(real, loss, 0).sum(), torch.where(real, nll.detach(), 0).sum()


class FusedRDrop(RDrop):
    def __call__(
        self, states: list[Tensor], weight: Tensor, gold: Tensor, bias: Tensor | None = None
    ) -> Losses:
        in_twos, golds = (torch.stack(x, dim=1).flatten(0, 1) for x in (states, [gold, gold]))
        loss, nll = fused_loss(in_twos, weight, golds, self.smoothing, bias, self.weight / 2)
        return loss / 2, nll / 2


def objective_of(config: TrainConfig, likelihood: type[Likelihood] = Likelihood) -> Objective:
    """`FusedLikelihood` suits code that is not compiled, and `OnePassLikelihood` code that is."""
    if config.rdrop:
        return (FusedRDrop if likelihood is FusedLikelihood else RDrop)(config.label_smoothing, config.rdrop)
    return likelihood(config.label_smoothing)
