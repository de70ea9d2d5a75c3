"""A text in capitals or in title case, as its language writes them."""

import unicodedata
from collections.abc import Callable
from itertools import cycle

import regex

from pipelines.noise.protected import OPEN_TEXT, Protected

_DOTTED_I = ("tr", "az")  # the languages in which the capital of i is İ
# Their capitals would be read as mega: the micro of µm, in either spelling, and the milli of 5 mW.
_SMALL_PREFIX = regex.compile(r"(\u00b5|\u03bc(?=[A-Za-zΩ])|(?<=\d\s?)m(?=\p{Lu}))")
# A word such as iPhone or l'Europe has its capital already.
_INITIAL = regex.compile(rf"(?<=(?<!\S)\p{{P}}*)(?!{_SMALL_PREFIX.pattern})\p{{Ll}}(?![\w'’]*\p{{Lu}})")
# Greek capitals have no accent. One that kept two vowels apart leaves a diaeresis on the second.
_GREEK_HIATUS = regex.compile("([ΑΕΟΥ])\u0301(Ι|(?<!Υ\u0301)Υ)(?!\u0308)")
_GREEK_ACCENT = regex.compile(r"(?<=\p{Greek}\u0308?)\u0301")


def in_capitals(text: str, language: str, protected: Protected) -> str:
    return _changed(text, OPEN_TEXT, lambda run: _upper(run, language), protected)


def in_title_case(text: str, language: str, protected: Protected) -> str:
    return _changed(text, _INITIAL, lambda letter: _title(letter, language), protected)


def _changed(text: str, pattern: regex.Pattern, change: Callable[[str], str], protected: Protected) -> str:
    parts, done = [], 0
    for match in pattern.finditer(protected.hidden(text)):
        parts += [text[done : match.start()], change(match[0])]
        done = match.end()
    return "".join(parts) + text[done:]


def _upper(text: str, language: str) -> str:
    parts = _SMALL_PREFIX.split(_dotted(text, language))
    upper = "".join(
        part if is_prefix else part.upper() for part, is_prefix in zip(parts, cycle([False, True]))
    )
    if language == "el":
        upper = _GREEK_HIATUS.sub("\\1\\2\u0308", unicodedata.normalize("NFD", upper))
        upper = _GREEK_ACCENT.sub("", upper)
    return unicodedata.normalize("NFC", upper)


def _title(letter: str, language: str) -> str:
    return unicodedata.normalize("NFC", _dotted(letter, language).title())


def _dotted(text: str, language: str) -> str:
    return text.replace("i", "İ") if language in _DOTTED_I else text
