"""Recovery from running out of memory, which the device's own allocator is made to report."""

import numpy as np
import torch

from transformer.doctor.case import Case, distance, first_rows, gradient_of
from transformer.doctor.findings import Fault
from transformer.doctor.synthetic import SMALL
from transformer.model.transformer import Transformer
from transformer.text.shards import Pairs
from transformer.training.capacity import bytes_per_token

_GPU_TOKENS = 2**16  # so many that a small model's weights hardly count
_CPU_TOKENS = 512


def out_of_memory(case: Case) -> str:
    if case.gpus:
        return _shrinks_to_fit(case.with_job(model=SMALL.model, batch_tokens=_GPU_TOKENS))
    return _keeps_the_weights(case.with_job(batch_tokens=min(case.job.batch_tokens, _CPU_TOKENS)))


def _shrinks_to_fit(case: Case) -> str:
    """With half the memory that its micro-batch needs, the fast path must choose a smaller one."""
    job = case.job
    with torch.device("meta"):
        model = Transformer(job.model, job.vocab_size).to(torch.bfloat16 if case.in_bf16 else torch.float32)
    room = _limit_gpu_memory(job.batch_tokens * bytes_per_token(model, 1) // 2)
    trainer = case.trainer(micro_batch_tokens=2 * job.batch_tokens)  # so it first tries a whole batch
    tokens = max(trainer.passes.capacity)
    if tokens > 0.75 * job.batch_tokens:
        raise Fault(f"{tokens:,} tokens fitted in {room / 2**30:.1f} GiB, so memory never ran out.")
    if not gradient_of(trainer).isfinite().all():
        raise Fault("After running out of memory, the gradient was not finite.")
    return (
        f"held to {room / 2**30:.1f} GiB, it cut micro-batches of {job.batch_tokens:,} tokens to {tokens:,}"
    )


def _limit_gpu_memory(size: int) -> int:
    free, total = torch.cuda.mem_get_info()
    torch.cuda.set_per_process_memory_fraction(min(size, free) / total)
    return min(size, free)


def _keeps_the_weights(case: Case) -> str:
    """A CPU cannot know what will fit. It must stop cleanly, and then train on smaller micro-batches."""
    pairs, half = _GreedyPairs([case.shard]), case.job.batch_tokens // 2
    trainer = case.trainer(dropout=False, pairs=pairs, micro_batch_tokens=half)
    weights, expected, rows = trainer.buffers.weights.clone(), gradient_of(trainer), first_rows(trainer)
    pairs.fatal_row = rows[-1]  # when part of the gradient has been summed
    if not trainer.step(1, rows, rate=1e-3).read().out_of_memory:
        raise Fault("A step ran out of memory, and did not report it.")
    if not torch.equal(trainer.buffers.weights, weights):
        raise Fault("A step that ran out of memory changed the weights.")
    error = distance(gradient_of(case.trainer(dropout=False, micro_batch_tokens=half // 2)), expected)
    if not error <= case.most_rounding:
        raise Fault(f"Smaller micro-batches changed the gradient by {error:.0%}.")
    return (
        f"a refused allocation changed no weight, and smaller micro-batches gave the gradient to {error:.1e}"
    )


class _GreedyPairs(Pairs):
    fatal_row = -1

    def take(self, rows: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        if self.fatal_row in rows:
            torch.empty(2**60, dtype=torch.uint8)
        return super().take(rows)
