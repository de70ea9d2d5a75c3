"""Beam search with the length penalty and the length limit of section 6.1."""

import math
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from transformer.cache import CachedDecoder
from transformer.config import DecodeConfig
from transformer.model import Transformer
from transformer.packing import Sentences
from transformer.vocabulary import BOS, EOS

Length = TypeVar("Length", float, Tensor)


class Hypothesis(NamedTuple):
    pieces: list[int]  # without EOS
    score: float  # log-probability / length penalty, both with EOS


def length_penalty(length: Length, alpha: float) -> Length:
    return ((5 + length) / 6) ** alpha


@torch.inference_mode()
def beam_search(model: Transformer, sources: Sentences, config: DecodeConfig) -> list[Hypothesis]:
    """The best translation found for each source: from one piece to `extra_length` more than it has.

    A hypothesis finishes when its EOS ranks within the beam. A sentence is done when no live hypothesis
    can ever beat its best finished one, or when `beam` have finished and none beats it as it stands.
    Nothing depends on the other sentences. A beam of 1 is greedy search.
    """
    beam, device = config.beam, model.embedding.weight.device
    decoder = CachedDecoder(model, sources, beam)
    limits = [max(len(source) + config.extra_length, 1) for source in sources]
    best_pieces = torch.full((len(sources), max(limits) + 1), EOS, device=device)
    best_scores = torch.full((len(sources),), -math.inf, device=device)

    # These have a row for each sentence still in the batch.
    sentences = torch.arange(len(sources), device=device)
    limit = torch.tensor(limits, device=device)
    finished = torch.zeros_like(sentences)
    done = torch.zeros_like(sentences, dtype=torch.bool)
    pieces = torch.full((len(sources), beam, 1), BOS, device=device)
    scores = torch.full((len(sources), beam), -math.inf, device=device)
    scores[:, 0] = 0  # the beam starts as one hypothesis

    for length in range(1, max(limits) + 2):
        log_probs = decoder.step(pieces[..., -1]).log_softmax(dim=2, dtype=torch.float32)
        ended = scores + log_probs[..., EOS]
        log_probs[..., : EOS + 1] = -math.inf  # PAD, UNKNOWN, BOS and EOS continue nothing
        scores, parents, next_pieces = _best_continuations(scores, log_probs)
        scores = scores.masked_fill((length > limit)[:, None], -math.inf)

        if length > 1:
            rivals = torch.cat([ended, scores], dim=1).topk(beam).values[:, -1:]
            ended = ended.masked_fill((ended < rivals) | done[:, None], -math.inf)
            finished += ended.isfinite().sum(dim=1)
            score, which = (ended / length_penalty(float(length), config.alpha)).max(dim=1)
            better = score > best_scores[sentences]
            found = pieces.take_along_dim(which[:, None, None], dim=1)[:, 0, 1:]
            best_scores[sentences] = score.where(better, best_scores[sentences])
            best_pieces[sentences, : length - 1] = found.where(
                better[:, None], best_pieces[sentences, : length - 1]
            )

            leader, best = scores[:, 0], best_scores[sentences]
            done |= leader / length_penalty(limit + 1, config.alpha) <= best
            done |= (finished >= beam) & (leader / length_penalty(float(length), config.alpha) <= best)

        pieces = torch.cat([pieces.take_along_dim(parents[..., None], dim=1), next_pieces[..., None]], dim=2)
        decoder.reorder(parents)

        # Dropping sentences copies the cache, so it waits until enough are done.
        done_count = int(done.sum())
        if done_count == len(done):
            break
        if done_count * 8 >= len(done):
            rows = (~done).nonzero()[:, 0]
            decoder.keep(rows)
            sentences, limit, finished, done, pieces, scores = (
                x[rows] for x in (sentences, limit, finished, done, pieces, scores)
            )

    return [
        Hypothesis(row[: row.index(EOS)], score)
        for row, score in zip(best_pieces.tolist(), best_scores.tolist(), strict=True)
    ]


def _best_continuations(scores: Tensor, log_probs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """scores [sentences, beam], log_probs [sentences, beam, vocabulary] -> scores, parents, pieces."""
    beam, vocab_size = log_probs.shape[1:]
    scores, choices = log_probs.add_(scores[..., None]).flatten(1).topk(beam)
    return scores, choices // vocab_size, choices % vocab_size
