"""A published model's tokeniser, set for one direction.

SentencePiece cuts each side into pieces, perhaps with a model of its own, and one table numbers them all.
It is stored as a zip archive, with the publisher's files beside it, so that a model can go back to them.
"""

import io
import json
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Self

from transformer.errors import ModelError
from transformer.text.special_ids import SpecialIds
from transformer.text.vocabulary import SPACE_MARK, Vocabulary, processor_of

FORMAT = 1
SIGNATURE = b"PK\x03\x04"  # a zip archive's, with which no SentencePiece model begins
_TABLE, _MODELS, _ORIGINALS = "table.json", ("source.spm", "target.spm"), "original/"


@dataclass(frozen=True)
class Table:
    pieces: list[str]  # by id
    symbols: list[int]  # the ids that are no text: the special ones, languages, and those without a use
    prefix: list[int]  # put before each source, to name a language or a task
    special: SpecialIds


class PublishedVocabulary(Vocabulary):
    """Unlike a learnt vocabulary it normalises text, and a character that it lacks is lost."""

    def __init__(self, model: bytes) -> None:
        self._model = model
        try:
            with zipfile.ZipFile(io.BytesIO(model)) as archive:
                stored = json.loads(archive.read(_TABLE))
                if stored.pop("format") > FORMAT:
                    raise ModelError("The vocabulary is from a newer release. Upgrade Dragoman.")
                self._source, self._target = (processor_of(archive.read(name)) for name in _MODELS)
            special = stored["special"] | {"opening": tuple(stored["special"]["opening"])}
            self._table = Table(**stored | {"special": SpecialIds(**special)})
        except (zipfile.BadZipFile, KeyError, ValueError, TypeError) as error:
            raise ModelError(f"The vocabulary is damaged: {error}.") from error
        self.special, self._symbols = self._table.special, frozenset(self._table.symbols)
        self._ids = {piece: n for n, piece in enumerate(self._table.pieces) if n not in self._symbols}

    @classmethod
    def of(cls, table: Table, source: bytes, target: bytes, originals: Mapping[str, bytes]) -> Self:
        """`source` and `target` are SentencePiece models. The same arguments give the same bytes."""
        members = {_TABLE: json.dumps({"format": FORMAT, **asdict(table)}).encode()}
        members |= dict(zip(_MODELS, (source, target), strict=True))
        members |= {_ORIGINALS + name: originals[name] for name in sorted(originals)}
        stored = io.BytesIO()
        with zipfile.ZipFile(stored, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content)  # with a fixed date, and not compressed
        return cls(stored.getvalue())

    def original_files(self) -> dict[str, bytes]:
        """The publisher's settings and tokeniser files, by their plain names."""
        with zipfile.ZipFile(io.BytesIO(self._model)) as archive:
            names = [name for name in archive.namelist() if name.startswith(_ORIGINALS)]
            return {name.rpartition("/")[2]: archive.read(name) for name in names}

    def __len__(self) -> int:
        return len(self._table.pieces)

    def pieces(self) -> list[str]:
        return list(self._table.pieces)

    def symbols(self) -> dict[str, int]:
        return {self._table.pieces[index]: index for index in self._table.symbols}

    def is_reserved(self, tag: str) -> bool:
        return False

    def encode(self, texts: list[str], threads: int = 1) -> list[list[int]]:
        return [self._numbered(self._table.prefix, self._source.encode(text, out_type=str)) for text in texts]

    def encode_targets(self, texts: list[str]) -> list[list[int]]:
        return [self._numbered(self.special.opening, self._target.encode(x, out_type=str)) for x in texts]

    def decode(self, ids: list[list[int]]) -> list[str]:
        rows = ([self._table.pieces[index] for index in row if index not in self._symbols] for row in ids)
        # A piece that only the source's model knows comes through with its mark.
        return [self._target.decode(row).replace(SPACE_MARK, " ") if row else "" for row in rows]

    def lost_characters(self, texts: list[str], *, are_targets: bool = False) -> Counter[str]:
        processor = self._target if are_targets else self._source
        pieces = (piece for text in texts for piece in processor.encode(text, out_type=str))
        return Counter("".join(piece for piece in pieces if piece not in self._ids).replace(SPACE_MARK, ""))

    def _numbered(self, before: Sequence[int], pieces: list[str]) -> list[int]:
        return [*before, *(self._ids.get(piece, self.special.unknown) for piece in pieces)]
