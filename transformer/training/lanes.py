"""The fast path on a CPU: micro-batches side by side, each on a core of its own.

Small products split badly over threads, and threads that meet after every operation all wait for one that
is pre-empted. Lanes meet twice in a micro-batch, and sleep while they wait. Their gradients are summed in
a fixed order, so the result does not depend on which finishes first.
"""

import heapq
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial

import numpy as np
import torch
from torch import Tensor

from transformer.backends.cpu_attention import GroupedScope
from transformer.backends.cpu_dropout import Masks
from transformer.backends.cpu_model import twin_for_cpu
from transformer.backends.packing import Sentences, pack
from transformer.backends.padded_attention import LONG, PaddedScope
from transformer.config import TrainConfig
from transformer.model.attention import Scope
from transformer.text.shards import Pairs
from transformer.training.batching import micro_batches
from transformer.training.capacity import Capacity, bytes_per_token
from transformer.training.gradients import Backpropagation

_LEAST_LANE_TOKENS = 256  # with fewer, lanes would queue for Python's global lock
_MOST_LANE_TOKENS = 2048  # more is no faster
_MEMORY_SHARE = 1 / 8  # for the lanes' activations, and as much again for their gradients
_SHAPE_MULTIPLE = 32  # oneDNN generates code for each shape of product, so let shapes repeat


class Lanes:
    """Does what `plain` does. Cores beyond the lanes that a step can fill are shared out among them."""

    fallback = None

    def __init__(self, plain: Backpropagation, config: TrainConfig, pairs: Pairs, workers: int) -> None:
        self._plain, self._pairs = plain, pairs
        cores = torch.get_num_threads()
        count, threads, tokens = _lay_out(plain, config, pairs, workers, cores)
        self._lanes = [_Lane(plain, threads) for _ in range(count)]
        torch.set_num_threads(cores)  # a lane's setting had become the default for new threads
        self.capacity = Capacity(tokens, tokens)
        self.path = f"{count} lane(s) of {threads} thread(s)"

    def accumulate(self, rows: np.ndarray, seed_of: Callable[[int], int]) -> Iterator[None]:
        """The gradient of `rows`. Pauses once, when the decoder's part of it is complete."""
        rounds = micro_batches(self._pairs, rows, *self.capacity)
        for number, together in enumerate(rounds):
            parts = enumerate(self._dealt(together), number * len(self._lanes))
            for lane, (index, part) in zip(self._lanes, parts, strict=True):
                lane.load(*self._pairs.take(part), seed_of(index))
            self._run_halves()
            if number == len(rounds) - 1:
                yield
            self._run_halves()

    def _dealt(self, rows: np.ndarray) -> list[np.ndarray]:
        """Longest first, each pair goes to the lane with the fewest tokens. Each part keeps its order."""
        lengths = (self._pairs.source_tokens[rows] + self._pairs.target_tokens[rows]).tolist()
        loads, owners = [(0, lane) for lane in range(len(self._lanes))], np.empty(len(rows), int)
        for index in reversed(np.argsort(lengths, kind="stable")):
            load, owners[index] = loads[0]
            heapq.heapreplace(loads, (load + lengths[index], loads[0][1]))
        return [rows[owners == lane] for lane in range(len(self._lanes))]

    def _run_halves(self) -> None:
        running = [lane.start_half() for lane in self._lanes]
        wait(running)  # even if one fails, none is left at work
        for half in running:
            gradients, totals = half.result()
            self._plain.add_gradients(gradients)
            self._plain.totals += totals


def _lay_out(
    plain: Backpropagation, config: TrainConfig, pairs: Pairs, workers: int, cores: int
) -> tuple[int, int, int]:
    """-> the lanes, the threads of each, and the tokens that all of them hold at once.

    This goes by the machine's memory and not by what is free, so that a resumed run is laid out alike.
    """
    model, passes = plain.model, plain.objective.passes
    memory = _MEMORY_SHARE * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    fitting = max(int(memory / bytes_per_token(model, passes)), 1)
    most_tokens = config.micro_batch_tokens or fitting
    lane_tokens = max(_LEAST_LANE_TOKENS, int(pairs.target_tokens.mean()))  # a text is never cut
    gradient_bytes = sum(parameter.nbytes for parameter in model.parameters() if parameter.requires_grad)
    most_lanes = min(
        min(config.batch_tokens // workers, most_tokens) // lane_tokens, int(memory / gradient_bytes)
    )
    threads = -(-cores // max(most_lanes, 1))
    lanes = cores // threads
    return lanes, threads, config.micro_batch_tokens or min(fitting, lanes * _MOST_LANE_TOKENS // passes)


class _Lane:
    """A thread, with its own twin of the model and its own random numbers."""

    def __init__(self, plain: Backpropagation, threads: int) -> None:
        self._masks = Masks()
        self._gradients: dict[str, Tensor] = {}
        twin = twin_for_cpu(plain.model, self._masks)
        self._own = Backpropagation(
            twin, plain.objective, plain.scale, self._gradients.update, torch.zeros_like(plain.totals)
        )
        self._work: Iterator[None] = iter(())
        self._thread = ThreadPoolExecutor(1, "lane")
        self._thread.submit(_set_up_thread, threads).result()

    def load(self, sources: Sentences, targets: Sentences, seed: int) -> None:
        self._masks.seed(seed)
        self._work = _halves(self._own, self._masks, sources, targets) if sources else iter(())

    def start_half(self) -> Future[tuple[dict[str, Tensor], Tensor]]:
        return self._thread.submit(self._half)

    def _half(self) -> tuple[dict[str, Tensor], Tensor]:
        self._gradients.clear()
        self._own.totals.zero_()
        next(self._work, None)
        return self._gradients, self._own.totals


def _halves(own: Backpropagation, masks: Masks, sources: Sentences, targets: Sentences) -> Iterator[None]:
    model = own.model
    grouped = partial(GroupedScope, heads=model.config.heads, dropout=masks)

    def attention(queries: np.ndarray, keys: np.ndarray, device: torch.device, causal: bool) -> Scope:
        # PyTorch's kernel keeps no weights, which pays for long texts, but it has no dropout on the CPU.
        long = keys.max() > LONG and not model.config.attention_dropout
        return (PaddedScope if long else grouped)(queries, keys, device, causal)

    yield from own.halves(pack(sources, targets, model.special, model.device, _SHAPE_MULTIPLE, attention))


def _set_up_thread(threads: int) -> None:
    torch.get_num_threads()  # a thread's first call of PyTorch would undo the next line
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # products of such tiny numbers are many times slower
