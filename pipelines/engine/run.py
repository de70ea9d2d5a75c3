"""A recipe in a workdir, with the outputs found so far. It hands each stage the part that it asks for."""

from collections.abc import Sequence
from dataclasses import fields
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

from pipelines.models.lineage import PARENT, given_models, with_shape_of
from pipelines.recipes import Recipe, load_recipe
from pipelines.recipes.choices import CHOSEN, filled_in, wanted
from pipelines.recipes.corpus_files import corpus_files
from pipelines.stages import CHOOSERS, STAGES, choose_stages
from pipelines.stages.stage import Stage
from pipelines.store.shelf import Output
from pipelines.store.workdir import Workdir
from pipelines.tracking.store import Store, StoreError

AnyStage = TypeVar("AnyStage", bound=Stage)


class Run:
    """Making one writes nothing and starts nothing. It only checks what the user gave."""

    def __init__(
        self,
        recipe: Recipe,
        workdir: Workdir,
        until: str | None = None,
        rerun: Sequence[str] = (),
        *,
        needs_store: bool = True,
    ) -> None:
        self.stages, again = choose_stages(recipe, until, rerun)
        self.rerun = set(again)  # the stages still to be made again
        recipe.evaluate.extras.require_libraries()
        self.workdir, self.store = workdir, Store(workdir)
        self.models_error: StoreError | None = None  # why those in the registry could not be opened
        try:
            self.models = given_models(recipe, workdir)
        except StoreError as error:
            if needs_store:
                raise
            self.models, self.models_error = {}, error
        self.written = with_shape_of(self.models[PARENT], recipe) if PARENT in self.models else recipe
        self.corpus_files = corpus_files(recipe, workdir)
        self.outputs: dict[str, Output] = {}
        self.trains_apart = False  # from runs that differ only in checkpoints, validation or patience

    @classmethod
    def load(
        cls,
        recipe: str | Path,
        overrides: Sequence[str],
        workdir: str | Path,
        until: str | None = None,
        rerun: Sequence[str] = (),
        *,
        needs_store: bool = True,
    ) -> "Run":
        return cls(load_recipe(recipe, overrides), Workdir.at(workdir), until, rerun, needs_store=needs_store)

    @property
    def recipe(self) -> Recipe:
        """As `written` at first, then with the choices of `plan` and `tune` as each is found."""
        found = [self.outputs[kind.name].details[CHOSEN] for kind in CHOOSERS if kind.name in self.outputs]
        return reduce(filled_in, found, self.written)

    def chosen_in(self, output: Output) -> dict[str, Any]:
        return wanted(self.written, output.details.get(CHOSEN, {}))

    def needs(self, kind: type[Stage]) -> list[str]:
        """The stages whose outputs it reads."""
        named = [STAGES[field.name] for field in fields(kind) if field.name in STAGES]
        return [stage.name for stage in named if stage.applies(self.written)]

    def lacks_models(self, kind: type[Stage]) -> bool:
        return bool(self.models_error) and any(
            each.name in ("parent", "translators") for each in fields(kind)
        )

    def lacks(self, kind: type[Stage]) -> list[str]:
        return [name for name in self.needs(kind) if name not in self.outputs]

    def stage(self, kind: type[AnyStage]) -> AnyStage:
        """The stage with its fields filled in, once it lacks nothing."""
        offered: dict[str, Any] = {
            "recipe": self.recipe,
            "corpus_files": self.corpus_files,
            "parent": self.models.get(PARENT),  # the model to start from
            "translators": {key: model for key, model in self.models.items() if key != PARENT},
            "workdir": self.workdir,
            "store": self.store,
            "trains_apart": self.trains_apart,
            "earlier": dict(self.outputs),  # for their manifests: it does not depend on their files
            **{name: self.outputs.get(name) for name in STAGES},  # None if that stage does not apply
        }
        return kind(**{field.name: offered[field.name] for field in fields(kind)})
