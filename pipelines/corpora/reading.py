"""Reads a corpus of any format as one sequence of pairs."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from pipelines.corpora.formats import read_part
from pipelines.corpora.locating import parts
from pipelines.corpora.members import streams_of
from pipelines.corpora.parts import Pair
from pipelines.corpora.spec import Corpus
from pipelines.errors import UserError

MAX_UNDECODABLE_SHARE = 0.01


def read_pairs(
    corpus: Corpus, source: str, target: str, files: Mapping[str, Path], *, strict: bool
) -> Iterator[Pair]:
    """Every pair as read, blank sides included. `files` maps each Resource.location to its local file.

    Faults such as sides of different length show only at the end, so trust no pair until the iterator is
    exhausted. Pairs past the corpus's `limit` are still read, for the same reason.
    """
    wanted = corpus.limit or -1
    for part in parts(corpus, source, target):
        for streams in streams_of(part, source, target, files):
            count = undecodable = 0
            first_undecodable = None
            for count, pair in enumerate(read_part(part, streams, source, target, corpus.encoding), 1):  # noqa: B007
                if pair.undecodable:
                    if strict and wanted:
                        raise _not_decodable(pair, corpus.encoding)
                    undecodable += 1
                    first_undecodable = first_undecodable or pair
                if wanted:
                    wanted -= 1
                    yield pair
            if not count:
                raise UserError(
                    f"{streams[0]} is empty: it holds no pairs. Give a file that holds the corpus."
                )
            if first_undecodable and undecodable > MAX_UNDECODABLE_SHARE * count:
                share = (
                    f" ({undecodable} of {count} lines are not, and the limit is {MAX_UNDECODABLE_SHARE:.0%})"
                )
                raise _not_decodable(first_undecodable, corpus.encoding, share)


def _not_decodable(pair: Pair, encoding: str, share: str = "") -> UserError:
    return UserError(
        f"{pair.file}, line {pair.line}, is not valid {encoding}{share}. "
        "Set the corpus's `encoding` to the one that it was saved in, such as cp1252."
    )
