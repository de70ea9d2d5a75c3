"""Choosing among the directions of a model that has several."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pipelines.console.errors import UserError
from pipelines.corpora.directions import Direction, in_words
from pipelines.models.published.directions import Wanted, matching
from transformer.folder import SETTINGS_FILE, Settings, write_settings

Side = Literal["source", "target"]


def directions_among(settings: Settings, wanted: Wanted) -> list[Direction]:
    sides = zip(*settings.all_directions, strict=True)
    sources, targets = (matching(side, name) for side, name in zip(sides, wanted, strict=True))
    return [each for each in settings.all_directions if each[0] in sources and each[1] in targets]


def chosen_directions(
    name: str, settings: Settings, wanted: Wanted, needs: Sequence[Side]
) -> list[Direction]:
    """Those that are `wanted`, which must agree in the sides that the command `needs` to know."""
    found, offer = directions_among(settings, wanted), f"The model {name} translates "
    if not found:
        raise UserError(f"{offer}{in_words(settings.all_directions)}, and not {wanted}. Choose one of those.")
    for side in needs:
        if len({getattr(Wanted(*direction), side) for direction in found}) > 1:
            raise UserError(f"{offer}{in_words(found)}. Choose with --{side}.")
    return found


def write_narrowed(folder: Path, settings: Settings, directions: Sequence[Direction], into: Path) -> None:
    """The same model, offering these directions alone. It links to the files, and must not outlast them."""
    for file in folder.iterdir():
        if file.name != SETTINGS_FILE:
            (into / file.name).symlink_to(file.absolute())
    source, target = directions[0]
    write_settings(into, replace(settings, source=source, target=target, directions=tuple(directions)))
