"""What the stages of one run share: the recipe, the workdir, earlier outputs, Ray and MLflow."""

from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from pipelines.corpus_files import corpus_files
from pipelines.recipes import Recipe
from pipelines.shipping import pack_code
from pipelines.store.shelf import Output
from pipelines.store.workdir import Workdir
from pipelines.terminal import terminal
from pipelines.tracking.store import Store

if TYPE_CHECKING:
    from pipelines.tracking.tracker import Tracker

Item = TypeVar("Item")
Result = TypeVar("Result")


class Run:
    """Making one writes nothing and starts nothing. It only checks that the corpora's local files exist."""

    tracker: "Tracker"  # while the run is executed

    def __init__(self, recipe: Recipe, workdir: Workdir, rerun: Collection[str] = ()) -> None:
        self.recipe, self.workdir = recipe, workdir
        self.rerun = set(rerun)  # stages still to be made again
        self.corpus_files = corpus_files(recipe)
        self.outputs: dict[str, Output] = {}
        self.may_train = False
        self.cleanup = ExitStack()
        self._has_ray = False

    @cached_property
    def store(self) -> Store:
        return Store(self.workdir)

    def start_ray(self) -> None:
        """Start or join Ray, once, and refuse a cluster that could not finish the run."""
        if self._has_ray:
            return
        from cluster.session import ray_session

        with terminal.progress("Starting Ray"):
            self.cleanup.enter_context(ray_session(pack_code))
            from pipelines.preflight import check_cluster

            check_cluster(self.recipe.cluster, self.workdir, self.store, for_training=self.may_train)
        self._has_ray = True

    def spread(
        self, label: str, function: Callable[[Item], Result], items: Sequence[Item], *, gpu: bool = False
    ) -> list[Result]:
        """`map(function, items)` on Ray Data, with a progress bar."""
        self.start_ray()
        from cluster.tasks import spread

        results: dict[int, Result] = {}
        with terminal.progress(label) as advance:
            advance(0, len(items))
            for index, result in spread(function, items, gpu=gpu):
                results[index] = result
                advance(len(results), len(items))
        return [results[index] for index in range(len(items))]
