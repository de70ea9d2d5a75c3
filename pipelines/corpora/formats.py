"""Picks the reader for a file, by its name or by the corpus's `format`."""

from collections.abc import Iterator

from pipelines.corpora.aligned import read_aligned
from pipelines.corpora.lines import lines_of
from pipelines.corpora.parts import Pair, Part
from pipelines.corpora.streams import Stream
from pipelines.errors import UserError


def read_part(
    part: Part, streams: tuple[Stream, ...], source: str, target: str, encoding: str
) -> Iterator[Pair]:
    if len(streams) == 1:
        raise UserError(f"{streams[0]} is one file. Name a file for each language, as in corpus.{{lang}}.")
    return read_aligned(streams, [lines_of(stream, encoding) for stream in streams])
