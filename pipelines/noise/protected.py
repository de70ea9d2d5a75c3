"""The parts of a text that a program reads, and that noise must neither change nor enter."""

from collections.abc import Sequence

import regex

_ASCII_RUN = r"[!-~]"  # in Chinese or Japanese, no space marks where an address ends
_PATTERNS = [
    r"(?i:https?://|ftp://|www\.)[^\s\p{Han}\p{Hiragana}\p{Katakana}]+",
    r"\{(?:[^{}]|\{[^{}]*\})*+\}",  # {name}, {1}, {{name}}
    r"(?!(?<=[0-9])%\p{L}{2})"  # not the German 50%ig
    r"%(?:\([^()\s]*\)|[0-9]+\$)?[-+#]?[0-9*]*+(?:\.[0-9*]+)?[hlz]{0,2}[A-Za-z@]",  # %s, %(count)d, %1$s
    r"%[0-9]+|\$[A-Za-z][A-Za-z0-9]*|\$[0-9]\b",  # %1, $name, $1
    r"</?[A-Za-z0-9][^<>]*>",
    r"&#?[A-Za-z0-9]+;",
    r"\\[A-Za-z]",
    r"`[^`]+`",
    r"(?<!\S)--?[A-Za-z][-A-Za-z0-9]*",
]
# These run on to a space, so each is sought apart: it could swallow the mark that opens another.
_RUNS = [
    rf"(?<!{_ASCII_RUN})(?={_ASCII_RUN}*?[@_]){_ASCII_RUN}+",  # me@example.org, @name, file_name
    rf"(?<!{_ASCII_RUN})[~.]*/{_ASCII_RUN}+",  # /etc/hosts
    r"(?<![-A-Za-z0-9.])[-A-Za-z0-9]{2,}+(?:\.[a-z][a-z0-9]++)++(?:/[!-~]*)?",  # setup.py, example.com/Page
]
_HIDDEN = "\ufffc"  # Unicode's stand-in for an object: no letter, digit, space or punctuation


class Protected:
    """URLs, addresses, placeholders, tags, entities, code, and the `symbols` that a recipe reserves."""

    def __init__(self, symbols: Sequence[str] = ()) -> None:
        self._patterns = [regex.compile(pattern) for pattern in ["|".join(_PATTERNS), *_RUNS]]
        if symbols:  # apart too
            self._patterns.append(regex.compile(r"\L<symbols>", symbols=symbols))

    def hidden(self, text: str) -> str:
        """`text` with a mark for each protected character, so what is found in it has the same offsets."""
        found = [match.span() for pattern in self._patterns for match in pattern.finditer(text)]
        if not found:
            return text
        characters = list(text)
        for start, end in found:
            characters[start:end] = _HIDDEN * (end - start)
        return "".join(characters)


OPEN_TEXT = regex.compile(f"[^{_HIDDEN}]+")  # in what `Protected.hidden` gives
