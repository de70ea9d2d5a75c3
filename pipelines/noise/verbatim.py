"""A number, URL, emoji or placeholder, put in the same place on both sides of a pair, to be copied."""

from collections.abc import Sequence
from string import ascii_lowercase, digits

import numpy as np
import regex

from pipelines.noise.anchors import Lexicon
from pipelines.noise.numbers import random_number
from pipelines.noise.protected import Protected
from pipelines.noise.sides import STOPS, UNSPACED, Sides

# Faces, nature, food, objects and transport: ranges with no unassigned code point.
_EMOJI = [
    chr(code)
    for first, last in [(0x1F600, 0x1F64F), (0x1F330, 0x1F393), (0x1F400, 0x1F4FC), (0x1F680, 0x1F6C5)]
    for code in range(first, last + 1)
]
_NAMES = ("name", "count", "user", "file", "value", "date", "id", "n", "path", "title", "total", "error")
_PLACEHOLDERS = ("{NAME}", "{NAME}", "{{NAME}}", "{DIGIT}", "%s", "%d", "%(NAME)s", "%(NAME)d", "%DIGIT$s")
_INSIDE = 0.7  # the share of items that go before a word, where the pair has an anchor
_FINAL_STOP = regex.compile(rf"(?r)\s?[{STOPS}]+$")
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_BESIDE_A_NUMBER = regex.compile(
    rf"(?=\p{{Numeric_Type=None}})[{UNSPACED}]"
)  # 345 and 万 would read as one number


def random_item(random: np.random.RandomState) -> str:
    # Numbers are the commonest in real text.
    makers = [_number, _number, _placeholder, _url, _emoji]
    return makers[random.randint(len(makers))](random)


def with_item(
    pair: Sides, item: str, lexicon: Lexicon, protected: Protected, random: np.random.RandomState
) -> Sides | None:
    # The arguments of a format string are taken by their order, which the sides may not share.
    if not all(side.strip() for side in pair) or (item.startswith("%") and "%" in pair[0]):
        return None
    source, target = map(protected.hidden, pair)
    anchors = lexicon.anchors(source, target)
    places: Sequence[tuple[int, int] | None] = anchors
    if not anchors or random.random_sample() >= _INSIDE:
        stops = _FINAL_STOP.search(source), _FINAL_STOP.search(target)
        ends = len(source), len(target)
        places = [None, (0, 0), ends, (stops[0].start(), stops[1].start()) if stops[0] and stops[1] else ends]
    place = places[random.randint(len(places))]
    if place is None:  # a line may hold nothing else
        return item, item
    return _inserted(pair[0], place[0], item), _inserted(pair[1], place[1], item)


def _inserted(text: str, offset: int, item: str) -> str:
    before, after = text[:offset], text[offset:]
    touches = _BESIDE_A_NUMBER if item.isdigit() else _UNSPACED
    if before and not before[-1].isspace() and not touches.match(before[-1]):
        before += " "
    if after and not _FINAL_STOP.fullmatch(after) and not touches.match(after):
        after = " " + after
    return before + item + after


def _number(random: np.random.RandomState) -> str:
    return str(random_number(random))


def _placeholder(random: np.random.RandomState) -> str:
    # Most names are random, so that the model learns to copy them and not to recall them.
    name = _choice(_NAMES, random) if random.randint(3) == 0 else _string(ascii_lowercase, 8, random)
    return _choice(_PLACEHOLDERS, random).replace("NAME", name).replace("DIGIT", _choice("1234", random))


def _url(random: np.random.RandomState) -> str:
    start = _choice(["https://", "https://www.", "http://", "www."], random)
    host = _string(ascii_lowercase, 8, random) + _choice([".com", ".org", ".net", ".de", ".io"], random)
    path = "/" + _string(ascii_lowercase + digits, 6, random) if random.randint(2) else ""
    return start + host + path


def _emoji(random: np.random.RandomState) -> str:
    return _choice(_EMOJI, random)


def _string(alphabet: str, longest: int, random: np.random.RandomState) -> str:
    return "".join(_choice(alphabet, random) for _ in range(random.randint(2, longest + 1)))


def _choice(options: Sequence[str], random: np.random.RandomState) -> str:
    return options[random.randint(len(options))]
