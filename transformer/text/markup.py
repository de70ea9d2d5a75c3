"""Takes the placeholders and tags out of a line, and leaves the text that a model should read.

A placeholder is part of the sentence, and leaves a `HOLE`. A tag lies around or between words, and leaves
nothing.
"""

import html
import io
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import regex

from transformer.text.words import joins

HOLE = "\ufffc"
MOST_DEPTH = 50  # tags nested deeper are kept in their order, as unpaired ones are

_ATTRIBUTES = r"""(?:="[^"<]*+"|='[^'<]*+'|[^<>])*+"""
_URL_PART = r"[^\s<>\"'`()\[\]{}|\\\p{Han}\p{Hiragana}\p{Katakana}\u2018-\u201f«»\u3000-\u303f\uff00-\uffef]"
_EMAIL = r"[A-Za-z0-9_.+-]++@[A-Za-z0-9-]++(?:\.[A-Za-z0-9-]++)++"
_NAME = r"[A-Za-z_][A-Za-z0-9_]*+"
_KINDS = {
    "verbatim": r"<(?P<element>(?i:code|kbd|samp|var|pre|script|style))\b[^<>]*+>"
    r"(?:(?!</?(?P=element)\b).)*+</(?P=element)>",
    "silent": r"<!--(?:(?!<!--|-->).)*+-->|<[?!][A-Za-z][^<>]*+>|<[\d:]++\.\d++>|\{\\[^{}]*+\}"
    r"|(?:(?:\p{Emoji_Presentation}|\p{Extended_Pictographic}\ufe0f)"
    r"(?:\ufe0f|\u200d\p{Extended_Pictographic}|[\U000e0020-\U000e007f])*+)++",
    # Neither "a<b and c>d" nor <ann.lee@example.org> is one.
    "tag": rf"(?!(?<=\w)<\w++ [\w ]++>\w|<{_EMAIL}>)"
    rf"<(?P<closes>/)?(?:(?P<name>\p{{L}}[\w:-]*+)(?:[\s./]{_ATTRIBUTES})?|(?P<name>\d++) ?/?)>",
    "address": rf"(?:\G|(?<![A-Za-z]))(?:[A-Za-z][A-Za-z0-9+.-]{{1,20}}://|www\.|mailto:)"
    rf"(?:{_URL_PART}|\({_URL_PART}*+\)|\{{\w*+\}})+(?:(?<![.,;:!?…])|(?<=&#?\w{{2,8}};))"
    rf"|<(?:{_EMAIL}|[a-z]++://[^\s<>]++)>|(?<![A-Za-z0-9_.+-]){_EMAIL}"
    r"|\b[A-Z]:\\[^\s<>\"]*[\w\\]",
    "entity": r"&(?:[A-Za-z][A-Za-z0-9]{1,30}|#\d{1,7}|#[xX][0-9A-Fa-f]{1,6});",
    "named": r"\{\{\{[^{}]*+\}\}\}|\{\{[^{}]*+\}\}|\{%[^{}]*%\}|[$#%]\{[^{}]++\}"
    r"|\{(?: ?[^{}\s]++ ?|\w*+[:!][^{}]*+|\w++, ?(?:number|date|time)\b[^{}]*+)\}"
    rf"|%<{_NAME}>[\d.]*+[a-z]|\$\({_NAME}\)|(?<![A-Za-z0-9])\${_NAME}|(?<!\d)%[A-Za-z_][A-Za-z0-9_]{{2,}}+%(?![A-Za-z(])|%%"
    rf"|(?<![\w`])(?::[a-z:]{{1,20}}:)?(?P<ticks>``?)[^`\s][^`]*+(?P=ticks)|(?<=\{{)#|{HOLE}",
    # None of "50% sure", "50%off", "5 %-Hürde" and "100 %ig" is one.
    "printf": r"\{\}|(?!(?<=\d)%-?\p{L}{2}|(?<=\d\s)%(?:-\p{L}{2}|ig))"
    r"%(?:\([^()\s]++\)|\d++\$)?[-+#0]*+(?:\d++|\*)?(?:\.(?:\d++|\*))?"
    r"(?:(?:hh?|ll?|[zjtL])[diouxXf]|[A-Za-z@])|(?<!\d)%\d++",
    # The branches of ICU's and Symfony's plurals, the ends of CDATA, and written line breaks.
    "wall": r"\{ ?\w++, ?(?:plural|selectordinal|select),[^{}]*+\{|\} ?=?\w++ ?\{|[{}]|\|++"
    r"|<!\[CDATA\[|\]\]>"
    r"|(?:\\[nrt]|\\N)++(?:(?![a-z])|(?=https?:|www\.)|(?<!\w\\.))",
}
MARKUP = regex.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()))
_RARE_WORD = r"\b[^\W\d\x00-\x7f]++\b|(?<![^\s(])(?:\d[\d.,]*+)?\p{S}\d++(?:[.,]\d++)*+(?!\w)"
_MARKUP_OR_WORD = regex.compile(rf"{MARKUP.pattern}|(?P<word>{_RARE_WORD})")
_UNNUMBERED = regex.compile(r"\{(?:[:!].*)?\}|%(?![({%]|\d+\$|\d+$|\w+%).+")
_LINK = regex.compile(r"[-_:/.,@=+*]{0,3}")
# The elements of HTML that no sentence runs through, and those that stand for no word.
_WALLS = regex.compile(
    r"br|hr|p|div|li|[uod]l|d[td]|t[dhr]|table|thead|tbody|caption|h[1-6]|title|option|blockquote|section|"
    r"article|header|footer|nav|main|aside|figure|figcaption|html|head|body|form|button|v"
)
_SILENT = regex.compile(r"[biusac]|em|strong|span|font|img|wbr|lang|ruby|rt|bx|ex|sc|ec")


class Placeholder(NamedTuple):
    text: str
    keeps_order: bool  # only its place in the line says which value it takes


@dataclass
class Tag:
    """A pair around `plain[start:end]`, or without `closing`, a single one at `start`."""

    opening: str
    start: int
    end: int
    closing: str = ""
    inside: list["Tag"] = field(default_factory=list)
    is_space: bool = False  # the model reads a space in its place


@dataclass
class Marked:
    plain: str
    placeholders: dict[int, Placeholder]  # by the place of each one's hole
    tags: list[Tag]
    walls: list[int]  # the places that no sentence crosses
    kinds: frozenset[str]  # of `_KINDS`


def take_out(
    line: str,
    is_lost: Callable[[str], bool] = lambda _: False,
    is_reserved: Callable[[str], bool] = lambda _: False,
) -> Marked:
    """A word outside ASCII, or a number with a sign such as <5, is a placeholder too if it `is_lost`.

    A tag that would be a placeholder, such as <formal>, stays in the text if it `is_reserved`.
    """
    found = [x for x in _MARKUP_OR_WORD.finditer(line) if not x["word"] or is_lost(x[0])]
    paired = _paired(found)
    found = [
        x
        for number, x in enumerate(found)
        if not (x["tag"] and _role(x, number in paired) == "placeholder" and is_reserved(x[0]))
    ]
    paired = _paired(found)
    kinds = frozenset(kind for match in found for kind in _KINDS if match[kind])
    marked, plain = Marked("", {}, [], [], kinds), io.StringIO(newline="")
    open_tags = [Tag("", 0, 0, inside=marked.tags)]
    done, last = 0, ""  # the last character of the plain text
    for number, run in _runs(found, paired):
        match, role = run[0], _role(run[0], number in paired) if len(run) == 1 else "placeholder"
        before, text = line[done : match.start()], line[match.start() : run[-1].end()]
        done = run[-1].end()
        if role == "single" and before.endswith(" ") and not line[done : done + 1].isalnum():
            before, text = before[:-1], f" {text}"  # or its space would be left before a comma
        plain.write(before)
        place, last = plain.tell(), before[-1:] or last
        if role == "placeholder":
            marked.placeholders[place] = Placeholder(text, any(_UNNUMBERED.fullmatch(x[0]) for x in run))
        elif role == "pair" and match["closes"]:
            closed = open_tags.pop()
            closed.end, closed.closing = place, text
        elif role != "letter":
            open_tags[-1].inside.append(tag := Tag(text, place, place, is_space=role == "space"))
            open_tags += [tag] * (role == "pair")
        if _is_wall(match) or _parts_words(match, role, last):
            marked.walls.append(place)
        if left := {"placeholder": HOLE, "space": " ", "letter": html.unescape(text)}.get(role):
            plain.write(last := left)
    marked.plain = plain.getvalue() + line[done:]
    return marked


def _runs(found: list[regex.Match], paired: set[int]) -> list[tuple[int, list[regex.Match]]]:
    """Placeholders that only punctuation parts, as in %H:%M, are one. Each run has its first one's number."""
    runs: list[tuple[int, list[regex.Match]]] = []
    follows_one = False
    for number, match in enumerate(found):
        is_one = _role(match, number in paired) == "placeholder"
        if is_one and follows_one and _LINK.fullmatch(match.string, found[number - 1].end(), match.start()):
            runs[-1][1].append(match)
        else:
            runs.append((number, [match]))
        follows_one = is_one
    return runs


def _paired(found: list[regex.Match]) -> set[int]:
    """The numbers of the tags that open and close each other, well nested."""
    paired: set[int] = set()
    waiting: list[tuple[str, int]] = []
    for number, match in enumerate(found):
        if not match["tag"] or match[0].endswith("/>"):
            continue
        name = match["name"].lower()
        if not match["closes"]:
            waiting.append((name, number))
            continue
        for depth in range(len(waiting) - 1, max(len(waiting) - MOST_DEPTH, 0) - 1, -1):
            if waiting[depth][0] == name:
                paired |= {waiting[depth][1], number}
                del waiting[depth:]
                break
    depth = 0
    for number in sorted(paired):
        depth -= bool(found[number]["closes"])
        if depth >= MOST_DEPTH:
            paired.remove(number)
        depth += not found[number]["closes"]
    return paired


def _role(match: regex.Match, is_paired: bool) -> str:
    before, after = _neighbours(match)
    if is_paired:
        return "pair"
    if match["silent"] or _is_wall(match):
        return "single"
    if match["tag"]:
        is_word = not (
            match["closes"] or _SILENT.fullmatch(match["name"].lower()) or joins(before) or joins(after)
        )
        return "placeholder" if is_word else "single"
    if match["entity"]:
        character = html.unescape(match[0])
        touched = joins(before) + joins(after)
        if (character in "'’" and touched == 2) or (character.isalpha() and touched) or character == "\xad":
            return "letter"  # part of a word, which leaves nothing in a translation to keep it in
        if character != "&" and (character.isspace() or touched):
            return "space" if character.isspace() or touched == 2 else "single"
    return "placeholder"


def _is_wall(match: regex.Match) -> bool:
    return bool(match["wall"] or (match["tag"] and _WALLS.fullmatch(match["name"].lower())))


def _parts_words(match: regex.Match, role: str, last: str) -> bool:
    """Whether two words or sentences would run together without this tag, as in <a>one</a><a>two</a>."""
    before, after = _neighbours(match)
    if role in ("single", "pair") and last in (".", "!", "?"):
        return after.isupper()
    is_between = role == "single" or (role == "pair" and before == ">" and not match["closes"])
    return is_between and joins(last) and joins(after)


def _neighbours(match: regex.Match) -> tuple[str, str]:
    start, end = match.span()
    return match.string[max(start - 1, 0) : start], match.string[end : end + 1]
