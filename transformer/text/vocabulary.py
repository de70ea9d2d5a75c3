"""One subword vocabulary for both languages (section 5.1), as a SentencePiece model."""

import io
import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import sentencepiece

from transformer.errors import ModelError
from transformer.text.special_ids import LEARNT, SpecialIds

logger = logging.getLogger(__name__)

SPACE_MARK = "\u2581"  # SentencePiece writes a space as this, and so would read it back as one
RESERVED_PIECES = (
    len(LEARNT.barred) + 256
)  # the special ids, and one piece per byte for characters never seen
_TRAINER_THREADS = 4  # fixed, because the count is stored in the model and affects its rounding


def processor_of(model: bytes) -> sentencepiece.SentencePieceProcessor:
    processor = sentencepiece.SentencePieceProcessor()
    try:
        processor.load_from_serialized_proto(model)
    except (RuntimeError, ValueError, IndexError) as error:
        raise ModelError("The vocabulary is damaged: it is not a SentencePiece model.") from error
    return processor


class Vocabulary:
    """Turns text into piece ids and back without loss."""

    def __init__(self, model: bytes) -> None:
        self._model = model
        self._processor = ids = processor_of(model)
        self.special = SpecialIds(ids.pad_id(), ids.unk_id(), ids.bos_id(), ids.eos_id())

    @classmethod
    def load(cls, path: Path | str) -> Self:
        return cls(Path(path).read_bytes())

    def save(self, path: Path | str) -> None:
        Path(path).write_bytes(self._model)

    @classmethod
    def learn(
        cls,
        sentences: Iterable[str],
        size: int,
        *,
        algorithm: Literal["bpe", "unigram"] = "bpe",
        symbols: Sequence[str] = (),
        whole: Sequence[str] = (),
        split_digits: bool = False,
    ) -> Self:
        """Learn `size` pieces, or as many as a small corpus has. The same sentences give the same bytes.

        `symbols` are pieces that no text is ever encoded as. Each of `whole`, which holds no space, is one
        piece wherever a text has it.
        """
        # The trainer skips a sentence that has over 4,192 bytes, or its own mark for unknown characters.
        starts = (sentence[:1000].replace("\u2585", " ") for sentence in sentences)
        corpus = [sentence for sentence in starts if sentence.strip()]
        if not corpus:
            raise ModelError("A vocabulary cannot be learnt from a corpus with no text.")
        model = io.BytesIO()
        options = {
            "control_symbols": list(symbols),
            "user_defined_symbols": list(whole),
            "split_digits": split_digits,
        }
        # The model stores every option that is given, so even a default would change its bytes.
        chosen: dict[str, Any] = {name: value for name, value in options.items() if value}
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(corpus),
                model_writer=model,
                model_type=algorithm,
                # With fewer it fails before counting the alphabet, and it takes memory for all it is asked.
                vocab_size=min(max(size, RESERVED_PIECES + len(symbols) + len(whole)), 2**24),
                hard_vocab_limit=False,
                byte_fallback=True,
                normalization_rule_name="identity",
                remove_extra_whitespaces=False,
                pad_id=LEARNT.pad,
                unk_id=LEARNT.unknown,
                bos_id=LEARNT.start,
                eos_id=LEARNT.end,
                num_threads=_TRAINER_THREADS,
                minloglevel=2,
                **chosen,
            )
        except RuntimeError as error:
            if least := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
                raise ModelError(
                    f"A vocabulary of {size} pieces cannot hold this corpus's alphabet. "
                    f"Set vocab.size to {least[1]} or more."
                ) from error
            raise ModelError(f"A vocabulary cannot be learnt from this corpus: {error}") from error
        vocabulary = cls(model.getvalue())
        if len(vocabulary) < size:
            logger.warning(
                "The corpus is too small for a vocabulary of %d pieces, so it has %d.", size, len(vocabulary)
            )
        return vocabulary

    def __len__(self) -> int:
        return self._processor.get_piece_size()

    def pieces(self) -> list[str]:
        return self._processor.id_to_piece(list(range(len(self))))

    def symbols(self) -> dict[str, int]:
        """The `symbols` given to `learn`, with their ids."""
        pieces = enumerate(self.pieces())
        return {
            piece: index
            for index, piece in pieces
            if index not in self.special.barred and self._processor.is_control(index)
        }

    def is_reserved(self, tag: str) -> bool:
        """Whether it was among the `whole` given to `learn`. No learnt piece joins brackets to letters."""
        return tag in self._processor.encode(tag, out_type=str)

    def encode(self, texts: list[str], threads: int = 1) -> list[list[int]]:
        """The ids of each text, without BOS or EOS."""
        if len(texts) == 1:  # given a list, SentencePiece starts a thread, which takes longer than a sentence
            encoded = [self._processor.encode(texts[0])]
        else:
            encoded = self._processor.encode(texts, num_threads=threads)
        for row, text in enumerate(texts):
            if SPACE_MARK in text:
                encoded[row] = self._encode_space_marks_as_bytes(text)
        return encoded

    def encode_targets(self, texts: list[str]) -> list[list[int]]:
        """`encode` is for sources, in a vocabulary that treats the two sides differently."""
        return self.encode(texts)

    def lost_characters(self, texts: list[str], *, are_targets: bool = False) -> Counter[str]:
        """None, since bytes spell whatever has no piece."""
        return Counter()

    def decode(self, ids: list[list[int]]) -> list[str]:
        return [self._processor.decode(row) if row else "" for row in ids]

    def _encode_space_marks_as_bytes(self, text: str) -> list[int]:
        # NUL is never part of a learnt piece, so it can hold the place of each mark.
        originals = iter(re.findall(f"[\0{SPACE_MARK}]", text))
        placeholder = self._byte_id(0)
        ids: list[int] = []
        for piece in self._processor.encode(text.replace(SPACE_MARK, "\0")):
            ids += map(self._byte_id, next(originals).encode()) if piece == placeholder else [piece]
        return ids

    def _byte_id(self, byte: int) -> int:
        return self._processor.piece_to_id(f"<0x{byte:02X}>")
