"""A document of any format, and its translation."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from pipelines.documents.passage import Kept, Passage, Piece
from pipelines.documents.runs import Run, runs_of
from pipelines.documents.text_file import Edit, TextFile
from pipelines.models.published.directions import Wanted, covers

log = logging.getLogger(__name__)

Translate = Callable[[list[str]], list[str]]
_MOST_LISTED = 5


@dataclass(frozen=True)
class Unit:
    """Is filled whole or not at all."""

    line: int
    passages: Sequence[Passage]
    edits: Callable[[list[str]], list[Edit]]  # from the translation of each passage


@dataclass(frozen=True)
class Document:
    file: TextFile
    units: Sequence[Unit]  # those to translate
    directions: Sequence[Wanted] = ()  # as declared

    def question(self, *offered: tuple[str, str]) -> None:
        for declared in dict.fromkeys(self.directions):
            if not any(all(map(covers, direction, declared)) for direction in offered):
                log.warning(
                    "%s declares a translation %s, but the model translates %s. Is it the right model?",
                    *(self.file.name, declared, " and ".join(str(Wanted(*each)) for each in offered)),
                )

    def translated(self, translate: Translate) -> bytes:
        """`translate` is called twice at most, and with no string twice."""
        known: dict[str, str] = {}
        found = _attempted(self.units, Passage.marked, translate, known)
        failed = [place for place, texts in enumerate(found) if texts is None]
        again = _attempted([self.units[place] for place in failed], _apart, translate, known)
        for place, texts in zip(failed, again, strict=True):
            found[place] = texts
        edits: list[Edit] = []
        broken, unwritable = [], []
        for place, (unit, texts) in enumerate(zip(self.units, found, strict=True)):
            if texts is None:
                broken.append(place)
            elif not self.file.can_hold("".join(texts)):
                unwritable.append(place)
            else:
                edits += unit.edits(texts)
        self._warn(
            sorted(set(failed).difference(broken, unwritable)),
            "translated in pieces, to keep their placeholders, tags or cues in order",
        )
        self._warn(broken, "not translated, as the model wrote no words or made up a placeholder")
        self._warn(unwritable, f"not translated, as {self.file.encoding} cannot hold it. Convert it to UTF-8")
        filled = len(self.units) - len(broken) - len(unwritable)
        log.info("%s: translated %d of the %d units that needed it.", self.file.name, filled, len(self.units))
        return self.file.edited(edits)

    def lines_with(self, sources: Collection[str]) -> str:
        """Names the lines of the units that gave any of these strings to translate."""
        return listed(
            [
                unit.line
                for unit in self.units
                if sources
                and any(
                    source in sources
                    for pieces_of in (Passage.marked, _apart)
                    for source in _sources(_cut(unit, pieces_of))
                )
            ]
        )

    def _warn(self, places: list[int], what: str) -> None:
        if places:
            log.warning("%s, %s: %s.", self.file.name, listed([self.units[at].line for at in places]), what)


def listed(lines: list[int]) -> str:
    more = f" and {len(lines) - _MOST_LISTED:,} more" if len(lines) > _MOST_LISTED else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, sorted(lines)[:_MOST_LISTED]))}{more}"


def _attempted(
    units: Sequence[Unit],
    pieces_of: Callable[[Passage], list[Piece]],
    translate: Translate,
    known: dict[str, str],
) -> list[list[str] | None]:
    cut = [_cut(unit, pieces_of) for unit in units]
    sources = (source for unit in cut for source in _sources(unit))
    if new := [source for source in dict.fromkeys(sources) if source not in known]:
        known.update(zip(new, translate(new), strict=True))
    return [_joined(unit, known) for unit in cut]


def _cut(unit: Unit, pieces_of: Callable[[Passage], list[Piece]]) -> list[list[Run | str]]:
    return [runs_of(pieces_of(passage), passage) for passage in unit.passages]


def _sources(passages: list[list[Run | str]]) -> Iterator[str]:
    return (part.source for parts in passages for part in parts if isinstance(part, Run))


def _joined(passages: list[list[Run | str]], known: dict[str, str]) -> list[str] | None:
    texts = []
    for parts in passages:
        written = [part.restored(known[part.source]) if isinstance(part, Run) else part for part in parts]
        if None in written:
            return None
        texts.append("".join(filter(None, written)))
    return texts


def _apart(passage: Passage) -> list[Piece]:
    """Reads worse, but leaves the model no code to lose."""
    return [piece if isinstance(piece, str) else Kept(piece.written) for piece in passage.marked()]
