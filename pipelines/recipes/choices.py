"""The keys that a recipe leaves to be chosen, and the recipe once they are."""

import json
from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from typing import Any

from pipelines.console.errors import UserError
from pipelines.recipes.schema import AUTO, Recipe

CHOSEN = "chosen"  # in a manifest's details: the value that the stage found for each key

HOLDOUT, VOCABULARY, ALPHA = "data.dev.holdout", "vocab.size", "decode.alpha"
OF_TRAINING = (
    *(
        f"model.{name}"
        for name in ("d_model", "d_ff", "heads", "encoder_layers", "decoder_layers", "dropout")
    ),
    *(f"train.{name}" for name in ("steps", "batch_tokens", "learning_rate", "warmup", "weight_decay")),
    *("train.rdrop", "train.checkpoint_every", "average.best"),
)


def take_open_keys(keys: dict[str, Any]) -> frozenset[str]:
    """Finds those that say `auto`, and leaves in their place something that the schema accepts."""
    heads = str(keys["model"].get("heads"))
    placeholders = {HOLDOUT: 1, "model.heads": 1}  # for the others, the default will do
    placeholders |= {"model.d_model": 2 * int(heads)} if heads.isdecimal() and int(heads) else {}
    found = set()
    for key in (HOLDOUT, VOCABULARY, *OF_TRAINING, ALPHA):
        section, _, name = key.rpartition(".")
        group = keys["data"].get("dev") if key == HOLDOUT else keys[section]
        if isinstance(group, dict) and group.get(name) == AUTO:
            found.add(key)
            del group[name]
            group |= {name: placeholders[key]} if key in placeholders else {}
    return frozenset(found)


def check_open_keys(recipe: Recipe) -> None:
    """The rules are for translation, and those of the model and its training for a new model."""
    if recipe.train.init_from and (left := recipe.open_keys - {HOLDOUT, ALPHA}):
        raise UserError(
            f"The recipe leaves {_named(left)} to `auto`, which is for a new model. With train.init_from, "
            "extend `finetune` instead."
        )
    if recipe.data.task != "translation" and (left := recipe.open_keys - {HOLDOUT}):
        raise UserError(
            f"The recipe leaves {_named(left)} to `auto`, which is for translation. For {recipe.data.task}, "
            "extend a recipe of that task: `dragoman recipes` lists them."
        )


def wanted(recipe: Recipe, choices: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the `choices` that the recipe leaves open."""
    left = recipe.open_keys | ({"train.steps"} if recipe.train.minutes else set())
    return {key: value for key, value in choices.items() if key in left}


def filled_in(recipe: Recipe, choices: Mapping[str, Any]) -> Recipe:
    """As if the user had written those that it leaves open."""
    choices = wanted(recipe, choices)
    spent = {"train.minutes": None} if "train.steps" in choices else {}
    return _changed(recipe, choices | spent | {"open_keys": recipe.open_keys.difference(choices)})


def in_keys(choices: Mapping[str, Any]) -> str:
    """A line to stand under a stage's, with each choice as the command line takes it."""
    return " " * 19 + "chose " + " ".join(f"{key}={json.dumps(value)}" for key, value in choices.items())


def in_tags(choices: Mapping[str, Any]) -> dict[str, str]:
    """As MLflow shows them."""
    return {f"chosen.{key}": json.dumps(value) for key, value in choices.items()}


def _named(keys: frozenset[str]) -> str:
    first, *others = sorted(keys)
    return first + (f" and {len(others)} other keys" if others else "")


def _changed(section: Any, values: Mapping[str, Any]) -> Any:
    """A section's values change together, since they are checked against each other."""
    update = {key: value for key, value in values.items() if "." not in key}
    for name in {key.partition(".")[0] for key in values.keys() - update.keys()}:
        inner = {key.partition(".")[2]: value for key, value in values.items() if key.startswith(f"{name}.")}
        update[name] = _changed(getattr(section, name), inner)
    return replace(section, **update) if is_dataclass(type(section)) else section.model_copy(update=update)
