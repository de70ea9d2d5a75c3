"""`dragoman translate` on a catalogue or on subtitles."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from pipelines.documents.kinds import open_document
from transformer.folder import read_settings

_MOST_TEXTS = 5_000  # answered at once


class Translated(NamedTuple):
    content: bytes
    texts: int  # that the model was given
    doubts: list[list[str]]  # of each text that has any
    doubted_lines: str


def translated_document(
    path: Path,
    folders: list[Path],
    answered: Callable[[list[str], Iterator[list[str]]], Iterator[list[list[dict[str, Any]]]]],
) -> Translated:
    """`answered` is given the models and groups of lines, as it is for plain text."""
    settings = read_settings(folders[0], "translation")
    document = open_document(path, settings.target)
    document.question(*settings.all_directions)
    flags: dict[str, list[str]] = {}

    def translate(texts: list[str]) -> list[str]:
        groups = (texts[first : first + _MOST_TEXTS] for first in range(0, len(texts), _MOST_TEXTS))
        found = [best for best, *_ in chain.from_iterable(answered(list(map(str, folders)), groups))]
        flags.update((text, best["flags"]) for text, best in zip(texts, found, strict=True))
        return [best["text"] for best in found]

    content = document.translated(translate)
    doubted = {text: doubts for text, doubts in flags.items() if doubts}
    return Translated(content, len(flags), list(doubted.values()), document.lines_with(doubted))
