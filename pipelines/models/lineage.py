"""The models that a recipe builds on: the one that it starts from, and those that translate its corpora."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from pipelines.console.errors import UserError
from pipelines.corpora import BoundCorpus
from pipelines.corpora.directions import in_words
from pipelines.corpora.formats import format_named
from pipelines.corpora.languages import closeness
from pipelines.corpora.sides import only_side_named
from pipelines.models.given import ANY, GivenModel, Languages, check_direction, published_model
from pipelines.models.narrowing import directions_among
from pipelines.models.published.directions import Wanted
from pipelines.recipes import Recipe
from pipelines.store.workdir import Workdir

log = logging.getLogger(__name__)

PARENT = "train.init_from"
_NO_WEIGHTS = ("dropout", "attention_dropout", "relu_dropout")  # the model's keys that fine-tuning may change


def given_models(recipe: Recipe, workdir: Workdir) -> dict[str, GivenModel]:
    """By the key of the corpus that each translates, or PARENT."""
    models, languages = {}, recipe.data.languages
    opened = cache(partial(GivenModel.open, workdir=str(workdir), task=recipe.data.task))  # to convert once
    for key, corpus in recipe.data.translated().items():
        name, direction = corpus.translated_by, _direction_for(corpus, opened)
        models[key] = opened(name, direction=direction, needs=("target",)) if any(direction) else opened(name)
        side_read(corpus, models[key])
    if name := recipe.train.init_from:
        is_published = published_model(name)
        if is_published and recipe.data.is_multilingual:  # before the work of converting it
            raise _has_no_tags(name)
        models[PARENT] = opened(name, direction=languages if is_published else ANY)
        _check_tags(models[PARENT], recipe)
        # A learnt vocabulary serves any languages. A published one has its direction built in.
        if models[PARENT].settings.origin:
            check_direction(name, models[PARENT].settings, languages)
    return models


def _check_tags(parent: GivenModel, recipe: Recipe) -> None:
    """The vocabulary stays as it is, so it gains no tag and loses none."""
    if not parent.settings.directions:
        if recipe.data.is_multilingual:
            raise _has_no_tags(parent.name)
    elif lacking := [target for target in recipe.data.targets if target not in parent.settings.targets]:
        raise UserError(
            f"The model {parent.name} translates {in_words(parent.settings.directions)}, and has no tag for "
            f"{lacking[0]}. Give the corpora its targets, spelt as it does, or leave out {PARENT}."
        )


def _has_no_tags(name: str) -> UserError:
    return UserError(
        f"The recipe has several directions, and {name} can be fine-tuned in only one. "
        f"Give each direction a recipe of its own, or leave out {PARENT}."
    )


def _direction_for(corpus: BoundCorpus, opened: Callable[[str], GivenModel]) -> Languages:
    """A model of both directions reads the source of pairs, and a lone file in the language of its name."""
    name = str(corpus.translated_by)
    has: Callable[[Wanted], object]
    if published := published_model(name):
        has = published.directions
    elif (settings := opened(name).settings).directions:
        has = partial(directions_among, settings)
    else:
        return ANY
    forward, backward = Wanted(*corpus.languages), Wanted(*reversed(corpus.languages))
    if not has(backward):
        return forward
    if not has(forward):
        return backward
    if not (file := _lone_file(corpus)):
        return forward
    if not (side := only_side_named(file, *corpus.languages)):
        raise UserError(
            f"The model {name} translates both ways, and the name {file} does not say which it needs. "
            f"Name the file *.{forward.source} or *.{backward.source}, or give a one-way model."
        )
    return forward if side == forward.source else backward


def _lone_file(corpus: BoundCorpus) -> str | None:
    """The name of a corpus's text, unless it holds pairs."""
    name = corpus.member or corpus.path
    if corpus.in_catalogue or corpus.columns or not isinstance(name, str) or "{" in name:
        return None
    return name if (corpus.format or format_named(name)) in (None, "lines") else None


def side_read(corpus: BoundCorpus, model: GivenModel) -> int:
    """Which side the model translates: 0, the source, is distillation, and 1 is back-translation."""
    ours, theirs = corpus.languages, (model.settings.source, model.settings.target)
    fits = (list(map(closeness, theirs, order)) for order in (ours, ours[::-1]))
    forward, backward = (sum(fit) if all(fit) else 0 for fit in fits)
    if forward == backward:
        raise UserError(
            f"The model {model.name} translates {' to '.join(theirs)}. "
            f"For translated_by, give one between {' and '.join(ours)}, in either direction."
        )
    return int(backward > forward)


def with_shape_of(parent: GivenModel, recipe: Recipe) -> Recipe:
    model = replace(parent.settings.model, **{name: getattr(recipe.model, name) for name in _NO_WEIGHTS})
    if model != recipe.model:
        log.info("The model takes its shape and vocabulary from %s, not from the recipe.", parent.name)
    return recipe.model_copy(update={"model": model})
