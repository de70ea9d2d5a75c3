"""The checks' GPU branches, on the CPU, where a tape of operators stands in for the CUDA graph."""

from dataclasses import replace

import pytest
import torch

pytest.importorskip("triton")

from tests.transformer.doctor import planted
from tests.transformer.tape import capture_on_tape
from tests.transformer.training.test_checks import dense_attention
from transformer.backends import cuda_graphs, kernel_check, tiled_attention
from transformer.decoding import beam_search
from transformer.doctor import decoding, machine, memory, ranks, speed
from transformer.doctor.findings import Fault
from transformer.doctor.gradients import gradients
from transformer.doctor.repeatability import repeatability
from transformer.training import graphed, step
from transformer.training.capacity import bytes_per_token

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="stands in for a GPU")


def stand_in_for_a_gpu(monkeypatch):
    monkeypatch.setattr(step, "has_graphs", lambda _: True)
    monkeypatch.setattr(cuda_graphs, "capture", capture_on_tape)
    monkeypatch.setattr(graphed, "compile_layers", lambda _, objective: objective)
    monkeypatch.setattr(tiled_attention, "attention", dense_attention)
    monkeypatch.setattr(kernel_check, "check_kernel", lambda *_: None)


@pytest.fixture
def case(case, monkeypatch):
    stand_in_for_a_gpu(monkeypatch)
    return replace(case, gpus=2).with_job(batch_tokens=64)


def test_the_graphs_gradients_and_replays_are_checked(case):
    assert gradients(case).startswith("CUDA graphs, fp32: ")
    assert repeatability(case).startswith("replays repeat")


@pytest.mark.parametrize("check", [gradients, repeatability, speed._time_ours])
def test_a_fallback_fails(case, monkeypatch, check):
    monkeypatch.setattr(speed, "reuse_freed_memory", lambda: None)
    monkeypatch.setattr(cuda_graphs, "capture", lambda _: [lambda: None] * 2)
    with pytest.raises(Fault, match=r"falls back .* gradient is off"):
        check(case)


@pytest.mark.parametrize(
    ("tokens_in_room", "outcome"), [(1, "cut micro-batches"), (0, "falls back"), (9, "never ran out")]
)
def test_the_micro_batch_must_shrink_into_the_memory_that_is_left(case, monkeypatch, tokens_in_room, outcome):
    build, limits = graphed.GraphedBackpropagation.__init__, []

    def in_little_memory(self, plain, objective, buffers, capacity):
        if min(capacity) * bytes_per_token(plain.model, 1) > tokens_in_room * limits[0]:
            raise torch.OutOfMemoryError
        build(self, plain, objective, buffers, capacity)

    monkeypatch.setattr(graphed.GraphedBackpropagation, "__init__", in_little_memory)
    monkeypatch.setattr(memory, "_limit_gpu_memory", lambda size: limits.append(size) or size)
    monkeypatch.setattr(memory, "SMALL", case.job)
    monkeypatch.setattr(memory, "_GPU_TOKENS", 256)
    if tokens_in_room == 1:
        assert outcome in memory.out_of_memory(case)
    else:
        with pytest.raises(Fault, match=outcome):
            memory.out_of_memory(case)


def test_a_search_that_gives_up_its_graphs_fails(case, monkeypatch):
    def refuse(*_):
        raise RuntimeError("not permitted when stream is capturing")

    monkeypatch.setattr(beam_search, "has_graphs", lambda _: True)
    monkeypatch.setattr(cuda_graphs, "record", refuse)
    with pytest.raises(Fault, match=r"without CUDA graphs.*not permitted"):
        decoding.decoding(case)


@pytest.mark.slow
def test_two_ranks_of_graphs_are_compared_with_dropout_off(case, monkeypatch):
    monkeypatch.setattr(ranks, "_error_on_rank", planted.rank_with_graphs)
    assert "both have the gradient of one rank" in ranks.two_ranks(case)


@pytest.mark.parametrize(("peak", "tokens"), [(600e12, 25_000), (60e12, 8192), (5e12, 2048)])
def test_a_slower_card_gets_a_smaller_batch(monkeypatch, peak, tokens):
    monkeypatch.setattr(machine, "gpu_problem", lambda: None)
    monkeypatch.setattr(machine, "peak_flops", lambda *_: peak)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "A card")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 0))
    job, gpus, description = machine.survey("cuda")
    assert (job.batch_tokens, job.steps, job.device, gpus) == (tokens, 100, "cuda", 2)
    assert description.startswith("2 x A card")


def test_a_card_that_pytorch_cannot_use_is_not_passed_over(monkeypatch, tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: Tesla V100'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.raises(Fault, match="--device cpu"):
        machine.survey("auto")
