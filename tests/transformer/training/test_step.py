"""The fast step against the plain one, on one lane and on several."""

import threading
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from tests.transformer.toys import (
    CPU,
    MODEL,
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
from transformer.backends.packing import pack
from transformer.model.transformer import Transformer
from transformer.text.special_ids import LEARNT
from transformer.training import lanes, objectives, step
from transformer.training.capacity import bytes_per_token
from transformer.training.plain_step import plain_adam, plain_step
from transformer.training.step import Trainer
from transformer.training.workers import Workers

# A wide epsilon, or Adam would blow rounding up wherever the true gradient is 0, as for the keys' bias.
STEADY = replace(TRAIN, adam_epsilon=1e-4)


@pytest.fixture
def pairs(tmp_path):
    return reversals(tmp_path / "pairs")


@pytest.fixture(params=[1, 3], ids=["one lane", "three lanes"])
def cores(request, monkeypatch):
    monkeypatch.setattr(lanes, "_LEAST_LANE_TOKENS", 1)
    torch.set_num_threads(request.param)
    return request.param


def assert_updates_as_the_plain_step(pairs, steps, config=STEADY, model_config=NO_DROPOUT):
    trainer = Trainer(model_config, config, VOCAB, pairs, CPU, Workers())
    model = type(trainer.model)(model_config, VOCAB)
    model.load_state_dict(trainer.model.state_dict())
    adam = plain_adam(model, config)
    for number, rows in enumerate(map(np.array, steps), 1):
        loss = plain_step(model, adam, pack(*pairs.take(rows), LEARNT, CPU), 0.01, config)
        norm = torch.nn.utils.get_total_norm([parameter.grad for parameter in model.parameters()])
        report = trainer.step(number, rows, 0.01).read()
        assert report.loss / report.tokens == pytest.approx(loss.item(), rel=1e-4)
        assert report.gradient_norm > (config.clip_norm or 0)  # so that clipping bites
        assert min(report.gradient_norm, config.clip_norm or np.inf) == pytest.approx(norm.item(), rel=1e-4)
    torch.testing.assert_close(trainer.model.state_dict(), model.state_dict(), atol=1e-4, rtol=0)
    return trainer


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"micro_batch_tokens": 40, "clip_norm": 0.5},
        {"micro_batch_tokens": 1},
        {"rdrop": 1.0, "weight_decay": 0.1},
        {"compile": False, "micro_batch_tokens": 40},
    ],
    ids=str,
)
def test_updates_equal_those_of_the_plain_step(pairs, cores, settings):
    assert_updates_as_the_plain_step(pairs, [range(15), [15], range(16, 45)], replace(STEADY, **settings))


@pytest.mark.parametrize(
    "layout", [{"encoder_layers": 0, "positions": "rotary"}, {"positions": "learned", "d_v": 3}], ids=str
)
def test_other_models_and_long_texts_do_too(tmp_path, cores, layout):
    pairs = shard(tmp_path / "pairs", sentences([3, 300, 7, 0]), sentences([0, 280, 9, 5]))
    assert_updates_as_the_plain_step(pairs, [range(4)], model_config=replace(NO_DROPOUT, **layout))


@pytest.mark.parametrize("options", [T5_OPTIONS, OTHER_OPTIONS], ids=["T5", "others"])
@pytest.mark.parametrize("longest", [90, 300])
def test_the_options_of_published_models_do_too(tmp_path, cores, options, longest):
    pairs = shard(tmp_path / "pairs", sentences([3, longest, 7, 0, 6]), sentences([0, longest - 9, 9, 5, 2]))
    assert_updates_as_the_plain_step(pairs, [range(5)], model_config=replace(NO_DROPOUT, **options))


@pytest.mark.parametrize("options", [T5_OPTIONS, OTHER_OPTIONS], ids=["T5", "others"])
def test_the_options_of_published_models_train_in_bf16(pairs, options):
    gradients, model = [], replace(NO_DROPOUT, **options)
    for precision in ("fp32", "bf16"):
        trainer = Trainer(model, replace(TRAIN, precision=precision), VOCAB, pairs, CPU, Workers())
        trainer.step(1, np.arange(80), 1e-5)
        gradients.append(trainer.buffers.by_name(trainer.buffers.gradient))
    assert max(relative_error(gradients[1][name], plain) for name, plain in gradients[0].items()) < 0.15


@pytest.mark.parametrize("compile", [None, False])
def test_a_parameter_outside_the_stacks_trains(pairs, monkeypatch, compile):
    class WithGains(Transformer):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.gains = nn.ParameterList([torch.ones(()), torch.ones(())])

        def encode(self, *arguments):
            return super().encode(*arguments) * self.gains[0]

        def decode(self, *arguments):
            return super().decode(*arguments) * self.gains[1]

    monkeypatch.setattr(step, "Transformer", WithGains)
    trainer = assert_updates_as_the_plain_step(pairs, [range(15)], replace(STEADY, compile=compile))
    assert all(abs(gain.item() - 1) > 0.005 for gain in trainer.model.gains)


def test_bf16_gradients_are_near_the_fp32_ones_and_the_weights_stay_fp32(pairs, cores):
    gradients = []
    for precision in ("fp32", "bf16"):
        trainer = Trainer(NO_DROPOUT, replace(TRAIN, precision=precision), VOCAB, pairs, CPU, Workers())
        trainer.step(1, np.arange(80), 1e-5)
        gradients.append(trainer.buffers.by_name(trainer.buffers.gradient))
    assert trainer.model.dtype == torch.bfloat16
    assert max(relative_error(gradients[1][name], plain) for name, plain in gradients[0].items()) < 0.1
    gains = trainer.buffers.snapshot()[0]["encoder.0.feed_forward_residual.norm.weight"]
    assert (gains - 1).abs().tolist() == pytest.approx([1e-5] * 32, rel=0.02)  # too little to move a bf16


@pytest.mark.parametrize("compile", [None, False])
def test_bf16_gradients_stay_near_over_thousands_of_tokens(tmp_path, compile):
    pairs, gradients = shard(tmp_path / "pairs", sentences([9] * 200), [[5] * 9] * 200), []
    for precision in ("fp32", "bf16"):
        trainer = Trainer(
            NO_DROPOUT, replace(TRAIN, precision=precision, compile=compile), VOCAB, pairs, CPU, Workers()
        )
        trainer.step(1, np.arange(200), 1e-5)
        gradients.append(trainer.buffers.by_name(trainer.buffers.gradient))
    norms = [name for name in gradients[0] if ".norm." in name]
    assert max(relative_error(gradients[1][name], gradients[0][name]) for name in norms) < 0.08


@pytest.mark.parametrize("cores", [3], indirect=True)
def test_a_resumed_run_is_exact_whichever_lane_finishes_first(pairs, cores, monkeypatch):
    model, fused_loss = replace(MODEL, attention_dropout=0.1, relu_dropout=0.1), objectives.fused_loss
    unbroken, random, threads = run(pairs, model, steps=8), np.random.default_rng(0), set()

    def delayed(*arguments):
        threads.add((threading.get_ident(), torch.get_num_threads()))
        time.sleep(random.random() / 50)
        return fused_loss(*arguments)

    monkeypatch.setattr(objectives, "fused_loss", delayed)
    resumed = run(pairs, model, resume=unbroken.checkpoints[4], steps=8)
    assert [count for _, count in threads] == [1, 1, 1]
    torch.testing.assert_close(
        resumed.checkpoints[8].weights, unbroken.checkpoints[8].weights, atol=0, rtol=0
    )


@pytest.mark.parametrize("cores", [3], indirect=True)
def test_each_lane_and_step_has_dropout_of_its_own(tmp_path, cores, monkeypatch):
    pairs, fused_loss, seen = shard(tmp_path / "same", [[5, 6]] * 3, [[7, 8]] * 3), objectives.fused_loss, []
    monkeypatch.setattr(
        objectives,
        "fused_loss",
        lambda x, *rest: seen.append(x.sum(1)[0].item() + x[0, 0].item()) or fused_loss(x, *rest),
    )
    trainer = Trainer(MODEL, TRAIN, VOCAB, pairs, CPU, Workers())
    for number in (1, 2):
        trainer.step(number, np.arange(3), 0.0)
    assert len(set(seen)) == 6


@pytest.mark.parametrize(
    ("threads", "batch_tokens", "path"),
    [
        (2, 1024, "2 lane(s) of 1"),
        (2, 300, "1 lane(s) of 2"),
        (16, 2048, "8 lane(s) of 2"),
        (11, 2048, "5 lane(s) of 2"),
        (16, 25_000, "16 lane(s) of 1"),
    ],
)
def test_cores_become_lanes_as_far_as_a_step_fills_them(pairs, threads, batch_tokens, path):
    torch.set_num_threads(threads)
    assert Trainer(
        MODEL, replace(TRAIN, batch_tokens=batch_tokens), VOCAB, pairs, CPU, Workers()
    ).path.startswith(path)
    assert torch.get_num_threads() == threads


def test_a_lane_is_not_made_for_less_than_one_long_text(tmp_path):
    torch.set_num_threads(16)
    pairs = shard(tmp_path / "texts", [[]] * 8, sentences([1023] * 8))
    trainer = Trainer(MODEL, replace(TRAIN, batch_tokens=4096), VOCAB, pairs, CPU, Workers())
    assert trainer.path.startswith("4 lane(s) of 4")


def test_many_cores_take_no_more_than_a_share_of_the_memory(pairs, monkeypatch):
    torch.set_num_threads(16)
    monkeypatch.setattr(lanes.os, "sysconf", {"SC_PHYS_PAGES": 2**14, "SC_PAGE_SIZE": 2**12}.get)
    trainer = Trainer(MODEL, replace(TRAIN, batch_tokens=25_000), VOCAB, pairs, CPU, Workers())
    held = trainer.passes.capacity.target * bytes_per_token(trainer.model, 1)
    assert 2**26 / 10 < held <= 2**26 / 8
