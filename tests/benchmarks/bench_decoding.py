"""Beam search over newstest2014 English-German, against CTranslate2 with the same weights.

DRAGOMAN_MIRROR must hold newstest2013.en and newstest2014.en. The model is the folder named by
DRAGOMAN_BENCH_MODEL, or else what `dragoman run multi30k-baseline` makes. On a GPU, name a base-size one.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import torch

from pipelines.models.export import export_model
from tests.benchmarks import report
from tests.benchmarks.mirror import mirrored
from transformer import Translator
from transformer.folder import VOCABULARY_FILE, read_settings
from transformer.text.normalising import normalise
from transformer.text.vocabulary import Vocabulary

BEAM = 4
ROUNDS = 3
TRIAL_LINES = 1_000  # of newstest2013, to choose the peer's settings and to warm up


def main():
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else None
    report.heading(f"Decoding with a beam of {BEAM}, against CTranslate2", ("torch", "ctranslate2"), gpu)
    trial, test = _news("newstest2013.en")[:TRIAL_LINES], _news("newstest2014.en")
    if not trial or not test:
        report.skipped("Decoding", "DRAGOMAN_MIRROR must hold newstest2013.en and newstest2014.en")
        return
    folder = _model()
    model = read_settings(folder).model
    print(f"Model: {model.encoder_layers}+{model.decoder_layers} layers of width {model.d_model}")

    _compare(folder, "cpu", "float32", peer_settings([512, 2048, 8192]), trial, test, "1 or more")
    if gpu:
        choices = peer_settings([4096, 16_384, 65_536], [(1, 1), (2, 1)])
        _compare(folder, "cuda", "float16", choices, trial, test, "1.5 or more, with a base-size model")
    else:
        report.skipped("cuda, against float16", "there is no GPU")


def _compare(folder, device, compute_type, choices, trial, test, target):
    ours = Translator.load(folder, device)
    with ctranslate2_with(folder, device, compute_type) as by_peer:

        def by_us(lines, beam=BEAM):
            start = time.perf_counter()
            translations = ours.translate(lines, beam=beam, split=False)
            return time.perf_counter() - start, translations

        best = min(choices, key=lambda setting: by_peer(trial, setting, BEAM)[0])
        print(f"CTranslate2's fastest setting of {len(choices)} on {device}: {best}")
        # The two differ in length penalty and in when they stop, but greedy search shows the same model.
        greedy = agreement(by_us(trial, 1)[1], by_peer(trial, best, 1)[1])
        by_us(trial)
        rounds = [(by_us(test), by_peer(test, best, BEAM)) for _ in range(ROUNDS)]

    (our_seconds, our_lines), (peer_seconds, peer_lines) = map(min, zip(*rounds, strict=True))
    vocabulary = Vocabulary.load(folder / VOCABULARY_FILE)
    our_pieces, peer_pieces = (sum(map(len, vocabulary.encode(lines))) for lines in (our_lines, peer_lines))
    name = f"{device}, against {compute_type}"
    report.row(name, len(test) / our_seconds, len(test) / peer_seconds, "sentences/s", target)
    report.row(name, our_pieces / our_seconds, peer_pieces / peer_seconds, "output pieces/s")
    report.figure("The same translation, greedy", greedy, "%")
    report.figure(f"The same translation, beam {BEAM}", agreement(our_lines, peer_lines), "%")
    print("Seconds in each round:", ", ".join(f"{a[0]:.2f} against {b[0]:.2f}" for a, b in rounds))


@contextmanager
def ctranslate2_with(folder, device, compute_type, prompt=""):
    """-> a function of lines, a setting and a beam, which gives the seconds taken and the translations."""
    decode = asdict(read_settings(folder).decode)

    def translate(lines, setting, beam):
        request = {"lines": lines, "setting": setting, "decode": decode | {"beam": beam}}
        print(json.dumps(request), file=peer.stdin, flush=True)
        return json.loads(peer.stdout.readline() or sys.exit(f"CTranslate2 failed on {device}."))

    with tempfile.TemporaryDirectory() as export:
        export_model(folder, "ctranslate2", Path(export), "int8" if compute_type == "int8" else None)
        program = Path(__file__).with_name("peer_ctranslate2.py")
        command = [sys.executable, program, export, device, compute_type, prompt]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
            yield translate


def peer_settings(batch_tokens, layouts=None):
    """`layouts` are pairs of workers and threads. By default, they are the ways to share the cores."""
    cores = torch.get_num_threads()
    layouts = layouts or [(workers, cores // workers) for workers in sorted({1, min(2, cores), cores})]
    return [
        {"workers": workers, "threads": threads, "batch_tokens": tokens}
        for (workers, threads), tokens in itertools.product(layouts, batch_tokens)
    ]


def agreement(ours, theirs):
    return 100 * sum(a == b for a, b in zip(ours, theirs, strict=True)) / len(ours)


def _news(name):
    paths = mirrored(name)
    english_german = [path for path in paths if path.with_suffix(".de").exists()] or paths
    lines = english_german[0].read_bytes().decode().removesuffix("\n").split("\n") if paths else []
    return list(map(normalise, lines))


def _model():
    if folder := os.environ.get("DRAGOMAN_BENCH_MODEL"):
        return Path(folder)
    command = [sys.executable, "-m", "pipelines", "run", "multi30k-baseline", "--json"]
    return Path(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["model"])
