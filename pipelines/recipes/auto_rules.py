"""The rules of `auto`: plain functions from a few figures to recipe keys. docs/auto.md gives their grounds.

Workdirs keep what these once chose. After changing one, raise the `revision` of the stage that calls it.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from transformer.text.vocabulary import RESERVED_PIECES

Keys = dict[str, Any]


class Tokens(NamedTuple):
    """Of an encoded corpus."""

    source: int  # in an epoch
    target: int
    pieces: int  # in the vocabulary


class Shape(NamedTuple):
    d_model: int
    d_ff: int
    encoder_layers: int
    decoder_layers: int
    least_corpus: float  # target tokens that the corpus must have,
    least_trained: float  # and that the run must get through


SHAPES = (
    Shape(128, 256, 2, 1, 0, 0),
    Shape(128, 256, 3, 2, 2e4, 1e6),
    Shape(192, 384, 4, 2, 1.5e5, 2e6),
    Shape(256, 768, 6, 3, 1.5e6, 20e6),
    Shape(512, 1024, 6, 6, 4e6, 200e6),
    Shape(512, 2048, 6, 6, 25e6, 1e9),
)
DROPOUT_FROM_EPOCHS = {0: 0.0, 12: 0.1, 24: 0.2, 150: 0.3}
RDROP, RDROP_FROM_EPOCHS = 5.0, 60
BEST_FROM_EPOCHS = 300
RATE_TIMES_WIDTH = {"adam": 0.512, "muon": 1.536}
MOST_TRAINED = 2.5e9  # target tokens, unless the user gives the length
GPU_IN_CPUS = 200  # a guess at how many times as fast a GPU trains, made before anything can be timed


def holdout(pairs_read: int, directions: int = 1) -> int:
    """Of one direction. Where all translate the same text, each loses the others' dev sentences too."""
    return max(min(round(4 * math.sqrt(pairs_read)), pairs_read // (20 * directions), 2_000), 1)


def vocabulary_size(text_bytes: float, alphabet: int, minutes: float | None, on_gpus: bool) -> int:
    """A short run takes fewer pieces, since in a small model the output layer is much of the work."""
    learnt = min(2 * math.sqrt(text_bytes), 32_000)
    if minutes:
        learnt = min(learnt, 2_500 * (minutes * (GPU_IN_CPUS if on_gpus else 1)) ** 0.25)
    return 8 * math.ceil((RESERVED_PIECES + alphabet + learnt) / 8)


def training(corpus: Tokens, given: Mapping[str, Any], flops: float | None = None) -> Keys:
    """The model and how to train it. `given` has the user's keys, which hold and which the rest follow.

    `flops` is the arithmetic that the user's time allows.
    """
    for shape in reversed(SHAPES):
        keys = _model(shape, given)
        cost = flops_per_token(corpus, {**given, **keys})
        trained = flops / cost if flops else _tokens_to_train(corpus, given)
        if corpus.target >= shape.least_corpus and trained >= shape.least_trained:
            break
    epochs = trained / corpus.target
    # More epochs would teach nothing, so R-Drop's second pass is the better use of the time.
    has_time_to_spare = epochs / (2 if flops else 1) >= RDROP_FROM_EPOCHS
    if has_time_to_spare and "train.rdrop" not in given and given.get("model.dropout") != 0:
        return training(corpus, {**given, "train.rdrop": RDROP}, flops)
    dropout = max(rate for least, rate in DROPOUT_FROM_EPOCHS.items() if epochs >= least)
    rate = RATE_TIMES_WIDTH[given.get("train.optimiser", "muon")] / max(keys["model.d_model"], 128)
    keys |= {
        "model.dropout": dropout,
        "train.rdrop": 0.0,
        "train.batch_tokens": _batch(corpus, None if "train.steps" in given else trained),
        "train.learning_rate": _rounded(rate),
    }
    keys = {key: given.get(key, value) for key, value in keys.items()}
    return keys | {"train.steps": math.ceil(trained / keys["train.batch_tokens"])}


def schedule(corpus: Tokens, keys: Mapping[str, Any], steps: int, pause: float = 0) -> Keys:
    """What follows from the length. `keys` are the user's and those of `training`.

    `pause` is how many steps take as long as a checkpoint with its validation.
    """
    interval = max(min(max(steps / 10, 50), 1_500), 9 * pause)
    multiple = keys.get("train.validate_every", 1)  # or no checkpoint would have a score
    epochs = steps * keys["train.batch_tokens"] / corpus.target
    # A step takes rate * decay from the weights. What counts is how often that adds up to all of them.
    renewals = min(max(3.3 * math.sqrt(epochs), 4.5), steps / 50)
    return {
        "train.steps": steps,
        "train.weight_decay": _rounded(renewals / (steps * keys["train.learning_rate"])),
        "train.warmup": min(max(steps // 10, 1), 4_000),
        "train.checkpoint_every": multiple * math.ceil(interval / multiple),
        "average.best": 3 if epochs >= BEST_FROM_EPOCHS else None,
    }


def flops_per_token(corpus: Tokens, keys: Mapping[str, Any]) -> float:
    """Of training, for a target token and its share of the source: 6 for each weight that they meet."""
    width, decoder_layers = keys["model.d_model"], keys["model.decoder_layers"]
    projection, feed_forward = width**2, 2 * width * keys["model.d_ff"]
    source = keys["model.encoder_layers"] * (4 * projection + feed_forward) + decoder_layers * 2 * projection
    target = decoder_layers * (6 * projection + feed_forward) + corpus.pieces * width
    return 6 * (source * corpus.source / corpus.target + target) * (2 if keys.get("train.rdrop") else 1)


def _model(shape: Shape, given: Mapping[str, Any]) -> Keys:
    multiple = 2 * given.get("model.heads", 1)  # rotary positions need heads of an even size
    width = given.get("model.d_model", multiple * math.ceil(shape.d_model / multiple))
    keys = {
        "model.d_model": width,
        "model.d_ff": width * shape.d_ff // shape.d_model,
        "model.heads": max(count for count in range(1, max(width // 64, 4) + 1) if width % (2 * count) == 0),
        "model.encoder_layers": shape.encoder_layers,
        "model.decoder_layers": shape.decoder_layers,
    }
    return {key: given.get(key, value) for key, value in keys.items()}


def _tokens_to_train(corpus: Tokens, given: Mapping[str, Any]) -> float:
    if "train.steps" in given:
        return given["train.steps"] * given.get("train.batch_tokens", _batch(corpus, None))
    if "train.epochs" in given:
        return given["train.epochs"] * corpus.target
    epochs = min(max(40 * (5e5 / corpus.target) ** 0.35, 20), 100)
    return min(epochs * corpus.target, MOST_TRAINED)


def _batch(corpus: Tokens, trained: float | None) -> int:
    """With no `trained`, for the length that the corpus alone would get."""
    tokens = min(1.05 * math.sqrt(trained or _tokens_to_train(corpus, {})), corpus.target / 48)
    return min(max(2 ** round(math.log2(tokens)), 512), 32_768)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
