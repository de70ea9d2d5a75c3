"""The output layer and `smoothed_loss` as one operation that never holds all the logits."""

from typing import Any

import torch
from torch import Tensor

from transformer.backends.onednn import add_product, product
from transformer.model.batch import NO_GOLD

_CHUNK_TOKENS = 512
_MOST_CHUNKS = 4  # their gradients are summed in the precision of training


def fused_loss(
    states: Tensor,
    weight: Tensor,
    gold: Tensor,
    smoothing: float,
    bias: Tensor | None = None,
    pull: float = 0.0,
) -> tuple[Tensor, Tensor]:
    """`smoothed_loss(states @ weight.T + bias, gold, smoothing)`.

    With a `pull`, each two rows predict p and q, and the loss gains pull * (KL(p || q) + KL(q || p)).

    Only the loss has a gradient. The value reported for a token is capped where its probability
    underflows, at about 87 nats; the gradient is not.
    """
    return _FusedLoss.apply(states, weight, bias, gold, smoothing, pull)


class _FusedLoss(torch.autograd.Function):
    """The gradient at the logits is softmax - target, so it is formed and used while a chunk is in cache.

    The even part of the target needs no pass over the logits: its effect is the matrix's mean row.
    """

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        gold: Tensor,
        smoothing: float,
        pull: float,
    ) -> tuple[Tensor, Tensor]:
        real, even_share = gold != NO_GOLD, smoothing / len(weight)
        states = states * real[:, None]  # so filler adds nothing to the matrix's gradient
        state_sum = states.sum(dim=0, dtype=torch.float32)
        mean_row = weight.sum(dim=0).float() / len(weight) if smoothing else torch.zeros_like(state_sum)
        logit_means = state_sum @ mean_row + (0 if bias is None else real.sum() * bias.float().mean())
        _, for_weight, for_bias, *_ = ctx.needs_input_grad
        weight_gradient = bias_gradient = None
        if for_weight:
            weight_gradient = (state_sum * -even_share).to(weight.dtype).repeat(len(weight), 1)
        if for_bias:
            bias_gradient = (real.sum() * -even_share).to(weight.dtype).repeat(len(weight))

        state_gradients, gold_probabilities, gold_logits = [], [], []
        divergence: Tensor | float = 0.0
        chunk = max(_CHUNK_TOKENS, -(-len(states) // _MOST_CHUNKS))
        chunk += chunk % 2 if pull else 0
        for x, pieces in zip(states.split(chunk), gold.split(chunk), strict=True):
            # Indexing, since gather and scatter would copy all the bf16 logits to fp32.
            at_gold = (torch.arange(len(x), device=x.device), pieces)
            logits = product(x, weight.T) if bias is None else product(x, weight.T).add_(bias)
            gold_logits.append(logits[at_gold].float())
            gap = logits[0::2] - logits[1::2] if pull else None
            error = torch.softmax(logits, dim=1, out=logits)
            gold_probabilities.append(error[at_gold].float())
            if gap is not None:
                divergence += _pull_together(error[0::2], error[1::2], gap, pull)
            error[at_gold] = (error[at_gold].float() - (1 - smoothing)).to(x.dtype)
            state_gradients.append(product(error, weight))
            if weight_gradient is not None:
                add_product(weight_gradient, error.T, x)
            if bias_gradient is not None:
                bias_gradient.addmv_(error.T, (pieces != NO_GOLD).to(x.dtype))

        state_gradient = (torch.cat(state_gradients) - smoothing * mean_row).mul_(real[:, None])
        ctx.gradients = state_gradient, weight_gradient, bias_gradient
        nll = -(torch.cat(gold_probabilities).clamp_min(torch.finfo(torch.float32).tiny).log() * real).sum()
        ctx.mark_non_differentiable(nll)
        smoothed = nll + smoothing * ((torch.cat(gold_logits) * real).sum() - logit_means)
        return smoothed + pull * divergence, nll

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        gradients = ctx.gradients
        del ctx.gradients  # they are scaled in place, so a second backward pass must fail
        return *(None if x is None else x.mul_(scale) for x in gradients), None, None, None


def _pull_together(p: Tensor, q: Tensor, gap: Tensor, pull: float) -> Tensor:
    """-> KL(p || q) + KL(q || p). Adds `pull` times its gradient at their logits to `p` and to `q`.

    `gap`, which it overwrites, is the difference of the logits. That is log p - log q but for a constant in
    each row, which cancels.
    """
    difference, by_p, by_q = p - q, p * gap, gap.mul_(q)
    mean_p, mean_q = by_p.sum(dim=1, keepdim=True), by_q.sum(dim=1, keepdim=True)
    p.add_(by_p.addcmul_(p, mean_p, value=-1).add_(difference), alpha=pull)
    q.sub_(by_q.addcmul_(q, mean_q, value=-1).add_(difference), alpha=pull)
    return (mean_p.float() - mean_q).sum()
