"""The rounds between reading and writing: from all training corpora to a verdict on each pair."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, pairwise

import numpy as np

from pipelines.corpora.directions import Direction
from pipelines.corpora.texts import HeldOut
from pipelines.recipes import Holdout, Recipe, auto_rules
from pipelines.recipes.choices import HOLDOUT
from pipelines.stages.clean import duplicates
from pipelines.stages.clean.facts import is_forward
from pipelines.stages.clean.language import SAMPLE_PAIRS
from pipelines.stages.clean.overlap import Overlap
from pipelines.stages.clean.readings import Reading
from pipelines.stages.clean.rules import Batch
from pipelines.stages.clean.selection import Order, Selected, Selection
from pipelines.stages.clean.workers import Workers
from pipelines.store.files import digest
from pipelines.store.place import Place


def batches_of(recipe: Recipe, readings: Mapping[str, Reading]) -> list[Batch]:
    """Those of one direction are together."""
    batches = []
    corpora, directions = recipe.data.corpora(), recipe.data.directions
    for key in sorted(readings, key=lambda key: directions.index(corpora[key].languages)):
        corpus, reading = corpora[key], readings[key]
        norms, direction = reading.norms, corpus.languages if recipe.data.is_multilingual else None
        batches += [
            Batch(key, chunk, norms, corpus.weight, corpus.tag, bool(corpus.translated_by), direction)
            for chunk in reading.chunks
        ]
    return batches


def holdouts(recipe: Recipe, batches: list[Batch]) -> Counter[Direction | None]:
    """The pairs that each direction gives to the dev set."""
    if not isinstance(recipe.data.dev, Holdout):
        return Counter()
    # A direction with synthetic pairs alone has no references to give. If all are so, the search says it.
    real = [batch for batch in batches if not batch.is_synthetic] or batches
    pairs: Counter[Direction | None] = Counter()
    for batch in real:
        pairs[batch.direction] += batch.chunk.pairs
    if HOLDOUT in recipe.open_keys:
        return Counter({each: auto_rules.holdout(count, len(pairs)) for each, count in pairs.items()})
    return Counter(dict.fromkeys(pairs, recipe.data.dev.holdout))


def select(
    recipe: Recipe, batches: list[Batch], sets: Iterable[HeldOut], scratch: Place, workers: Workers
) -> list[Selected]:
    """One result for each batch. Each direction has its own duplicates and its own holdout."""
    wanted = holdouts(recipe, batches)
    grouped = groupby(batches, key=lambda batch: batch.direction)
    groups = [(list(group), scratch / f"direction-{number}") for number, (_, group) in enumerate(grouped)]
    found = [
        duplicates.search(group, recipe.clean, wanted[group[0].direction], place, workers)
        for group, place in groups
    ]
    held_out = np.concatenate([taken["gists"] for _, taken in found])
    overlap = Overlap.of(sets, recipe.clean, held_out, either_side=recipe.data.is_multilingual)
    selected = []
    for (group, place), (repeats, taken) in zip(groups, found, strict=True):
        orders = [
            Order(number, batch, np.sort(taken["row"][taken["batch"] == number]), sample)
            for number, (batch, sample) in enumerate(zip(group, _samples(group), strict=True))
        ]
        selected += workers.map(Selection(recipe.clean, repeats, overlap, place), orders)
    return selected


def digest_either_way(languages: tuple[str, str], selected: list[Selected]) -> str:
    """Equal for two outputs that keep the same pairs in the same order, in whichever direction."""
    tagged_side = 0 if is_forward(languages) else 1
    return digest([[each.digest, each.kept.tag and [each.kept.tag, tagged_side]] for each in selected])


def _samples(batches: list[Batch]) -> Iterator[np.ndarray]:
    """For each batch, its rows among some that are spread evenly over its corpus."""
    for _, group in groupby(batches, key=lambda batch: batch.corpus):
        starts = np.cumsum([0, *(batch.chunk.pairs for batch in group)])
        rows = np.unique(np.linspace(0, starts[-1] - 1, SAMPLE_PAIRS).astype(int))
        for start, end in pairwise(starts):
            yield rows[(rows >= start) & (rows < end)] - start
