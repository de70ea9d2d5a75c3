"""The product's own training step and search, on fake CUDA tensors."""

from dataclasses import replace
from functools import partial
from unittest import mock

import torch
from torch._subclasses.fake_tensor import FakeTensorMode

from tests.transformer.absent_gpu.h100 import DEVICE
from tests.transformer.absent_gpu.meter import Meter
from transformer.backends import cuda_graphs
from transformer.backends.packing import pack
from transformer.backends.static_batch import StaticBatch
from transformer.config import DecodeConfig, ModelConfig, TrainConfig
from transformer.decoding.beam_search import beam_search
from transformer.model.transformer import Transformer
from transformer.training.buffers import Buffers
from transformer.training.capacity import Capacity, bytes_per_token
from transformer.training.gradients import Backpropagation
from transformer.training.graphed import GraphedBackpropagation
from transformer.training.muon import Muon
from transformer.training.objectives import FusedLikelihood, OnePassLikelihood, objective_of

BASE, VOCAB, TOKENS = ModelConfig(), 37_000, 25_024
SMALL = ModelConfig(d_model=256, d_ff=1024, heads=4, encoder_layers=3, decoder_layers=3)


def findings(meter):
    return {
        "bytes": meter.bytes.total(),
        "bytes_by_kernel": dict(meter.bytes.most_common()),
        "launches": meter.launches,
        "peak_memory": meter.peak_memory,
        "on_host": sorted(meter.on_host),
    }


def on_the_card(config, vocab, dtype):
    with torch.device("meta"):
        model = Transformer(config, vocab)
    with mock.patch.object(Buffers, "_fill"):
        return model, Buffers(model, DEVICE, dtype)


def step(config, vocab=VOCAB, dtype=torch.bfloat16, rdrop=0.0, compiled=True, tokens=(TOKENS, TOKENS)):
    """One micro-batch, forward and backward, after one that compiles."""
    settings, graphs = TrainConfig(rdrop=rdrop), torch._dynamo.utils.counters["stats"]
    with FakeTensorMode(allow_non_fake_inputs=True):
        model, buffers = on_the_card(config, vocab, dtype)
        scale, totals = torch.zeros((), device=DEVICE), torch.zeros(2, device=DEVICE)
        plain = Backpropagation(
            model, objective_of(settings, FusedLikelihood), scale, buffers.add_gradients, totals
        )
        if compiled:
            with (
                mock.patch.object(StaticBatch, "load"),
                mock.patch.object(cuda_graphs, "capture", return_value=[None, None]) as capture,
            ):
                GraphedBackpropagation(
                    plain, objective_of(settings, OnePassLikelihood), buffers, Capacity(*tokens)
                )
            [halves] = capture.call_args.args
        else:
            sides = ([[5] * 31] * (max(tokens) // 32) for _ in tokens)
            halves = partial(plain.halves, pack(*sides, model.special, DEVICE))
        graphs.clear()
        with Meter():
            list(halves())
        compilations = graphs["unique_graphs"]
        with Meter() as meter:
            list(halves())
    return findings(meter) | {
        "estimated_memory": max(tokens) * bytes_per_token(model, plain.objective.passes),
        "compilations": compilations,
        "recompilations": graphs["unique_graphs"] - compilations,
    }


def muon(config):
    with FakeTensorMode(allow_non_fake_inputs=True):
        _, buffers = on_the_card(config, VOCAB, torch.bfloat16)
        rule, flag = Muon(buffers, TrainConfig(weight_decay=0.1)), torch.zeros((), device=DEVICE)
        with Meter() as meter:
            rule.apply(0.01, divisor=flag + 1, blocked=flag)
    return findings(meter)


class Recorded(Exception):
    pass


def search(config, models=1):
    """The step that the search records as a graph."""

    def record(work, device):
        with Meter() as meter:
            work()
        raise Recorded(findings(meter))

    with FakeTensorMode(allow_non_fake_inputs=True), mock.patch.object(cuda_graphs, "record", record):
        ensemble = [on_the_card(config, VOCAB, torch.bfloat16)[0].eval() for _ in range(models)]
        try:
            beam_search(ensemble, [[5] * 9, [6] * 30], DecodeConfig())
        except Recorded as recorded:
            return recorded.args[0]


LATER = replace(SMALL, norm="pre", positions="rotary", attention_dropout=0.1, relu_dropout=0.1)
STEPS = {
    "base": {"config": BASE},
    "base, R-Drop": {"config": BASE, "rdrop": 5.0},
    "small, R-Drop": {"config": SMALL, "rdrop": 5.0, "vocab": 8000},
    "small, fp32": {"config": SMALL, "dtype": torch.float32, "vocab": 1000},
    "pre-norm, rotary, all dropouts": {"config": LATER, "vocab": 1000, "tokens": (TOKENS, TOKENS - 640)},
    "decoder-only": {"config": replace(SMALL, encoder_layers=0, positions="learned", position_mode="concat")},
}
CASES = {
    "Muon": partial(muon, SMALL),
    "search": partial(search, BASE),
    "search by a rotary ensemble": partial(search, replace(LATER, encoder_layers=1, decoder_layers=1), 2),
    **{name: partial(step, **settings) for name, settings in STEPS.items()},
    **{f"plain {name}": partial(step, **settings, compiled=False) for name, settings in STEPS.items()},
}
