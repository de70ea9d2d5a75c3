"""Decoding one position at a time, with the keys and values of earlier positions kept.

When the beam is reordered the cache is not. All the hypotheses of a sentence share one store, with a slot
for each position and place in the beam, and a mask shows each hypothesis the slots of its own ancestors.
"""

import math
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional

from transformer.attention import scaled_dot_product_attention
from transformer.model import DecoderLayer, Transformer
from transformer.packing import Packed, Sentences, Tokens
from transformer.padded_attention import PaddedScope


class CachedDecoder:
    """The decoder of `model` for `beam` hypotheses of each source sentence."""

    def __init__(self, model: Transformer, sources: Sentences, beam: int) -> None:
        self._model, self._beam = model, beam
        config, like = model.config, model.embedding.weight
        source = Packed(sources)
        scope = PaddedScope(source.lengths, source.lengths, like.device)
        memory = model.encode(source.tokens(like.device), scope)

        width = int(source.lengths.max())
        places = torch.arange(width, device=like.device)
        padding = places >= torch.as_tensor(source.lengths, device=like.device)[:, None]
        rows = (torch.as_tensor(source.starts, device=like.device)[:, None] + places).masked_fill(padding, 0)
        self._source_mask = like.new_zeros(padding.shape).masked_fill(padding, -math.inf)[:, None, None]
        # Per layer, keys and values as [sentences, heads, source positions or slots, size].
        self._source = [
            [x[rows].transpose(1, 2).contiguous() for x in layer.cross_attention.keys_and_values(memory)]
            for layer in cast(list[DecoderLayer], model.decoder)
        ]
        slots = beam * (width + 4)  # enough for most translations
        self._prefix = [
            [
                like.new_empty(len(sources), config.heads, slots, size)
                for size in (config.key_size, config.value_size)
            ]
            for _ in model.decoder
        ]
        self._own_slot = like.new_full((beam, beam), -math.inf).fill_diagonal_(0)
        self._ancestry = like.new_zeros(len(sources), beam, 0)  # the mask, [sentences, beam, slots in use]

    def step(self, pieces: Tensor) -> Tensor:
        """pieces [sentences, beam], each hypothesis's latest -> states [sentences, beam, d_model]"""
        used = self._ancestry.size(2)
        if used == self._prefix[0][0].size(2):
            self._prefix = [
                [functional.pad(x, (0, 0, 0, used // self._beam // 2 * self._beam)) for x in layer]
                for layer in self._prefix
            ]
        self._ancestry = torch.cat([self._ancestry, self._own_slot.expand(len(pieces), -1, -1)], dim=2)

        model, ids = self._model, pieces.flatten()
        x = model.embedding(Tokens(ids, ids.new_full((1,), used // self._beam)))
        source_scope = _BeamScope(self._source_mask)
        for layer, prefix, source in zip(model.decoder, self._prefix, self._source, strict=True):
            x = layer(x, _PrefixScope(self._ancestry[:, None], *prefix), *source, source_scope)
        return model.decoder_norm(x).unflatten(0, pieces.shape)

    def reorder(self, parents: Tensor) -> None:
        """parents [sentences, beam]: the hypothesis that each new one continues."""
        rows = parents + torch.arange(0, parents.numel(), self._beam, device=parents.device)[:, None]
        self._ancestry = self._ancestry.flatten(0, 1).index_select(0, rows.flatten()).view_as(self._ancestry)

    def keep(self, rows: Tensor) -> None:
        """Keep only the sentences in these rows, in this order. One that stays in its row costs nothing."""
        self._ancestry, self._source_mask = self._ancestry[rows], self._source_mask[rows]
        places = (rows != torch.arange(len(rows), device=rows.device)).nonzero()[:, 0]
        movers = rows[places]
        for store, used in ((self._source, None), (self._prefix, self._ancestry.size(2))):
            for layer in store:
                for index, x in enumerate(layer):
                    in_use = x[:, :, :used]
                    in_use.index_copy_(0, places, in_use.index_select(0, movers))
                    layer[index] = x[: len(rows)]


class _BeamScope:
    """A sentence's hypotheses are the queries to its keys, which are [sentences, heads, keys, size]."""

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def attend(self, q: Tensor, k: Tensor, v: Tensor, rate: float) -> Tensor:
        # With so few queries, PyTorch's fused kernel for the CPU takes twice as long as the plain equation.
        attention = functional.scaled_dot_product_attention if q.is_cuda else scaled_dot_product_attention
        return attention(self.by_sentence(q), k, v, self.mask).transpose(1, 2).flatten(0, 1)

    def by_sentence(self, x: Tensor) -> Tensor:
        """[sentences * beam, heads, size] -> [sentences, heads, beam, size]"""
        return x.unflatten(0, (len(self.mask), -1)).transpose(1, 2)


class _PrefixScope(_BeamScope):
    """Writes the newest keys and values to their slots, then attends to all the slots in use."""

    def __init__(self, mask: Tensor, keys: Tensor, values: Tensor) -> None:
        super().__init__(mask)
        self.keys, self.values = keys[:, :, : mask.size(3)], values[:, :, : mask.size(3)]

    def attend(self, q: Tensor, k: Tensor, v: Tensor, rate: float) -> Tensor:
        beam = self.mask.size(2)
        self.keys[:, :, -beam:] = self.by_sentence(k)
        self.values[:, :, -beam:] = self.by_sentence(v)
        return super().attend(q, self.keys, self.values, rate)
