"""Positional encoding (section 3.5)."""

import torch
from torch import Tensor

# If several threads make MKL's first call of a function at once, one may get a less exact kernel, and the
# run cannot be repeated (github.com/pytorch/pytorch/issues/188792). One element takes one thread.
torch.zeros(1).sin().cos()


def sinusoids(positions: Tensor, d_model: int) -> Tensor:
    """PE(pos, 2i) = sin(pos / 10000^(2i / d_model)), and PE(pos, 2i + 1) is the cosine of the same.

    positions [tokens] -> [tokens, d_model], in fp32. There is no table, and so no longest sentence.
    """
    two_i = torch.arange(0, d_model, 2, device=positions.device, dtype=torch.float32)
    angles = positions[:, None] / 10000 ** (two_i / d_model)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
