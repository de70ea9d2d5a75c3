"""A user's line, taken apart into sentences for a model and put together from their translations."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import regex

from transformer.text.markup import HOLE, MARKUP, Marked, Placeholder, Tag, take_out
from transformer.text.projection import Link, with_tags
from transformer.text.segments import parts
from transformer.text.sentences import sentence_spans, stripped
from transformer.text.stand_ins import Holed, StandIns
from transformer.text.vocabulary import Vocabulary
from transformer.text.words import Span, has_letters, joins, one_line, word_spans

_NO_SPACE_AFTER = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f\uff00-\uffef][”’]?$")

_LONE_SIGN = regex.compile(rf"(?<!\S)(?!{HOLE})\p{{S}}(?!\S)")
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f]")  # XML has no way to hold one
_ESCAPES = {"&": "&amp;", "<": "&lt;", "%": "%%"}


@dataclass(eq=False)
class Sentence:
    start: int  # in the plain text
    text: str  # with holes
    stand_ins: StandIns
    has_tag_inside: bool
    kinds: frozenset[str]  # of the markup in its line
    translation: Holed  # a copy, until it is translated
    weights: np.ndarray | None = None  # [words of the translation, words of the text]

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def read_back(self, written: str) -> Holed:
        """What the model wrote for it. In a line without markup, all of that is text."""
        holed = self.stand_ins.found_in(written.replace(HOLE, ""))
        if not self.kinds:
            return holed
        stretches = (
            _without_invented_markup(x, self.text, "printf" in self.kinds) for x in holed.text.split(HOLE)
        )
        return holed._replace(text=HOLE.join(stretches).strip())


class Passage:
    def __init__(self, line: str, vocabulary: Vocabulary, language: str, *, split: bool) -> None:
        self._line = one_line(line)
        self.lost_words: list[str] = []
        self._marked = marked = take_out(
            self._line, lambda word: self._is_lost(word, vocabulary), vocabulary.is_reserved
        )
        _hold_lost_signs(marked, vocabulary)
        self._edges = sorted(_edges(marked.tags))
        spans = self._spans(vocabulary, language if split else None)
        self._sentences = [self._sentence(start, end) for start, end in spans]

    @property
    def to_translate(self) -> list[Sentence]:
        return [each for each in self._sentences if has_letters(each.text)]

    def halves(self, sentence: Sentence, space: int) -> tuple[Sentence, Sentence]:
        """What lies before and after the space at this place of its text."""
        middle = sentence.start + space
        return self._sentence(sentence.start, middle), self._sentence(middle + 1, sentence.end)

    def divide(self, halves: Mapping[Sentence, Sequence[Sentence]]) -> None:
        self._sentences = [part for each in self._sentences for part in halves.get(each, [each])]

    def translation(self) -> str:
        if not self.to_translate:
            return self._line
        stretches: list[str] = []
        source, links, length, done = self._marked.plain, [], 0, 0
        for sentence in self._sentences:
            text = sentence.translation.text
            spacing = self._spacing(source[done : sentence.start], stretches[-1] if stretches else "", done)
            stretches += [spacing, text]
            length += len(spacing)
            if self._marked.tags:
                words = _words(sentence.text, sentence.start), _words(text, length)
                is_copy = sentence.weights is None and text == sentence.text and sentence.has_tag_inside
                links.append(Link(*words, np.eye(len(words[0])) if is_copy else sentence.weights))
            length, done = length + len(text), sentence.end
        target = "".join(stretches) + source[done:]
        return self._filled(with_tags(self._marked.tags, links, source, target)).strip()

    def _sentence(self, start: int, end: int) -> Sentence:
        marked = self._marked
        text = marked.plain[start:end]
        placeholders = [marked.placeholders[start + hole.start()] for hole in re.finditer(HOLE, text)]
        has_tag_inside = bisect_right(self._edges, start) < bisect_right(self._edges, end - 1)
        copy = Holed(text, list(range(len(placeholders))))
        return Sentence(start, text, StandIns(text, placeholders), has_tag_inside, marked.kinds, copy)

    def _is_lost(self, word: str, vocabulary: Vocabulary) -> bool:
        """Whether the vocabulary has none of its letters or signs, so that the model would leave them out."""
        is_lost = vocabulary.lost_characters([word]).total() >= len(re.sub(r"[\d.,]", "", word))
        self.lost_words += [word] * (is_lost and has_letters(word))
        return is_lost

    def _spans(self, vocabulary: Vocabulary, language: str | None) -> Iterator[Span]:
        plain = self._marked.plain
        for wall, next_wall in pairwise([0, *self._marked.walls, len(plain)]):
            block = plain[wall:next_wall]
            for start, end in sentence_spans(block, language) if language is not None else [(0, len(block))]:
                for part in parts(block[start:end], vocabulary):
                    start = block.index(part, start) + len(part)
                    if span := stripped(plain, wall + start - len(part), wall + start):
                        yield span

    def _spacing(self, in_source: str, after: str, place: int) -> str:
        """As in the source, unless one script has spaces between sentences and the other has none."""
        walls = self._marked.walls
        if not after or bisect_right(walls, place - 1) < bisect_right(walls, place + len(in_source)):
            return in_source
        if _NO_SPACE_AFTER.search(after[-2:]):
            was_spaced = not _NO_SPACE_AFTER.search(self._marked.plain[max(place - 2, 0) : place])
            return "" if in_source == " " and was_spaced else in_source
        return in_source or " "

    def _filled(self, stretches: Iterator[tuple[str, str]]) -> str:
        waiting = (
            each.stand_ins.placeholders[n].text for each in self._sentences for n in each.translation.order
        )
        escape, written = self._escaping(), []
        for stretch, tag in stretches:
            first, *others = stretch.split(HOLE)
            written.append(escape(first))
            for following in others:
                written += [next(waiting), escape(following)]
            written.append(tag)
        return _kept_apart([each for each in written if each])

    def _escaping(self) -> Callable[[str], str]:
        """A model may write "&" for "and" or "%" for "percent", which breaks a line that escapes them."""
        kinds = self._marked.kinds
        is_xml, is_printf = bool(kinds & {"tag", "entity"}), "printf" in kinds and "%" in self._line
        applies = {"&": is_xml, "<": is_xml, "%": is_printf}
        table = {ord(x): y for x, y in _ESCAPES.items() if applies[x] and x not in self._marked.plain}
        return lambda text: text.translate(table)


def _hold_lost_signs(marked: Marked, vocabulary: Vocabulary) -> None:
    """A sign that the vocabulary lacks, such as the one in "a < b", is kept as a placeholder."""

    def held(sign: regex.Match) -> str:
        if not vocabulary.lost_characters([sign[0]]):
            return sign[0]
        marked.placeholders[sign.start()] = Placeholder(sign[0], keeps_order=False)
        return HOLE

    marked.plain = _LONE_SIGN.sub(held, marked.plain)


def _without_invented_markup(text: str, source: str, is_printf: bool) -> str:
    """Any that the model writes without having read it would be one too many. An address harms nothing."""

    def as_text(found: regex.Match) -> str:
        begins_a_word = found[0][0] == "%" and joins(text[found.end() : found.end() + 1])  # as in %-Satz
        was_read = found["tag"] and found[0] in source
        if found["address"] or was_read or (found["printf"] and begins_a_word and not is_printf):
            return found[0]
        return " ".join(re.findall(r"\w+", found[0])) if found["printf"] or found["named"] else ""

    text = _CONTROL.sub("", text)
    while (cleaned := MARKUP.sub(as_text, text)) != text:
        text = cleaned
    return text


def _kept_apart(written: list[str]) -> str:
    """A space is added where a placeholder would run on into what follows it, as an address does."""
    for at, (text, following) in enumerate(pairwise(written)):
        found = MARKUP.fullmatch(text)
        if found and (longer := MARKUP.match(text + following)) and longer.end() > len(text):
            written[at] += " "
    return "".join(written)


def _edges(tags: list[Tag]) -> Iterator[int]:
    for tag in tags:
        yield from (tag.start, tag.end, *_edges(tag.inside))


def _words(text: str, offset: int) -> list[Span]:
    return [(offset + start, offset + end) for start, end in word_spans(text)]
