"""The GPU's fast path. Without a GPU, a tape of operators stands in for the CUDA graph."""

import logging
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

pytest.importorskip("triton")

from tests.transformer.tape import capture_nothing, capture_on_tape
from tests.transformer.toys import (
    CPU,
    NO_DROPOUT,
    OTHER_OPTIONS,
    T5_OPTIONS,
    TRAIN,
    VOCAB,
    relative_error,
    reversals,
    run,
    sentences,
    shard,
)
from transformer.backends import cuda_graphs, tiled_attention
from transformer.config import ModelConfig
from transformer.model.transformer import Transformer
from transformer.training import graphed, step
from transformer.training.adapters import Adapted
from transformer.training.capacity import tokens_that_fit
from transformer.training.gradients import Backpropagation
from transformer.training.objectives import OnePassLikelihood
from transformer.training.step import Trainer
from transformer.training.workers import Workers

ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda") if ON_GPU else CPU
SMALL = replace(NO_DROPOUT, heads=1, encoder_layers=1, decoder_layers=1)  # the interpreter is slow
without_gpu = pytest.mark.skipif(ON_GPU, reason="stands in for a GPU")


@pytest.fixture(autouse=True)
def stand_ins(monkeypatch):
    if not ON_GPU:
        monkeypatch.setattr(step, "has_graphs", lambda _: True)
        monkeypatch.setattr(cuda_graphs, "capture", capture_on_tape)


@pytest.fixture
def uncompiled(monkeypatch):
    monkeypatch.setattr(graphed, "compile_layers", lambda _, objective: objective)


@pytest.fixture
def pairs(tmp_path):
    return reversals(tmp_path / "pairs", count=40)


def trainer(pairs, model=SMALL, weights=None, **settings):
    return Trainer(model, replace(TRAIN, **settings), VOCAB, pairs, DEVICE, Workers(), weights=weights)


def assert_same_updates(pairs, steps, model=SMALL, **settings):
    fast, plain = trainer(pairs, model, **settings), trainer(pairs, model, compile=False, **settings)
    assert fast.passes.graphed
    assert not plain.passes.graphed
    torch.testing.assert_close(fast.buffers.snapshot(), plain.buffers.snapshot(), atol=0, rtol=0)
    for number, rows in enumerate(steps, 1):
        ours, expected = (each.step(number, np.array(rows), 1e-3).read() for each in (fast, plain))
        assert ours == pytest.approx(expected, rel=1e-4)
        assert relative_error(fast.buffers.gradient, plain.buffers.gradient) < 1e-3


def test_replays_give_the_plain_updates_with_accumulation_and_clipping(pairs, uncompiled):
    assert_same_updates(pairs, [range(20), range(20, 23), [30]], micro_batch_tokens=64, clip_norm=0.5)


def test_a_pair_too_long_for_the_graphs_takes_the_plain_path(tmp_path, uncompiled):
    pairs = shard(tmp_path / "pairs", sentences([90, 4, 5]), sentences([3, 4, 70]))
    assert_same_updates(pairs, [range(3)], micro_batch_tokens=64)


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_compiled_layers_give_the_plain_updates_and_compile_once(pairs, monkeypatch, backend):
    compile_, graphs = torch.compile, []

    def counting_backend(graph, inputs, options):
        graphs.append(graph)
        with torch._inductor.config.patch(options):
            return torch._dynamo.lookup_backend(backend)(graph, inputs)

    monkeypatch.setattr(torch, "compile", lambda *a, **k: compile_(*a, **k, backend=counting_backend))
    if not ON_GPU:
        monkeypatch.setattr(cuda_graphs, "capture", capture_nothing)
    model = replace(SMALL, encoder_layers=2, decoder_layers=2)
    assert_same_updates(pairs, [range(5), range(5, 7)], model, micro_batch_tokens=64)
    assert len(graphs) == 4  # the embedding, an encoder layer, a decoder layer and the loss


@pytest.mark.slow
@pytest.mark.parametrize(
    ("way", "compiled"),
    [({}, False), ({"freeze": ("embedding", "encoder")}, False), ({"lora": 2}, True)],
    ids=str,
)
def test_fine_tuning_a_model_with_other_options_replays_too(pairs, monkeypatch, request, way, compiled):
    if not compiled:
        request.getfixturevalue("uncompiled")
    elif not ON_GPU:
        monkeypatch.setattr(cuda_graphs, "capture", capture_nothing)
    model = replace(SMALL, **T5_OPTIONS | OTHER_OPTIONS | {"positions": "sinusoidal"})
    parent = {"init_from": "a model", "weights": Transformer(model, VOCAB).state_dict()}
    assert_same_updates(pairs, [range(5), range(5, 7)], model, micro_batch_tokens=64, **parent, **way)


def test_graphs_that_leave_out_the_adapters_are_caught(pairs, monkeypatch):
    class Deaf(Adapted):
        """It has the right output and gradients for as long as `up` is 0."""

        def forward(self, x):
            return self.plain(x).addmm_(x @ self.down.T, ((self.up - self.up.detach()) * self.sizes).T)

    def spoil(model, objective):
        for layer in model.modules():
            if isinstance(layer, Adapted):
                layer.__class__ = Deaf
        return objective

    monkeypatch.setattr(graphed, "compile_layers", spoil)
    parent = Transformer(SMALL, VOCAB).state_dict()
    tuned = trainer(pairs, weights=parent, init_from="a model", lora=2, micro_batch_tokens=64)
    assert "gradient is off" in tuned.fallback
    torch.testing.assert_close(tuned.merged_model().state_dict(), parent, atol=0, rtol=0)


def test_relative_positions_take_the_plain_path_and_the_log_says_why(pairs, caplog):
    with caplog.at_level(logging.WARNING, "transformer"):
        relative = trainer(pairs, replace(SMALL, **T5_OPTIONS))
    assert "plain path" in caplog.text
    assert "cannot add relative positions" in caplog.text
    assert relative.step(1, np.arange(5), 1e-3).read().gradient_norm > 0


@pytest.mark.slow
def test_the_checks_pass_with_every_kind_of_dropout(pairs, monkeypatch, uncompiled):
    model = replace(SMALL, dropout=0.3, attention_dropout=0.1, relu_dropout=0.1)
    assert trainer(pairs, model).passes.graphed


@pytest.mark.slow
def test_the_checks_pass_when_dropout_and_r_drop_are_compiled(pairs, monkeypatch):
    if not ON_GPU:
        monkeypatch.setattr(cuda_graphs, "capture", capture_nothing)
    model = replace(SMALL, dropout=0.3, attention_dropout=0.1, relu_dropout=0.1)
    assert trainer(pairs, model, rdrop=5.0).passes.fallback is None


def fail(error):
    def raiser(*_, **__):
        raise error

    return raiser


def no_triton(monkeypatch):
    for module in ("kernel_check", "tiled_attention", "triton_attention"):
        monkeypatch.delitem(sys.modules, f"transformer.backends.{module}", raising=False)
    monkeypatch.setitem(sys.modules, "triton", None)


def wrong_kernel(monkeypatch):
    monkeypatch.setattr(tiled_attention, "attention", lambda q, k, v, *_: (q + k + v, None))


def no_compiler(monkeypatch):
    monkeypatch.setattr(cuda_graphs, "capture", lambda halves: list(halves()))
    compile_, backend = torch.compile, fail(FileNotFoundError("no compiler"))
    monkeypatch.setattr(torch, "compile", lambda *a, **k: compile_(*a, **k, backend=backend))


def failed_capture(monkeypatch):
    monkeypatch.setattr(cuda_graphs, "capture", fail(RuntimeError("not permitted when stream is capturing")))


def empty_graphs(monkeypatch):
    monkeypatch.setattr(cuda_graphs, "capture", lambda _: [lambda: None] * 2)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (no_triton, "import of triton"),
        (wrong_kernel, "kernel is off by"),
        (no_compiler, "no compiler"),
        (failed_capture, "not permitted"),
        (empty_graphs, "gradient is off by 100%"),
    ],
)
def test_any_fault_is_logged_and_training_goes_on_as_on_the_plain_path(
    pairs, monkeypatch, caplog, fault, reason
):
    model = replace(SMALL, dropout=0.1)
    expected = run(pairs, model, device=DEVICE, steps=2, compile=False).checkpoints[2].weights
    fault(monkeypatch)
    with caplog.at_level(logging.WARNING, "transformer"):
        found = run(pairs, model, device=DEVICE, steps=2).checkpoints[2].weights
    assert "plain path" in caplog.text
    assert reason in caplog.text
    torch.testing.assert_close(found, expected, atol=1e-2 if ON_GPU else 0, rtol=0)


@without_gpu
def test_the_micro_batch_shrinks_until_it_fits(pairs, monkeypatch, uncompiled):
    halves = Backpropagation.halves

    def in_little_memory(self, batch):
        if type(self.objective) is OnePassLikelihood and len(batch.gold) > 200:
            raise torch.OutOfMemoryError
        return halves(self, batch)

    monkeypatch.setattr(Backpropagation, "halves", in_little_memory)
    passes = trainer(pairs, batch_tokens=1000).passes
    assert passes.graphed
    assert 100 < passes.capacity.target <= 200


def test_a_16_gb_card_takes_the_papers_batch_in_a_few_parts(monkeypatch):
    with torch.device("meta"):
        model = Transformer(ModelConfig(), 37_000).bfloat16()
    monkeypatch.setattr(Transformer, "device", torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (13 * 2**30, 16 * 2**30))
    assert 12_500 < tokens_that_fit(model, 1) < 30_000
