"""Plain text in, plain text out."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Self

import torch

from transformer.checkpoint import read_tensors, shapes
from transformer.config import DecodeConfig, ModelConfig
from transformer.devices import find_device, has_bf16, is_out_of_memory, reuse_freed_memory
from transformer.errors import ModelError
from transformer.folder import VOCABULARY_FILE, WEIGHTS_FILE, damaged, read_settings, verify_files
from transformer.frozen import freeze
from transformer.model import Transformer
from transformer.search_batches import search_all
from transformer.segments import segments
from transformer.text import normalise
from transformer.vocabulary import Vocabulary


class Translator:
    """Translates lines of text: `Translator.load(folder).translate(lines)`."""

    def __init__(
        self,
        model: Transformer,
        vocabulary: Vocabulary,
        decode: DecodeConfig,
        normalisation: Mapping[str, bool],
    ) -> None:
        self._model = model
        self._vocabulary = vocabulary
        self._decode = decode
        self._normalisation = dict(normalisation)

    @classmethod
    def load(cls, folder: Path | str, device: str = "auto") -> Self:
        """Open a model folder on `auto`, `cpu`, `cuda` or `cuda:N`. GPUs decode in bf16 if they have it."""
        folder = Path(folder)
        settings = read_settings(folder)
        place = find_device(device)
        verify_files(folder, settings)
        vocabulary = Vocabulary.load(folder / VOCABULARY_FILE)
        model = _read_model(folder, settings.model, len(vocabulary))
        if place.type == "cuda":
            model.to(place, torch.bfloat16 if has_bf16(place) else torch.float32)
        else:
            freeze(model)
            reuse_freed_memory()
        return cls(model.eval(), vocabulary, settings.decode, settings.normalisation)

    def translate(self, lines: Iterable[str], *, beam: int | None = None) -> list[str]:
        """One line for each line, blank only if the input is blank.

        A very long line is translated in parts. A line that leaves nothing to translate, or for which
        the model writes nothing, is copied.
        """
        if isinstance(lines, str | bytes):
            raise TypeError("translate takes a list of lines; for one line, pass [line]")
        decode = self._decode if beam is None else replace(self._decode, beam=beam)
        texts = [_valid_text(line) for line in lines]
        parts = [segments(normalise(text, **self._normalisation), self._vocabulary) for text in texts]
        translated = iter(self._search([ids for line in parts for ids in line], decode))
        return [
            _one_line(" ".join(next(translated).strip() for _ in line)) or _one_line(text)
            for text, line in zip(texts, parts, strict=True)
        ]

    def _search(self, sources: list[list[int]], decode: DecodeConfig) -> list[str]:
        try:
            with self._model.evaluating():
                found = search_all(self._model, sources, decode)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            raise ModelError(
                f"Translation ran out of memory with a beam of {decode.beam}. "
                "Use a smaller beam or another device."
            ) from error
        return self._vocabulary.decode([hypothesis.pieces for hypothesis in found])


def _read_model(folder: Path, config: ModelConfig, vocab_size: int) -> Transformer:
    weights = read_tensors(folder / WEIGHTS_FILE)
    misfit = damaged(folder, "its weights do not fit its settings")
    widest = max(config.d_ff, config.heads * config.key_size, config.heads * config.value_size)
    least_size = (config.encoder_layers + config.decoder_layers) * config.d_model * widest
    if least_size > sum(weight.numel() for weight in weights.values()):  # before taking memory for it
        raise misfit
    with torch.random.fork_rng(devices=[]):
        model = Transformer(config, vocab_size)
    if shapes(weights) != shapes(model.state_dict()):
        raise misfit
    model.load_state_dict(weights)
    return model


def _valid_text(line: str) -> str:
    if not isinstance(line, str):
        raise TypeError(f"translate takes lines of text, not {type(line).__name__}")
    return line.encode(errors="replace").decode()  # a lone surrogate cannot be encoded


def _one_line(text: str) -> str:
    return " ".join(text.splitlines()).strip()
