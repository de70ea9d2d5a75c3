"""The plain attention back end, for any device: pad for attention alone, and pack again after it."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from transformer.attention import scaled_dot_product_attention

_GROUP_COST = 16_384  # query-key pairs that take as long as starting another group
_LONG = 256  # beyond this many keys, the scores are too large to hold all at once


@dataclass
class _Group:
    sentences: int
    queries: int  # of the longest sentence
    keys: int
    mask: Tensor  # [sentences or 1, 1, queries or 1, keys]


class PaddedScope:
    """Neighbouring sentences of like length form a group, padded to its longest."""

    def __init__(
        self, query_lengths: np.ndarray, key_lengths: np.ndarray, device: torch.device, causal: bool = False
    ) -> None:
        self._groups = []
        cuts = _group_cuts(query_lengths.tolist(), key_lengths.tolist())
        for queries, keys in zip(np.split(query_lengths, cuts), np.split(key_lengths, cuts), strict=True):
            # Padding follows the real tokens, so a causal mask hides it too.
            visible = np.arange(1, keys.max() + 1)[None, None, :] if causal else keys[:, None, None]
            mask = np.where(np.arange(keys.max()) < visible[..., None], np.float32(0), np.float32(-math.inf))
            self._groups.append(
                _Group(len(keys), int(queries.max()), int(keys.max()), torch.as_tensor(mask, device=device))
            )
        self._query_widths = [group.queries for group in self._groups]
        self._key_widths = [group.keys for group in self._groups]
        self._query_slots = self._slots(query_lengths, self._query_widths).to(device)
        self._key_slots = self._slots(key_lengths, self._key_widths).to(device)

    def attend(self, q: Tensor, k: Tensor, v: Tensor, rate: float) -> Tensor:
        outputs = []
        for group, queries, keys, values in zip(
            self._groups,
            self._pad(q, self._query_slots, self._query_widths),
            self._pad(k, self._key_slots, self._key_widths),
            self._pad(v, self._key_slots, self._key_widths),
            strict=True,
        ):
            mask = group.mask.to(q.dtype)
            if group.keys > _LONG or q.is_cuda:
                output = functional.scaled_dot_product_attention(queries, keys, values, mask, rate)
            else:
                output = scaled_dot_product_attention(queries, keys, values, mask, rate)
            outputs.append(output.transpose(1, 2).flatten(0, 1))
        return torch.cat(outputs).index_select(0, self._query_slots)

    def _slots(self, lengths: np.ndarray, widths: list[int]) -> Tensor:
        """Each token's place among the padded sentences."""
        padding = np.repeat(widths, [group.sentences for group in self._groups]) - lengths
        return torch.as_tensor(np.arange(lengths.sum()) + np.repeat(np.cumsum(padding) - padding, lengths))

    def _pad(self, x: Tensor, slots: Tensor, widths: list[int]) -> list[Tensor]:
        """[tokens, heads, size] -> [sentences, heads, width, size] for each group"""
        sizes = [group.sentences * width for group, width in zip(self._groups, widths, strict=True)]
        padded = x.new_zeros(sum(sizes), *x.shape[1:]).index_copy_(0, slots, x)
        return [
            part.unflatten(0, (-1, width)).transpose(1, 2)
            for part, width in zip(padded.split(sizes), widths, strict=True)
        ]


def _group_cuts(query_lengths: list[int], key_lengths: list[int]) -> list[int]:
    """Start a new group whenever the present one would waste more than a new one costs."""
    cuts: list[int] = []
    start = real = most_queries = most_keys = 0
    for index, (queries, keys) in enumerate(zip(query_lengths, key_lengths, strict=True)):
        most_queries, most_keys, real = (
            max(most_queries, queries),
            max(most_keys, keys),
            real + queries * keys,
        )
        if (index + 1 - start) * most_queries * most_keys - real > _GROUP_COST:
            cuts.append(index)
            start, most_queries, most_keys, real = index, queries, keys, queries * keys
    return cuts
