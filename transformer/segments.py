"""Splitting a line that is too long to translate whole."""

import re

from transformer.vocabulary import Vocabulary

MOST_PIECES = 256

_SENTENCE_END = re.compile(r"(?<=[.!?…])\s+|(?<=[.!?…][\"'”“»«)])\s+|(?<=[。！？])")


def segments(text: str, vocabulary: Vocabulary) -> list[list[int]]:
    """The ids of `text` in parts of at most `MOST_PIECES`: whole, or by sentence, or else by halves."""
    (ids,) = vocabulary.encode([text])
    if len(ids) <= MOST_PIECES:
        return [ids] if text.strip() else []
    parts = [part for part in _SENTENCE_END.split(text) if part]
    if len(parts) == 1:
        middle = len(text) // 2
        space = text.rfind(" ", middle // 2, middle + 1)
        parts = [text[:space], text[space + 1 :]] if space > 0 else [text[:middle], text[middle:]]
    return [segment for part in parts for segment in segments(part, vocabulary)]
