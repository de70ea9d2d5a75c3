"""The output layer and `smoothed_loss` as one operation that never holds all the logits."""

from typing import Any

import torch
from torch import Tensor

_CHUNK_LOGITS = 2**22


def fused_loss(states: Tensor, embedding: Tensor, gold: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """`smoothed_loss(states @ embedding.T, gold, smoothing)` where no gold is PAD.

    Only the loss has a gradient. The value reported for a token is capped where its probability
    underflows, at about 87 nats; the gradient is not.
    """
    return _FusedLoss.apply(states, embedding, gold, smoothing)


class _FusedLoss(torch.autograd.Function):
    """The gradient at the logits is softmax - target, so it is formed and used while a chunk is in cache.

    The even part of the target needs no pass over the logits: its effect is the mean embedding.
    """

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, embedding: Tensor, gold: Tensor, smoothing: float
    ) -> tuple[Tensor, Tensor]:
        vocab_size = len(embedding)
        mean_embedding = embedding.mean(dim=0, dtype=torch.float32)
        embedding_gradient = (states.sum(dim=0, dtype=torch.float32) * (-smoothing / vocab_size)).repeat(
            vocab_size, 1
        )
        state_gradients, gold_probabilities, gold_logits = [], [], []
        chunks = -(-len(states) * vocab_size // _CHUNK_LOGITS)
        for x, index in zip(states.chunk(chunks), gold[:, None].chunk(chunks), strict=True):
            logits = x @ embedding.T
            gold_logits.append(logits.gather(1, index).float())
            probabilities = logits.softmax(dim=1)
            gold_probabilities.append(probabilities.gather(1, index).float())
            error = probabilities.scatter_(1, index, (gold_probabilities[-1] - (1 - smoothing)).to(x.dtype))
            state_gradients.append(error @ embedding)
            embedding_gradient += error.T @ x
        ctx.save_for_backward(torch.cat(state_gradients) - smoothing * mean_embedding, embedding_gradient)

        nll = -torch.cat(gold_probabilities).clamp_min(torch.finfo(torch.float32).tiny).log().sum()
        mean_logits = states.sum(dim=0, dtype=torch.float32) @ mean_embedding
        ctx.mark_non_differentiable(nll)
        return nll + smoothing * (torch.cat(gold_logits).sum() - mean_logits), nll

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor, Tensor, None, None]:
        state_gradient, embedding_gradient = ctx.saved_tensors
        return state_gradient * scale, embedding_gradient * scale, None, None
