"""A model folder from its parts. Assembling it in one way makes the model scored the one registered."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipelines.corpora.directions import in_words
from pipelines.recipes import Recipe
from pipelines.store.files import Files
from pipelines.store.place import Place
from transformer.folder import VOCABULARY_FILE, WEIGHTS_FILE, Origin, save_model
from transformer.text.target_tags import target_tags
from transformer.text.vocabularies import load_vocabulary


@dataclass(frozen=True)
class ModelParts:
    recipe: Recipe
    weights: Files
    vocabulary: Files
    origin: Origin | None = None

    def write(self, folder: Path) -> None:
        with self.weights.only(WEIGHTS_FILE).reading() as weights, self.vocabulary.reading() as vocabulary:
            is_tagged = target_tags(load_vocabulary(vocabulary / VOCABULARY_FILE))
            save_model(
                folder,
                weights=weights / WEIGHTS_FILE,
                vocabulary=vocabulary / VOCABULARY_FILE,
                config=self.recipe.model,
                decode=self.recipe.decode,
                normalisation=self.recipe.clean.normalisation,
                source=self.recipe.data.languages[0],
                target=self.recipe.data.languages[1],
                task=self.recipe.data.task,
                origin=self.origin,
                directions=self.recipe.data.directions if is_tagged else (),
            )

    def shared_at(self, place: Place) -> Files:
        files = Files(place)
        with files.writing() as folder:
            self.write(folder)
        return files


def model_settings(recipe: Recipe) -> dict[str, Any]:
    """The keys that shape the model folder, beyond those that shaped its weights."""
    settings = recipe.settings("decode") | {
        key: value
        for key, value in recipe.settings("data", "clean").items()
        if key in ("data.task", "data.source", "data.target", "clean.unicode", "clean.whitespace")
    }
    if recipe.data.is_multilingual:
        settings["the model's directions"] = in_words(recipe.data.directions)
    return settings
