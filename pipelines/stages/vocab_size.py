"""Choosing `vocab.size` from the kept pairs."""

from pipelines.corpora.texts import read_table
from pipelines.recipes import Recipe, auto_rules
from pipelines.stages.clean.layout import TRAIN
from pipelines.stages.stage import Tools
from pipelines.store.shelf import Output

MOST_SHARDS = 8  # that are read for each direction, spread over the corpus


def vocabulary_size(recipe: Recipe, cleaned: Output, tools: Tools) -> int:
    shards = cleaned.only(TRAIN)
    names = list(shards.files)
    alphabet: set[str] = set()
    rows = text_bytes = 0
    for name in names[:: -(-len(names) // (MOST_SHARDS * len(recipe.data.directions)))]:
        table = read_table(shards, name)
        text = "".join(table["source"].to_pylist() + table["target"].to_pylist())
        alphabet.update(text)
        rows, text_bytes = rows + len(table), text_bytes + len(text.encode())
    minutes = recipe.train.minutes
    on_gpus = bool(minutes) and tools.ray.uses_gpus(recipe.cluster.device)
    all_bytes = text_bytes * cleaned.details["training_rows"] / rows
    # Noise may put any letter in capitals.
    required = {*alphabet, *"".join(alphabet).upper(), *recipe.vocab.symbols}
    return auto_rules.vocabulary_size(all_bytes, len(required), minutes, on_gpus)
