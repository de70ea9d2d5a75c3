"""Speed changes no result: multi30k-baseline on the fast path and on the plain one, scored on the dev set.

The plain path is fp32, with PyTorch's own products and dropout, whole logits, and nothing compiled.
DRAGOMAN_MIRROR must hold Multi30k.
"""

import gzip
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import sacrebleu
import torch

from pipelines.recipes import load_recipe
from tests.benchmarks import report
from tests.benchmarks.contenders import alone
from tests.benchmarks.hooks import LogFile
from tests.benchmarks.mirror import mirrored
from transformer.backends.allocator import reuse_freed_memory
from transformer.backends.devices import find_device
from transformer.decoding.beam_search import beam_search
from transformer.model.transformer import Transformer
from transformer.text.shards import Pairs, write_shard
from transformer.text.vocabulary import Vocabulary
from transformer.training.loop import train
from transformer.training.objectives import Likelihood


def main():
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else None
    report.heading("multi30k-baseline, the fast path against the plain one", ("torch", "sacrebleu"), gpu)
    found = mirrored("val.de.gz")
    if not found:
        report.skipped("Dev BLEU", "DRAGOMAN_MIRROR must hold Multi30k")
        return
    fast, plain = (alone(train_and_score, found[0].parent, plain) for plain in (False, True))
    report.row("Dev set", fast["bleu"], plain["bleu"], "BLEU", "0.98 or more")
    report.row("Dev set", fast["perplexity"], plain["perplexity"], "perplexity")
    report.row("Training", fast["seconds"], plain["seconds"], "s")


def train_and_score(corpus, plain):
    reuse_freed_memory()
    recipe = load_recipe("multi30k-baseline")
    config = replace(recipe.train, precision="fp32", compile=False) if plain else recipe.train
    text = {
        split: [_lines(corpus / f"{split}.{side}.gz") for side in ("en", "de")] for split in ("train", "val")
    }
    vocabulary = Vocabulary.learn(text["train"][0] + text["train"][1], recipe.vocab.size)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for split, sides in text.items():
            write_shard(folder / split, *map(vocabulary.encode, sides), len(vocabulary))
        if plain:
            stack.enter_context(patch("transformer.training.step.FusedLikelihood", Likelihood))
        pairs, dev, hooks = Pairs([folder / "train"]), Pairs([folder / "val"]), LogFile(folder / "log")
        start = time.perf_counter()
        outcome = train(recipe.model, config, len(vocabulary), pairs, dev, hooks, device=find_device("auto"))
        seconds = time.perf_counter() - start

    model = Transformer(recipe.model, len(vocabulary)).eval()
    model.load_state_dict(hooks.checkpoint.weights)
    sources, references = text["val"]
    found = [best for [best] in beam_search([model], vocabulary.encode(sources), recipe.decode)]
    bleu = sacrebleu.corpus_bleu(vocabulary.decode([best.pieces for best in found]), [references]).score
    return {"bleu": bleu, "perplexity": outcome.history[-1][1]["dev/perplexity"], "seconds": seconds}


def _lines(path):
    return gzip.decompress(path.read_bytes()).decode().removesuffix("\n").split("\n")
