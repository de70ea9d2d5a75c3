"""Running text, cut into articles at WikiText's headings. Together they hold every line of the file."""

import re
from collections.abc import Iterator

from pipelines.corpora.lines import valid_lines_of
from pipelines.corpora.parts import Pair
from pipelines.corpora.streams import Stream

_TITLE = re.compile(r"\s*= [^=].* =\s*")  # a section's heading has two or more signs
MOST_CHARACTERS = 200_000  # then a new article begins, with or without a title


def read_articles(stream: Stream, encoding: str) -> Iterator[Pair]:
    """Each as a target with no source."""
    lines: list[str] = []
    first, size = 1, 0
    for number, line in enumerate(valid_lines_of(stream, encoding), 1):
        if size > MOST_CHARACTERS or (size and _TITLE.fullmatch(line) and not lines[-1].strip()):
            yield Pair("", "".join(lines), str(stream), first)
            lines, first, size = [], number, 0
        lines.append(f"{line}\n")
        size += len(line.strip())
    if size:
        yield Pair("", "".join(lines), str(stream), first)
