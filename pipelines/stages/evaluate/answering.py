"""A model's answers to whole sets, worked out in chunks over the cluster."""

from collections.abc import Mapping
from functools import partial
from typing import TypeVar

from pipelines.corpora.texts import HeldOut
from pipelines.recipes import Recipe
from pipelines.remote.on_demand import RayOnDemand
from pipelines.remote.shared_models import load_shared, memory_for
from pipelines.store.files import Files
from pipelines.tasks import Task
from transformer.config import DecodeConfig

Name = TypeVar("Name")
Work = tuple[HeldOut, DecodeConfig]


def answer_all(
    ray: RayOnDemand, stage: str, recipe: Recipe, model: Files, sets: Mapping[Name, Work]
) -> dict[Name, list[str]]:
    """Each set is searched with its own settings."""
    task, gpu = recipe.task, ray.uses_gpus(recipe.cluster.device)
    chunks = [
        (name, (chunk, decode)) for name, (rows, decode) in sets.items() for chunk in rows.chunks(task.chunk)
    ]
    answer, work = partial(_answer, task, model, gpu), [each for _, each in chunks]
    found = ray.spread(stage, answer, work, gpu=gpu, memory=memory_for([model]))
    answers: dict[Name, list[str]] = {name: [] for name in sets}
    for (name, _), lines in zip(chunks, found, strict=True):
        answers[name] += lines
    return answers


def _answer(task: Task, model: Files, gpu: bool, work: Work) -> list[str]:
    rows, decode = work
    return task.answer(load_shared([model], gpu).searching(decode), rows)
