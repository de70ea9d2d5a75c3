"""The directions that a server offers, and the model for each."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pipelines.console.errors import UserError
from pipelines.corpora.languages import resolve
from pipelines.models.given import GivenModel, Languages, published_model
from pipelines.models.published.directions import Wanted, covers, listed, matching

log = logging.getLogger(__name__)

MOST_PUBLISHED_DIRECTIONS = 8  # each is a copy of the weights
_ALIASES = {"zt": "zh-Hant", "pb": "pt-BR"}  # LibreTranslate's own codes


class Route(NamedTuple):
    source: str
    target: str
    model: int  # its place in `Offer.folders`


class Offer:
    def __init__(self, names: Sequence[str], workdir: str, wanted: Languages) -> None:
        """Of two models for one direction, the first is used."""
        self.folders: list[Path] = []
        self.routes: list[Route] = []
        for name in names:
            for direction in _conversions(name, wanted):
                self._add(GivenModel.open(name, workdir, "translation", direction))

    @property
    def languages(self) -> list[str]:
        return list(dict.fromkeys(code for route in self.routes for code in (route.source, route.target)))

    def targets_from(self, source: str) -> list[str]:
        return [route.target for route in self.routes if route.source == source]

    def routes_to(self, target: str) -> list[Route]:
        codes = _meant([route.target for route in self.routes], target)
        return [route for route in self.routes if route.target in codes]

    def route(self, source: str, target: str) -> Route:
        """Any spelling of a language will do: en-US finds en, and de finds deu_Latn."""
        routes = self.routes_to(target)
        codes = _meant([route.source for route in routes], source)
        if not codes:
            raise UserError(f"{source} to {target} is not supported. This server translates {self}.")
        return next(route for route in routes if route.source in codes)

    def __str__(self) -> str:
        return listed(f"{route.source} to {route.target}" for route in self.routes)

    def _add(self, model: GivenModel) -> None:
        settings, before = model.settings, len(self.routes)
        for source, target in settings.all_directions:
            if target in self.targets_from(source):
                log.warning("%s is not used for %s to %s: an earlier model is.", model.name, source, target)
            else:
                self.routes.append(Route(source, target, len(self.folders)))
        if len(self.routes) > before:
            self.folders.append(model.folder)


def language_name(code: str) -> str:
    """In English, or else the code itself."""
    from babel import Locale

    language, english = resolve(code), Locale("en")
    if language is None or language.code not in english.languages:
        return code
    details = filter(None, (english.scripts.get(language.script), english.territories.get(language.region)))
    return english.languages[language.code] + "".join(f" ({detail})" for detail in details)


def _conversions(name: str, wanted: Languages) -> list[Languages]:
    """A published model is converted once for each direction. One of our own has all in one folder."""
    published = published_model(name)
    found = published.directions(Wanted(*wanted)) if published else []
    if len(found) > MOST_PUBLISHED_DIRECTIONS:
        raise UserError(
            f"The model {name} has {len(found):,} such directions, and each would be a copy in memory. "
            "Choose with --source and --target, or `dragoman import` each that you need and serve those."
        )
    return [(wanted[0] or each.source, wanted[1] or each.target) for each in found] or [wanted]


def _meant(codes: list[str], asked: str) -> list[str]:
    if asked in codes:
        return [asked]
    asked = _ALIASES.get(asked, asked)
    if resolve(asked) is None:  # `matching` would search every language's own names for it
        return []
    return matching(codes, asked) or [code for code in codes if covers(code, asked)]
