"""`clean` and `encode` on 450k and 4.5M distinct pairs, against bare SentencePiece on the same text."""

import json
import lzma
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

import psutil
import sentencepiece

from tests.benchmarks import report

SIZES = (450_000, 4_500_000)


def main():
    report.heading("Preparing a corpus", ("ray", "pyarrow", "sentencepiece"))
    mirror = os.environ.get("DRAGOMAN_MIRROR")
    files = sorted(Path(mirror).rglob("europarl-200?.en.xz")) if mirror else []
    if not files:
        report.skipped("clean + encode", "needs the Europarl files in DRAGOMAN_MIRROR")
        return
    sides = [read(files), read([file.with_name(file.name.replace(".en.", ".fr.")) for file in files])]
    seconds = {}
    for size in SIZES:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_distinct_pairs(sides, size, folder)
            stages, peak_bytes, busy_cores = prepare(folder)
            assert stages["clean"]["metrics"]["dropped/duplicates"] == 0
            seconds[size] = stages["clean"]["seconds"] + stages["encode"]["seconds"]
            bare = bare_encoding(Path(stages["vocab"]["dir"], "sentencepiece.model"), folder)
        largest = size == SIZES[-1]
        report.row(
            f"{size:,} pairs: clean + encode", seconds[size], bare, "s", "2 or less" if largest else ""
        )
        report.figure("  of which clean, with Ray's start", stages["clean"]["seconds"], "s")
        report.figure("  pairs kept", stages["encode"]["metrics"]["pairs_kept"], "pairs")
        report.figure("  peak memory of all processes", peak_bytes / 1e9, "GB", "under 8" if largest else "")
        report.figure("  cores busy, mean over the command", busy_cores, "cores")
    report.row("Ten times the pairs", seconds[SIZES[1]], seconds[SIZES[0]], "s", "11 or less")


def read(files):
    return [line for file in files for line in lzma.decompress(file.read_bytes()).decode().split("\n")[:-1]]


def write_distinct_pairs(sides, size, folder):
    """Real pairs over and over, each led by its number, as one file a language."""
    for language, lines in zip(("en", "fr"), sides, strict=True):
        with (folder / f"train.{language}").open("w") as file:
            file.writelines(f"{number} {lines[number % len(lines)]}\n" for number in range(size))


def prepare(folder):
    settings = [
        "data.source=en",
        "data.target=fr",
        "data.train=train.{lang}",
        "data.dev.holdout=3000",
        "vocab.size=32000",
    ]
    command = [sys.executable, "-m", "pipelines", "run", "base", *settings, "--until=encode", "--json"]
    psutil.cpu_percent()
    peak = 0
    with psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE) as run:
        while run.poll() is None:
            with suppress(psutil.Error):
                # Proportional set size counts a shared page once.
                peak = max(
                    peak, sum(each.memory_full_info().pss for each in [run, *run.children(recursive=True)])
                )
            time.sleep(2)
        return json.load(run.stdout)["stages"], peak, psutil.cpu_percent() / 100 * psutil.cpu_count()


def bare_encoding(model, folder):
    """Only the calls to SentencePiece are timed, with a thread for each core."""
    processor, threads = sentencepiece.SentencePieceProcessor(str(model)), len(os.sched_getaffinity(0))
    seconds = 0.0
    for language in ("en", "fr"):
        with (folder / f"train.{language}").open(newline="\n") as file:
            while lines := [line[:-1] for line in islice(file, 50_000)]:
                start = time.perf_counter()
                processor.encode(lines, num_threads=threads)
                seconds += time.perf_counter() - start
    return seconds
