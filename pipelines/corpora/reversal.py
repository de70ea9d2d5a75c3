"""A synthetic task that is nothing but order: a row of letters, and the same row backwards."""

import random
from string import ascii_lowercase

from pipelines.corpora.parts import Resource

SCHEME = "reversal:"
VERSION = 1  # part of every cache key: raise it with any change to the rows
LANGUAGES = ("forward", "backward")
# The rows of each split and the letters of its longest. Dev and test reach twice as far as training.
SPLITS = {"train": (40_000, 12), "dev": (690, 24), "test": (690, 24)}
_SHORTEST = 2


def resource(split: str, language: str) -> Resource:
    location = f"{SCHEME}v{VERSION}/{split}.{language}"
    return Resource(location, f"reversal-{split}.{language}", location, checksum=None, is_local=False)


def content(file: Resource) -> bytes:
    split, _, language = file.location.rpartition("/")[2].partition(".")
    (count, longest), generator = SPLITS[split], random.Random(f"{VERSION} {split}")
    lengths = (_SHORTEST + row % (longest + 1 - _SHORTEST) for row in range(count))
    rows = (generator.choices(ascii_lowercase, k=length) for length in lengths)
    return "".join(f"{' '.join(row if language == 'forward' else row[::-1])}\n" for row in rows).encode()
