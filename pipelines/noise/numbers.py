"""Another number in place of one that both sides of a pair write alike."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import regex

from pipelines.noise.protected import Protected
from pipelines.noise.sides import UNSPACED, Sides

_LEAST = 13  # a smaller one may be a month, an hour, or a word on the other side
_MOST_DIGITS = 6
_TRIES = 20
_DIGITS = regex.compile(r"\d+")
# Not in 1,000, 1 000, 3.14, 12:30, 21st, 21:a, B52 or 15'te, whose other parts depend on it.
_STANDING_ALONE = regex.compile(
    rf"(?<![^\s(\[\"“„«#$€£{UNSPACED}]|\d\W)[1-9][0-9]*+(?![^\s.,;:!?)\]\"”“»%{UNSPACED}]|\W\d|:\p{{Ll}})"
)


def random_number(random: np.random.RandomState) -> int:
    """Every length is as likely as any other."""
    digits = random.randint(1, _MOST_DIGITS + 1)
    return int(random.randint(10 ** (digits - 1), 10**digits))


def with_another_number(
    pair: Sides, languages: Sequence[str], protected: Protected, random: np.random.RandomState
) -> Sides | None:
    """The new number takes the same plural form as the old in both languages, so the nouns stay right."""
    numbers = sorted(_DIGITS.findall(pair[0]))
    if not numbers or numbers != sorted(_DIGITS.findall(pair[1])):
        return None
    in_source, in_target = (
        {match[0]: match.span() for match in _STANDING_ALONE.finditer(protected.hidden(side))}
        for side in pair
    )
    shared = [
        number
        for number in in_source
        if number in in_target
        and len(number) <= _MOST_DIGITS
        and int(number) >= _LEAST
        and numbers.count(number) == 1
    ]
    if not shared:
        return None
    old, rules = shared[random.randint(len(shared))], [_plural_rule(language) for language in languages]
    for _ in range(_TRIES):
        new = random_number(random)
        if new >= _LEAST and all(rule(new) == rule(int(old)) for rule in rules):
            return _replaced(pair[0], in_source[old], new), _replaced(pair[1], in_target[old], new)
    return None


def _replaced(text: str, span: tuple[int, int], number: int) -> str:
    return f"{text[: span[0]]}{number}{text[span[1] :]}"


@cache
def _plural_rule(language: str) -> Callable[[int], str]:
    from babel import Locale, localedata

    return Locale(language if localedata.exists(language) else "root").plural_form
