"""Which path a micro-batch takes. The plain one runs anywhere; the fast one must first match it."""

import gc
import logging
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from transformer.backends.devices import is_out_of_memory, seed_device
from transformer.backends.packing import pack
from transformer.config import TrainConfig
from transformer.text.shards import Pairs
from transformer.training.adapters import adapters_in_play
from transformer.training.batching import micro_batches
from transformer.training.buffers import Buffers
from transformer.training.capacity import Capacity, fixed_capacity, tokens_that_fit
from transformer.training.checks import check_dropout, check_gradients
from transformer.training.gradients import Backpropagation
from transformer.training.objectives import OnePassLikelihood, objective_of

if TYPE_CHECKING:
    from transformer.training.graphed import GraphedBackpropagation

logger = logging.getLogger(__name__)

_SHAPE_MULTIPLE = 32  # oneDNN generates code for each shape of product, so let shapes repeat
_MEMORY_ATTEMPTS = 3


class Passes:
    """Forward and backward passes over `pairs`."""

    def __init__(self, plain: Backpropagation, buffers: Buffers, config: TrainConfig, pairs: Pairs):
        self._plain, self._buffers, self._config, self._pairs = plain, buffers, config, pairs
        self._device = plain.model.device
        tokens = config.micro_batch_tokens or tokens_that_fit(plain.model, plain.objective.passes)
        self.capacity = Capacity(tokens, tokens)
        self.graphed: GraphedBackpropagation | None = None
        self.fallback: str | None = None

    @property
    def path(self) -> str:
        return "CUDA graphs" if self.graphed else "plain"

    def accumulate(self, rows: np.ndarray, seed_of: Callable[[int], int]) -> Iterator[None]:
        """The gradient of `rows`. Pauses once, when the decoder's part of it is complete."""
        parts = micro_batches(self._pairs, rows, *self.capacity)
        for index, part in enumerate(parts):
            seed_device(self._device, seed_of(index))
            for _ in self.halves(part):
                if index == len(parts) - 1:
                    yield

    def halves(self, rows: np.ndarray) -> Iterator[None]:
        """One micro-batch, with a pause as in `Backpropagation.halves`."""
        if self.graphed and self._fits(rows, self.graphed.capacity):  # one very long pair may not
            return self.graphed.halves(*self._pairs.take(rows))
        return self._plain_halves(rows)

    def try_fast_path(self, workers: int) -> None:
        """Whatever goes wrong, training can go on. This spoils the gradient, but touches no weight."""
        logger.info("Compiling the training step.")
        tokens = max(self.capacity)
        for _ in range(_MEMORY_ATTEMPTS):
            capacity = fixed_capacity(self._pairs, self._config.batch_tokens, workers, tokens)
            try:
                self.graphed = self._checked_graphs(capacity)
            except Exception as error:
                reason, too_large = f"{type(error).__name__}: {error}", is_out_of_memory(error)
                logger.debug("The fast path failed.", exc_info=True)
            else:
                self.capacity = capacity
                logger.info("The step replays as CUDA graphs of %d source and %d target tokens.", *capacity)
                return
            gc.collect()  # frees what the failed attempt held on the device
            if not too_large:
                break
            tokens = max(capacity) // 2 + 1
            self.capacity = min(self.capacity, Capacity(tokens, tokens))
        self.fallback = reason
        logger.warning("Training on the slower plain path, with PyTorch's attention, because of %s", reason)

    def _checked_graphs(self, capacity: Capacity) -> "GraphedBackpropagation":
        from transformer.backends.kernel_check import check_kernel
        from transformer.training.graphed import GraphedBackpropagation

        model, objective = self._plain.model, objective_of(self._config, OnePassLikelihood)
        check_kernel(model.config, model.device, model.dtype)
        graphed = GraphedBackpropagation(self._plain, objective, self._buffers, capacity)
        with adapters_in_play(model):
            check_gradients(graphed, self._pairs)
            check_dropout(graphed, self._pairs)
        return graphed

    def _plain_halves(self, rows: np.ndarray) -> Iterator[None]:
        return self._plain.halves(
            pack(*self._pairs.take(rows), self._plain.model.special, self._device, _SHAPE_MULTIPLE)
        )

    def _fits(self, rows: np.ndarray, capacity: Capacity) -> bool:
        source, target = self._pairs.source_tokens[rows].sum(), self._pairs.target_tokens[rows].sum()
        return bool(source <= capacity.source and target <= capacity.target)
