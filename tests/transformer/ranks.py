"""What each process of `test_workers.py` runs: `python -m tests.transformer.ranks FOLDER RANK`."""

import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import torch
import torch.distributed as dist

from tests.transformer.toys import CPU, MODEL, NO_DROPOUT, TRAIN, VOCAB, Recorder, run
from transformer.backends.fused_loss import fused_loss
from transformer.errors import TrainingError
from transformer.model.transformer import Transformer
from transformer.text.shards import Pairs
from transformer.training.batching import Batches
from transformer.training.step import Trainer
from transformer.training.workers import Workers


def twenty_updates(pairs):
    """The rows that this worker read, and the loss and the gradient, of each update."""
    config = replace(TRAIN, micro_batch_tokens=40, adam_epsilon=1e-5)
    trainer = Trainer(NO_DROPOUT, config, VOCAB, pairs, CPU, Workers())
    batches, updates = Batches(pairs.target_tokens, 100, 1), []
    for step in range(1, 21):
        rows = batches[step][:1] if step == 3 else batches[step]  # once, some workers have nothing to do
        with patch.object(pairs, "take", wraps=pairs.take) as take:
            loss = trainer.step(step, rows, 1e-3).read().loss
        read = [row for call in take.call_args_list for row in call.args[0].tolist()]
        updates.append({"rows": read, "loss": loss, "gradient": trainer.buffers.gradient.clone()})
    return updates


def adapters_gradient(pairs):
    """At the second step, when both halves of an adapter have one. The encoder has nothing to exchange."""
    torch.manual_seed(0)
    parent = Transformer(MODEL, VOCAB).state_dict()
    config = replace(TRAIN, init_from="a model", lora=2, freeze=("encoder",), adam_epsilon=1e-5)
    trainer = Trainer(NO_DROPOUT, config, VOCAB, pairs, CPU, Workers(), weights=parent)
    for step in (1, 2):
        trainer.step(step, Batches(pairs.target_tokens, 100, 1)[step], 1e-3)
    return trainer.buffers.gradient


def weights_after_muon(pairs):
    """Each worker orthogonalises the summed gradient by itself."""
    config = replace(TRAIN, optimiser="muon", adam_epsilon=1e-5)
    trainer = Trainer(NO_DROPOUT, config, VOCAB, pairs, CPU, Workers())
    before = trainer.buffers.weights.clone()
    for step in (1, 2, 3):
        trainer.step(step, Batches(pairs.target_tokens, 100, 1)[step], 1e-3)
    return trainer.buffers.weights - before


def order_of_events(pairs):
    """Each backward pass through the encoder and each exchange, by its size, in one update."""
    trainer = Trainer(MODEL, replace(TRAIN, micro_batch_tokens=20), VOCAB, pairs, CPU, Workers())
    events, all_reduce = [], dist.all_reduce
    trainer.model.encoder[0].feed_forward.inner.weight.register_hook(lambda _: events.append("encoder"))

    def exchange(tensor, **options):
        events.append(tensor.numel() if options["async_op"] else "blocking")
        return all_reduce(tensor, **options)

    with patch.object(dist, "all_reduce", exchange):
        trainer.step(1, Batches(pairs.target_tokens, 200, 1)[1], 1e-3)
    return {"events": events, "gradient_size": len(trainer.buffers.gradient)}


def failure_on_rank_1(pairs, spoil):
    calls, hooks = iter(range(1, 1000)), Recorder()

    def spoilt_loss(*arguments):
        loss, nll = fused_loss(*arguments)
        return spoil(loss) if dist.get_rank() == 1 and next(calls) == 5 else loss, nll

    with patch("transformer.training.objectives.fused_loss", spoilt_loss):
        try:
            run(pairs, hooks=hooks)
        except TrainingError as error:
            return {"message": str(error), "checkpoints": list(hooks.checkpoints)}
    return None


def stop_and_resume(pairs):
    stopped, unbroken = run(pairs, hooks=Recorder(stop_at=5)), run(pairs)
    checkpoints = [stopped.checkpoints.get(5)]
    dist.broadcast_object_list(checkpoints)
    resumed = run(pairs, resume=checkpoints[0])
    return {
        "stopped": [stopped.outcome.reason, stopped.outcome.step],
        "weights": [hooks.checkpoints[12].weights for hooks in (resumed, unbroken) if hooks.checkpoints],
    }


def dev_loss(pairs):
    return run(pairs, NO_DROPOUT, steps=1).outcome.history[-1][1]["dev/loss"]


def main(folder, rank):
    torch.set_num_threads(1)
    pairs, results = Pairs([folder / "pairs"]), {}
    for workers in range(3, rank, -1):
        store = dist.FileStore(str(folder / f"store-{workers}"), workers)
        dist.init_process_group(
            "gloo", store=store, rank=rank, world_size=workers, timeout=timedelta(seconds=90)
        )
        results[workers] = {"updates": twenty_updates(pairs), "dev_loss": dev_loss(pairs)}
        results[workers]["adapters"] = adapters_gradient(pairs)
        results[workers]["muon"] = weights_after_muon(pairs)
        if workers == 2:
            results["order"] = order_of_events(pairs)
            results["memory"] = failure_on_rank_1(pairs, lambda _: torch.empty(2**60, dtype=torch.uint8))
            results["nan"] = failure_on_rank_1(pairs, lambda loss: loss * torch.nan)
            results["resume"] = stop_and_resume(pairs)
        dist.destroy_process_group()
    torch.save(results, folder / f"rank-{rank}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
