"""Training speed in real target tokens per second, as `dragoman run` reports it.

The baselines are torch.nn.Transformer, Eole and our own bare loop. Each contender has a process to itself,
and on the CPU they take turns for some rounds, of which each keeps its best. Sentences are synthetic, in
lengths like WMT's, except for multi30k-baseline, which needs Multi30k.
"""

import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import torch

from tests.benchmarks import peer_eole, report
from tests.benchmarks.contenders import Prepared, alone, prepared_synthetic
from transformer.backends.devices import has_bf16
from transformer.config import ModelConfig
from transformer.doctor.stock import tokens_per_second as stock_tokens_per_second
from transformer.doctor.synthetic import BASE, SMALL

ROUNDS = 3
TINY_STEPS = "train.steps=250"
GPU_JOBS = {
    "Base, 25,000 tokens": (BASE, "3 or more"),
    "Base, 3,200 tokens": (BASE._replace(batch_tokens=3200), "10 or more"),
    "Big, 25,000 tokens": (BASE._replace(model=ModelConfig(1024, 4096, 16, dropout=0.3)), "1.8 or more"),
}


def main():
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else None
    report.heading(f"Training, against nn.Transformer and {peer_eole.PEER}", ("torch", "triton"), gpu)
    peer_eole.install()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print("3+3 layers of width 256, 8,000 pieces, 2,048 tokens a step, on the CPU:")
        small = prepared_synthetic(folder, SMALL, 20_000)
        small_on_cpu(small, "fp32", "1.5 or more")
        if has_bf16(torch.device("cpu")):
            small_on_cpu(small, "bf16", "2 or more")
        else:
            report.skipped("bf16", "this processor has no instructions for it")
        tiny_on_cpu(Prepared("multi30k-baseline", folder / "tiny", "cpu"))
        for label, (job, target) in GPU_JOBS.items():
            if gpu:
                on_gpu(label, prepared_synthetic(folder, job, 100_000), job, target)
            else:
                report.skipped(label, "there is no GPU")


def small_on_cpu(prepared, precision, target):
    job, [shard] = SMALL._replace(vocab_size=prepared.vocab_size), prepared.shards
    setting, bf16 = f"train.precision={precision}", precision == "bf16"
    stock = partial(alone, stock_tokens_per_second, job, prepared.shards, bf16)
    ours, bare, *stocks, eole = best_of_rounds(
        {
            f"dragoman run, {precision}": lambda: prepared.by_dragoman_run(setting),
            f"the bare loop, {precision}": lambda: prepared.by_bare_loop(setting).speed,
            f"nn.Transformer, {precision}": lambda: stock(1),
            f"nn.Transformer, {precision}, in halves": lambda: stock(2),
            f"Eole, {precision}": lambda: peer_eole.tokens_per_second(job, shard, bf16),
        }
    )
    report.row(f"{precision}, against nn.Transformer", ours, max(stocks), "tokens/s", target)
    report.row(f"{precision}, against Eole", ours, eole, "tokens/s")
    report.row(f"{precision}, against the bare loop", ours, bare, "tokens/s", "0.95 or more")


def tiny_on_cpu(prepared):
    ours, bare, crowded = best_of_rounds(
        {
            "multi30k-baseline": lambda: prepared.by_dragoman_run(TINY_STEPS),
            "its bare loop": lambda: prepared.by_bare_loop(TINY_STEPS).speed,
            "beside a busy process": busy_process()(lambda: prepared.by_dragoman_run(TINY_STEPS)),
        }
    )
    report.row("multi30k-baseline, against the bare loop", ours, bare, "tokens/s", "0.95 or more")
    report.row(
        "multi30k-baseline beside a busy process, against alone", crowded, ours, "tokens/s", "0.45 or more"
    )


def on_gpu(label, prepared, job, target):
    ours, bare, bf16 = prepared.by_dragoman_run(), prepared.by_bare_loop(), has_bf16(torch.device("cuda"))
    same_job = job._replace(vocab_size=prepared.vocab_size)
    stock = max(alone(stock_tokens_per_second, same_job, prepared.shards, bf16, parts) for parts in (1, 2, 4))
    report.row(f"{label}, against nn.Transformer", ours, stock, "tokens/s", target)
    report.row(f"{label}, against the bare loop", ours, bare.speed, "tokens/s", "0.9 or more")
    report.figure(f"{label}, share of peak FLOP/s", 100 * bare.share_of_peak, "%")
    report.figure(f"{label}, peak memory", bare.memory, "GiB", "12 or less" if job == BASE else "")


def best_of_rounds(contenders):
    rounds = [[contender() for contender in contenders.values()] for _ in range(ROUNDS)]
    speeds = list(zip(*rounds, strict=True))
    for name, own in zip(contenders, speeds, strict=True):
        print(f"Rounds of {name}:", ", ".join(f"{speed:.0f}" for speed in own), flush=True)
    return map(max, speeds)


@contextmanager
def busy_process():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()
