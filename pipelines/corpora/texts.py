"""Sentence pairs as text in Arrow IPC files: training shards, and dev and test sets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from pipelines.corpora import Pair
from pipelines.corpora.directions import Direction, rows_by_direction
from pipelines.store.files import Files

_VERSION = {"dragoman.text": "1"}
_WITH_DIRECTIONS = {"dragoman.text": "2"}  # only where a recipe has several
_DIRECTION = "dragoman.direction"
PAIRS = pa.schema([("source", pa.large_string()), ("target", pa.large_string())], _VERSION)
_HELD_OUT = pa.schema([("source", pa.large_string()), ("references", pa.list_(pa.large_string()))], _VERSION)


@dataclass(frozen=True)
class HeldOut:
    """A dev or test set, exactly as it was read."""

    sources: list[str]
    references: list[list[str]]  # one or more for each source
    # Each row's, where a recipe has several. The same text is the same set in a recipe that has one.
    directions: list[Direction] = field(default_factory=list, compare=False)

    def __len__(self) -> int:
        return len(self.sources)

    @property
    def targets(self) -> list[str]:
        return [references[0] for references in self.references]

    @classmethod
    def of(cls, pairs: Iterable[Pair]) -> "HeldOut":
        pairs = list(pairs)
        return cls([pair.source for pair in pairs], [[pair.target, *pair.more_references] for pair in pairs])

    @classmethod
    def joined(cls, sets: Sequence["HeldOut"]) -> "HeldOut":
        return cls(
            [source for each in sets for source in each.sources],
            [references for each in sets for references in each.references],
            [direction for each in sets for direction in each.directions],
        )

    def in_direction(self, direction: Direction | None) -> "HeldOut":
        return HeldOut(self.sources, self.references, [direction] * len(self) if direction else [])

    def take(self, rows: Sequence[int]) -> "HeldOut":
        return HeldOut(
            [self.sources[row] for row in rows],
            [self.references[row] for row in rows],
            [self.directions[row] for row in rows if self.directions],
        )

    def part(self, rows: slice) -> "HeldOut":
        return self.take(range(len(self))[rows])

    def head(self, count: int) -> "HeldOut":
        """The first rows. Several directions share `count` equally, with at least one row each."""
        return self.take([row for rows, share in self._shares(count) for row in rows[:share]])

    def spread(self, count: int) -> "HeldOut":
        """As many rows as `head`, evenly spaced, since a set may be sorted by length or by corpus."""
        shares = self._shares(count)
        return self.take([rows[n * len(rows) // share] for rows, share in shares for n in range(share)])

    def _shares(self, count: int) -> list[tuple[list[int], int]]:
        groups = list(rows_by_direction(self.directions).values()) or [list(range(len(self)))]
        return [(rows, min(max(count // len(groups), 1), len(rows))) for rows in groups]

    def chunks(self, size: int) -> list["HeldOut"]:
        return [self.part(slice(first, first + size)) for first in range(0, len(self), size)]

    def write(self, path: Path) -> None:
        table = pa.table([self.sources, self.references], _HELD_OUT.names).cast(_HELD_OUT)
        if self.directions:
            table = table.append_column("direction", pa.array(map(" ".join, self.directions), pa.string()))
            table = table.replace_schema_metadata(_WITH_DIRECTIONS)
        write_table(table, path)

    @classmethod
    def read(cls, files: Files, name: str) -> "HeldOut":
        table = read_table(files, name)
        named = table["direction"].to_pylist() if "direction" in table.column_names else []
        return cls(table["source"].to_pylist(), table["references"].to_pylist(), list(map(_parsed, named)))


def in_direction(pairs: pa.Table, direction: Direction | None) -> pa.Table:
    """A training shard holds one direction, and names it where the recipe has several."""
    if direction is None:
        return pairs
    return pairs.replace_schema_metadata(_WITH_DIRECTIONS | {_DIRECTION: " ".join(direction)})


def direction_of(pairs: pa.Table) -> Direction | None:
    named = pairs.schema.metadata.get(_DIRECTION.encode())
    return _parsed(named.decode()) if named else None


def _parsed(direction: str) -> Direction:
    source, target = direction.split(" ")
    return source, target


def write_table(table: pa.Table, path: Path, compression: str = "zstd") -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, table.schema, options=options) as writer:
        writer.write_table(table)


def read_table(files: Files, name: str) -> pa.Table:
    return pa.ipc.open_file(files.read(name)).read_all()
