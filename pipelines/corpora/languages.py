"""Whether a tag or a name means a language: en-US, EN, eng_Latn, English and Englisch all mean en."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache

# A script such as Latn, or a region such as US or 419.
_SUBTAG = re.compile(r"[a-z]{2}|419|001|latn|cyrl|arab|deva|han[st]|jpan|hang|kore|grek|hebr")


def words_of(label: str) -> tuple[str, ...]:
    """The runs of letters and of digits, in lower case and without accents."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKD", label))
    plain = "".join(character for character in spaced if not unicodedata.category(character).startswith("M"))
    return tuple(re.findall(r"[^\W\d_]+|\d+", plain.casefold()))


@lru_cache(maxsize=4096)
def closeness(label: str, language: str, other: str = "en") -> int:
    """2 for the very code, 1 for another way to write it, 0 for another language.

    Names count in English, in the language itself and in `other`.
    """
    words, wanted = words_of(label), words_of(language)
    if not words or not wanted:
        return 0
    if words == wanted:
        return 2
    for spelling in _spellings(_canonical(wanted[0]), other):
        if words[: len(spelling)] == spelling:
            subtags = words[len(spelling) :]
            if subtags and _canonical(subtags[0]) == _canonical(wanted[0]) and words[:1] != subtags[:1]:
                subtags = subtags[1:]  # English (en-US)
            if _agree(subtags, wanted[1:]):
                return 1
    return 0


def closest(labels: Sequence[str], language: str, other: str = "en") -> list[int]:
    """The positions of the labels that best name `language`."""
    scores = [closeness(label, language, other) for label in labels]
    best = max(scores, default=0)
    return [position for position, score in enumerate(scores) if score and score == best]


def language_named(label: str) -> str | None:
    """The two-letter code of whichever language `label` is the code or English name of."""
    words = words_of(label)
    if not words:
        return None
    if code := _codes_by_name().get(words):
        return code
    code = _canonical(words[0])
    return code if code in _codes_by_name().values() and _agree(words[1:], ()) else None


def _agree(subtags: tuple[str, ...], wanted: tuple[str, ...]) -> bool:
    """pt stands for pt-BR and pt-BR for pt, but pt-PT does not stand for pt-BR."""
    if len(subtags) > 2 or not all(map(_SUBTAG.fullmatch, subtags)):
        return False
    return set(subtags) <= set(wanted) or set(wanted) <= set(subtags)


def _canonical(code: str) -> str:
    return _aliases().get(code, code)


@cache
def _aliases() -> dict[str, str]:
    """Three-letter codes, such as deu and ger, with their two-letter ones."""
    from babel.core import get_global

    aliases = get_global("language_aliases").items()
    return {alias: code for alias, code in aliases if len(alias) == 3 and len(code) == 2}


@cache
def _names_in(language: str) -> dict[str, str]:
    from babel import Locale, UnknownLocaleError

    try:
        return dict(Locale(language).languages)
    except (UnknownLocaleError, ValueError):
        return {}


@cache
def _codes_by_name() -> dict[tuple[str, ...], str]:
    return {words_of(name): code for code, name in _names_in("en").items() if len(code) == 2}


@cache
def _spellings(code: str, other: str) -> list[tuple[str, ...]]:
    codes = [code, *(alias for alias, meant in _aliases().items() if meant == code)]
    speakers = ["en", code, *map(_canonical, words_of(other)[:1])]
    names = [_names_in(speaker).get(code) for speaker in speakers]
    return [words_of(spelling) for spelling in (*codes, *names) if spelling]
