"""encode: turn the kept pairs, their noise and the dev set into shards of piece ids."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pipelines.console.errors import UserError
from pipelines.corpora.directions import rows_by_direction
from pipelines.corpora.texts import HeldOut, direction_of, read_table
from pipelines.noise.maker import NoiseMaker
from pipelines.recipes import Recipe
from pipelines.stages.clean.facts import normalised
from pipelines.stages.clean.layout import DEV, TRAIN
from pipelines.stages.stage import Stage, Tools
from pipelines.stages.vocab import INHERITED_TAGS, read_vocabulary
from pipelines.store.files import Files
from pipelines.store.place import Place
from pipelines.store.shelf import Output
from pipelines.tasks.task import Ids
from transformer.folder import VOCABULARY_FILE
from transformer.text.shards import write_shard
from transformer.text.spelling import Spelling
from transformer.text.target_tags import toward
from transformer.text.vocabulary import Vocabulary
from transformer.text.word_cache import WordCachingVocabulary

log = logging.getLogger(__name__)

_WORTH_A_WARNING = 0.001  # the share of a side's characters that are lost
_MOST_TOO_LONG = 0.1  # the share of the pairs that are dropped without a warning
_NOISY_PAIRS = "noise/pairs/"


@dataclass
class Encode(Stage):
    name = "encode"
    takes_turns = True

    clean: Output
    vocab: Output

    @staticmethod
    def settings(recipe: Recipe) -> dict[str, Any]:
        window = {} if recipe.task.has_sources else {"model.max_positions": recipe.model.max_positions}
        noise = recipe.settings("noise", without=["noise.variants", "noise.seed"])
        if recipe.noise.kinds:
            noise = recipe.settings("noise") | {"vocab.symbols": recipe.vocab.symbols}
        return (
            recipe.settings("encode")
            | normalisation_settings(recipe)
            | {"data.task": recipe.data.task}
            | window
            | noise
        )

    def inputs(self) -> dict[str, str]:
        # The shards of a recipe with one direction do not name it.
        tag = (
            {"the target's tag": self.recipe.data.languages[1]}
            if self.vocab.details.get(INHERITED_TAGS)
            else {}
        )
        return {
            "the kept training pairs": self.clean.only(TRAIN).digest(),
            "the dev set": self.clean.only(DEV).digest(),
            "the vocabulary": self.vocab.digest(),
            **tag,
        } | (
            {"the direction of the noise": " ".join(self.recipe.data.languages)}
            if self.recipe.noise.kinds
            else {}
        )

    def make(self, output: Output, tools: Tools) -> None:
        cleaned = self.clean
        encode = partial(_encode_shard, self.recipe, self.vocab, output.folder)
        totals: Counter[str] = Counter()
        sides = [Spelling(), Spelling()]
        for written, counts, spelt in tools.ray.spread_in_groups(
            "encode", encode, cleaned.only(TRAIN, DEV).one_by_one()
        ):
            output.files |= written.files
            totals.update(counts)
            sides = [total + more for total, more in zip(sides, spelt, strict=True)]
        output.metrics.update(totals)
        if self.recipe.noise.kinds:
            output.metrics.update(_with_an_epoch_of_noise(totals, self.recipe.noise.variants))
        check_spelling(dict(zip(self.recipe.data.languages, sides, strict=True)))
        if not totals["pairs_kept"]:
            raise UserError(
                f"Every pair is longer than encode.max_tokens={self.recipe.encode.max_tokens}. Raise it."
            )

    @staticmethod
    def summary(output: Output) -> str:
        metrics = output.metrics
        too_long = f"; {count:,} dropped by max_tokens" if (count := metrics["dropped/max_tokens"]) else ""
        kinds = [
            f"{name.removeprefix(_NOISY_PAIRS)} {count:,}"
            for name, count in metrics.items()
            if name.startswith(_NOISY_PAIRS)
        ]
        noise = f" and noise ({', '.join(kinds)}) in an epoch" if kinds else ""
        return f"{metrics['pairs_kept']:,} pairs{noise}, {metrics['target_tokens']:,} target tokens{too_long}"

    @staticmethod
    def warnings(output: Output) -> list[str]:
        count, read = output.metrics.get("dropped/max_tokens", 0), output.metrics.get("pairs_read", 0)
        if count <= _MOST_TOO_LONG * read:
            return []
        return [
            f"encode.max_tokens drops {count:,} of the {read:,} pairs ({count / read:.0%}). "
            "Raise it or vocab.size, or split the pairs into sentences."
        ]


def normalisation_settings(recipe: Recipe) -> dict[str, bool]:
    return {f"clean.{name}": value for name, value in recipe.clean.normalisation.items()}


def check_spelling(sides: dict[str, Spelling]) -> None:
    """Only a published model's vocabulary can lose characters."""
    language, worst = max(sides.items(), key=lambda side: side[1].share_lost)
    problem = f"The vocabulary of train.init_from {worst.complaint(f'the {language} training text')}."
    if worst.is_poor:
        raise UserError(f"{problem} Start from a model that knows this language.")
    if worst.share_lost >= _WORTH_A_WARNING:
        log.warning("%s The model can neither read nor write those.", problem)


def _with_an_epoch_of_noise(totals: Counter[str], epochs: int) -> dict[str, int]:
    """The shards count the noise of all epochs. The metrics are of a mean one, to compare with the corpus."""
    noise = {name: round(count / epochs) for name, count in totals.items() if name.startswith("noise/")}
    return noise | {
        name: totals[name] + noise[f"noise/{name}"] for name in ("source_tokens", "target_tokens")
    }


def _encode_shard(
    recipe: Recipe, vocab: Files, folder: Place, text: Files
) -> tuple[Files, dict[str, int], list[Spelling]]:
    [name] = text.files
    is_own_bpe = recipe.vocab.algorithm == "bpe" and not recipe.train.init_from
    vocabulary = WordCachingVocabulary(vocab.read(VOCABULARY_FILE)) if is_own_bpe else read_vocabulary(vocab)
    if name == DEV:
        sources, targets = _encode_dev(recipe, vocabulary, HeldOut.read(text, DEV))
        counts, spelt = {"dev_pairs": len(sources)}, [Spelling(), Spelling()]
    else:
        table = read_table(text, name)
        direction = direction_of(table) or recipe.data.languages
        vocabulary = toward(vocabulary, direction[1])
        texts = table["source"].to_pylist(), table["target"].to_pylist()
        spelt = [Spelling.of(texts[0], vocabulary), Spelling.of(texts[1], vocabulary, are_targets=True)]
        sources, targets = recipe.task.encode(vocabulary, *texts, recipe.model)
        read = len(sources)
        sources, targets = _kept(sources, targets, recipe.encode.max_tokens)
        counts = {
            "pairs_read": read,
            "pairs_kept": len(sources),
            "dropped/max_tokens": read - len(sources),
        }
        counts |= {"source_tokens": _tokens(sources), "target_tokens": _tokens(targets)}
    written = Files(folder)
    with written.writing() as scratch:
        (scratch / TRAIN).mkdir()
        write_shard(scratch / name, sources, targets, len(vocabulary))
        if name != DEV and recipe.noise.kinds:
            maker = NoiseMaker(recipe, *texts, int(Path(name).stem), direction)
            counts |= _write_noise(recipe, vocabulary, maker, scratch / name)
    return written, counts, spelt


def _encode_dev(recipe: Recipe, vocabulary: Vocabulary, dev: HeldOut) -> tuple[Ids, Ids]:
    sources: Ids = []
    targets: Ids = []
    for (_, target), rows in rows_by_direction(dev.directions or [recipe.data.languages] * len(dev)).items():
        part = dev.take(rows)
        texts = normalised(recipe.clean, part.sources), normalised(recipe.clean, part.targets)
        read, written = recipe.task.encode(toward(vocabulary, target), *texts, recipe.model)
        sources, targets = sources + read, targets + written
    return sources, targets


def _write_noise(recipe: Recipe, vocabulary: Vocabulary, maker: NoiseMaker, shard: Path) -> dict[str, int]:
    """Writes a file of each kind beside the shard of the maker's pairs, and counts what they hold."""
    epochs = recipe.noise.variants
    counts: Counter[str] = Counter()
    for kind in recipe.noise.kinds:
        copies = list(maker.copies(kind, epochs))
        ids = recipe.task.encode(vocabulary, [x for x, _ in copies], [x for _, x in copies], recipe.model)
        # A published vocabulary may lack an emoji, a brace or a capital, and would teach the model a gap.
        read, written = _kept(*ids, recipe.encode.max_tokens, without=vocabulary.special.unknown)
        write_shard(shard.with_stem(f"{shard.stem}-{kind}"), read, written, len(vocabulary), epochs)
        counts.update({_NOISY_PAIRS + kind: len(read), "noise/dropped": len(copies) - len(read)})
        counts.update({"noise/source_tokens": _tokens(read), "noise/target_tokens": _tokens(written)})
    return counts


def _kept(sources: Ids, targets: Ids, limit: int | None, without: int | None = None) -> tuple[Ids, Ids]:
    """The pairs with at most `limit` pieces in a side, and `without` that piece."""
    rows: Sequence[int] = range(len(sources))
    if limit:
        rows = [row for row in rows if len(sources[row]) <= limit and len(targets[row]) <= limit]
    if without is not None:
        rows = [row for row in rows if without not in sources[row] and without not in targets[row]]
    return [sources[row] for row in rows], [targets[row] for row in rows]


def _tokens(side: Ids) -> int:
    """As the model counts them: with one end-of-sentence token each."""
    return sum(map(len, side)) + len(side)
