"""What the names of two files say about which is the source and which the target."""

import logging
import re
from collections.abc import Sequence
from itertools import takewhile

from pipelines.console.errors import UserError
from pipelines.corpora.languages import closeness, language_named
from pipelines.corpora.streams import Stream, is_archive, uncompressed_name

log = logging.getLogger(__name__)


def in_order(streams: tuple[Stream, ...], source: str, target: str) -> tuple[Stream, ...]:
    """The source's file first, where the names tell. Refuses a name that tells of a third language."""
    if len(streams) != 2:
        return streams
    first, second = streams
    if are_one_file(streams):
        raise UserError(f"{first} is given as both source and target. Name a file for each language.")
    suffixes = [language_suffix(str(stream)) for stream in streams]
    if all(suffixes) and {_side_named(suffix, source, target) for suffix in suffixes} != {source, target}:
        raise UserError(
            f"{first} and {second} are named as {suffixes[0]} and {suffixes[1]}, but the languages are "
            f"{source} and {target}. Correct the languages or the files' names."
        )
    if are_backwards(str(first), str(second), source, target):
        log.warning("Going by their names, %s is the source and %s the target.", second, first)
        return second, first
    return streams


def are_one_file(streams: Sequence[Stream]) -> bool:
    if len(streams) != 2:
        return False
    first, second = streams
    return first.member == second.member and first.path.samefile(second.path)


def are_backwards(first: str, second: str, source: str, target: str) -> bool:
    """Whether two names, folders included, say that the target's file comes first."""
    sides = [_side_named(language_suffix(name), source, target) for name in (first, second)]
    if not all(sides):
        sides = [_last_side(words, source, target) for words in _differences(first, second)]
    return sides == [target, source]


def are_two_sides(first: str, second: str) -> bool:
    """Whether two names are one corpus, like train.en and train.de, rather than two."""
    if "{" in first + second or is_archive(first) or is_archive(second):
        return False
    languages = language_suffix(first), language_suffix(second)
    if all(languages):
        return languages[0] != languages[1]
    roles = {_last_suffix(first).lower(), _last_suffix(second).lower()}
    if roles in ({"src", "tgt"}, {"src", "trg"}, {"src", "ref"}, {"source", "target"}):
        return True
    # Languages with only a three-letter code, as in train.en and train.hsb.
    return len(roles) == 2 and all(map(_could_be_code, roles)) and _stem(first) == _stem(second)


def language_suffix(name: str) -> str:
    """The de of train.de, train.de.gz, train.de.txt or test.de.sgm; empty if there is none."""
    suffix = _last_suffix(name)
    is_direction = re.fullmatch(r"[a-z]{2}-[a-z]{2}", suffix) and language_named(suffix[3:])
    return suffix if not is_direction and language_named(suffix) else ""


def only_side_named(name: str, source: str, target: str) -> str | None:
    """The language of a lone file: by its suffix, or else by the one of the two that its name holds."""
    labels = [language_suffix(name)] if language_suffix(name) else _words(name.rpartition("/")[2])
    sides = {_side_named(label, source, target) for label in labels} - {None}
    return sides.pop() if len(sides) == 1 else None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", uncompressed_name(name))


def _could_be_code(suffix: str) -> bool:
    return bool(re.fullmatch(r"(?!tsv|csv|tmx|xlf|po$|xml|tab|dat|xls)[a-z]{2,3}(_\w+)?", suffix))


def _stem(name: str) -> str:
    return name.rpartition(f".{_last_suffix(name)}")[0]


def _last_suffix(name: str) -> str:
    bare = re.sub(r"\.(txt|sgml?)$", "", uncompressed_name(name), flags=re.IGNORECASE)
    _, dot, suffix = bare.rpartition("/")[2].rpartition(".")
    return suffix if dot else ""


def _side_named(label: str, source: str, target: str) -> str | None:
    as_source, as_target = closeness(label, source, target), closeness(label, target, source)
    return None if as_source == as_target else source if as_source > as_target else target


def _last_side(words: list[str], source: str, target: str) -> str | None:
    return next(filter(None, (_side_named(word, source, target) for word in reversed(words))), None)


def _differences(first: str, second: str) -> list[list[str]]:
    """Each name's words, less those that both start or end with."""
    names = [_words(first), _words(second)]
    for _ in ("start", "end"):
        shared = sum(1 for _ in takewhile(lambda both: both[0] == both[1], zip(*names, strict=False)))
        names = [words[shared:][::-1] for words in names]
    return names
