"""On a tiny job, each check passes, and fails on a planted fault."""

import time
from dataclasses import replace

import pytest

from tests.transformer.doctor import planted
from transformer.backends.cpu_dropout import Masks
from transformer.decoding import beam_search
from transformer.decoding.cache import CachedDecoder
from transformer.doctor import ranks, speed, stock
from transformer.doctor.decoding import decoding
from transformer.doctor.findings import Fault, NotRun
from transformer.doctor.gradients import gradients
from transformer.doctor.memory import out_of_memory
from transformer.doctor.recipe_auto import recipe_auto
from transformer.doctor.repeatability import repeatability
from transformer.training.buffers import Buffers
from transformer.training.optimiser import Optimiser
from transformer.training.step import Trainer


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_gradients_fail_if_one_parameters_is_a_third_off(case, monkeypatch, precision):
    case = replace(case, precision=precision)
    assert f"{precision}: " in gradients(case)
    add, name = Buffers.add_gradients, "encoder.0.feed_forward.inner.bias"
    monkeypatch.setattr(
        Buffers,
        "add_gradients",
        lambda self, found: add(self, {key: x * 1.33 if key == name else x for key, x in found.items()}),
    )
    with pytest.raises(Fault, match=rf"off by 3\d% in {name}"):
        gradients(case)


def test_repeatability_fails_if_dropout_is_not_reseeded_or_ignores_its_seed(case, monkeypatch):
    assert "bit for bit" in repeatability(case)
    seed, seeds = Masks.seed, iter(range(100))
    monkeypatch.setattr(Masks, "seed", lambda self, _: seed(self, next(seeds)))
    with pytest.raises(Fault, match="One seed gave two gradients"):
        repeatability(case)
    monkeypatch.setattr(Masks, "seed", lambda self, _: seed(self, 0))
    with pytest.raises(Fault, match="Two seeds gave the same dropout"):
        repeatability(case)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_recipe_auto_fails_if_muon_follows_the_plain_gradient(case, monkeypatch, precision):
    case = replace(case, precision=precision)
    assert "Muon's step is within" in recipe_auto(case)
    monkeypatch.setattr("transformer.training.muon.orthogonalised", lambda x: x / x.norm())
    with pytest.raises(Fault, match="Muon's step is off"):
        recipe_auto(case)


def test_out_of_memory_fails_if_part_of_a_gradient_reaches_the_weights(case, monkeypatch):
    assert "changed no weight" in out_of_memory(case)
    update = Optimiser.update
    monkeypatch.setattr(Optimiser, "update", lambda self, rate, loss: update(self, rate, loss.nan_to_num()))
    with pytest.raises(Fault, match="changed the weights"):
        out_of_memory(case)


@pytest.mark.slow
def test_two_ranks_fail_if_they_exchange_nothing(case, monkeypatch):
    assert "over gloo" in ranks.two_ranks(case)
    monkeypatch.setattr(ranks, "_error_on_rank", planted.rank_that_exchanges_nothing)
    with pytest.raises(Fault, match=r"rank 0 has a gradient \d\d% from"):
        ranks.two_ranks(case)


def test_two_ranks_are_not_run_on_one_gpu(case):
    with pytest.raises(NotRun, match="one GPU"):
        ranks.two_ranks(replace(case, gpus=1))


def test_decoding_fails_if_the_cache_mixes_up_hypotheses(case, monkeypatch):
    assert "sentences/s" in decoding(case)
    monkeypatch.setattr(CachedDecoder, "reorder", lambda self, parents: None)
    with pytest.raises(Fault, match="log-probabilities are off"):
        decoding(case)


def test_decoding_fails_if_search_takes_the_wrong_piece(case, monkeypatch):
    best = beam_search.best_continuations

    def next_to_best(*arguments):
        *rest, pieces = best(*arguments)
        return *rest, (pieces - 1).clamp_min(4)

    monkeypatch.setattr(beam_search, "best_continuations", next_to_best)
    with pytest.raises(Fault, match="below the best"):
        decoding(case)


@pytest.fixture
def clock(monkeypatch):
    """Runs the speed check here, on a clock that only steps advance, by so many seconds each."""
    seconds, now = {"ours": 1, "stock": 2}, [0]
    monkeypatch.setattr(speed, "apart", lambda function, case: function(case))
    monkeypatch.setattr(speed, "reuse_freed_memory", lambda: None)
    monkeypatch.setattr("transformer.training.records.peak_flops", lambda *_: 1e9)
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    def ticking(function, whose):
        def call(*arguments):
            now[0] += seconds[whose]
            return function(*arguments)

        return call

    monkeypatch.setattr(Trainer, "step", ticking(Trainer.step, "ours"))
    monkeypatch.setattr(stock.Stock, "forward", ticking(stock.Stock.forward, "stock"))
    return seconds


def test_speed_fails_only_below_stock_pytorch(case, clock):
    assert "times nn.Transformer's" in speed.speed(case)
    clock["ours"] = 4
    with pytest.raises(Fault, match=r"Slower than stock PyTorch.*; 0\.[45]\d times"):
        speed.speed(case)
