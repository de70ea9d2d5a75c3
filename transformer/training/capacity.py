"""How many tokens a micro-batch holds: as few micro-batches as memory allows, with little filler."""

from typing import NamedTuple

import numpy as np
import torch

from transformer.model.transformer import Transformer
from transformer.text.shards import Pairs
from transformer.training.batching import Batches, micro_batches, noise_by_epoch, worker_share

_CPU_TOKENS = 4096  # more is no faster
_USABLE_MEMORY = 0.7  # the rest is for validation, the gradient exchange and fragmentation
_GRAIN = 64
_SAMPLE_STEPS = 50
_SAMPLE_PAIRS = 200_000


class Capacity(NamedTuple):
    source: int
    target: int


def tokens_that_fit(model: Transformer, passes: int) -> int:
    """On each side of a micro-batch, in the memory that is now free."""
    if model.device.type != "cuda":
        return _CPU_TOKENS
    torch.cuda.empty_cache()
    free, _ = torch.cuda.mem_get_info(model.device)
    return max(int(_USABLE_MEMORY * free / bytes_per_token(model, passes)), _GRAIN)


def bytes_per_token(model: Transformer, passes: int) -> int:
    """What a source and a target token keep for the backward pass, with the logits and their gradient."""
    config, size = model.config, model.dtype.itemsize
    attention = 4 * config.d_model + 2 * config.heads * (config.key_size + config.value_size)
    # A ReLU overwrites its input. Other activations keep it, and a gate keeps both its factors too.
    activation = 4 if config.gated else 1 if config.activation == "relu" else 2
    feed_forward = 4 * config.d_model + (activation + (2 if config.relu_dropout else 0)) * config.d_ff
    encoder, decoder = attention + feed_forward, 2 * attention + feed_forward
    layers = config.encoder_layers * encoder + config.decoder_layers * decoder
    return passes * size * (layers + 2 * model.vocab_size)


def fixed_capacity(pairs: Pairs, batch_tokens: int, workers: int, most_tokens: int) -> Capacity:
    """Filler costs as much as text, so this is the least room in which a sample of steps fits.

    A later step that needs more takes one more micro-batch.
    """
    noise = noise_by_epoch(pairs)[0]
    stride = -(-(pairs.own + len(noise)) // _SAMPLE_PAIRS)
    sample = np.concatenate([np.arange(0, pairs.own, stride), noise[::stride]])
    batches = Batches(pairs.target_tokens[sample], batch_tokens, seed=0)
    steps = [sample[batches[step + 1]] for step in range(_SAMPLE_STEPS)]
    shares = [worker_share(pairs, rows, rank, workers) for rows in steps for rank in range(workers)]
    source, target = (
        max(1, *(int(tokens[rows].sum()) for rows in shares))
        for tokens in (pairs.source_tokens, pairs.target_tokens)
    )
    count = -(-max(source, target) // most_tokens)
    slack = 0  # for cutting between sentences
    while True:
        room = [-(-(tokens // count + slack) // _GRAIN) * _GRAIN or _GRAIN for tokens in (source, target)]
        if max(room) > most_tokens:
            if min(room) == _GRAIN or slack * count > max(source, target):
                return Capacity(*(min(side, most_tokens) for side in room))
            count, slack = count + 1, 0
        elif all(len(micro_batches(pairs, rows, *room)) <= count for rows in shares):
            return Capacity(*room)
        else:
            slack += _GRAIN
