"""A trained model with its vocabulary and settings: what translating, parsing and writing start from."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import ClassVar, Self

import torch

from transformer.backends.devices import find_device
from transformer.backends.frozen import for_decoding
from transformer.config import DecodeConfig, DecodePrecision, ModelConfig, TaskName, device_for
from transformer.folder import VOCABULARY_FILE, WEIGHTS_FILE, Settings, damaged, read_settings, verify_files
from transformer.model.transformer import Transformer
from transformer.model.weights import read_tensors, shapes
from transformer.text.target_tags import target_tags
from transformer.text.vocabularies import load_vocabulary
from transformer.text.vocabulary import Vocabulary


class Trained:
    task: ClassVar[TaskName]

    def __init__(
        self,
        model: Transformer,
        vocabulary: Vocabulary,
        decode: DecodeConfig,
        normalisation: Mapping[str, bool],
        directions: Sequence[tuple[str, str]] = (),
    ) -> None:
        self._models = [model]
        self._vocabulary = vocabulary
        self._decode = decode
        self._normalisation = dict(normalisation)
        self._device = model.device
        self._directions = list(directions)  # each a source and a target

    @classmethod
    def load(cls, folder: Path | str, device: str = "auto", precision: DecodePrecision = "auto") -> Self:
        """Open a model folder on `auto`, `cpu`, `cuda` or `cuda:N`.

        The precision `auto` is fp32, or bf16 on a GPU that has it. `int8` is faster on a CPU, and takes one.
        """
        settings = read_settings(folder, cls.task)
        place = find_device(device_for(precision, device))
        model, vocabulary = read_model(Path(folder), settings)
        model = for_decoding(model, place, precision)
        return cls(model, vocabulary, settings.decode, settings.normalisation, settings.all_directions)

    def searching(self, decode: DecodeConfig) -> Self:
        """With other decode settings, and the same weights in memory."""
        other = copy(self)
        other._decode = decode
        return other


def read_model(folder: Path, settings: Settings) -> tuple[Transformer, Vocabulary]:
    """On the CPU, with dropout off."""
    verify_files(folder, settings)
    vocabulary = load_vocabulary(folder / VOCABULARY_FILE)
    if settings.directions and not set(settings.targets) <= target_tags(vocabulary).keys():
        raise damaged(folder, "its directions do not fit its vocabulary")
    weights = read_tensors(folder / WEIGHTS_FILE)
    misfit = damaged(folder, "its weights do not fit its settings")
    if _least_size(settings.model) > sum(weight.numel() for weight in weights.values()):
        raise misfit  # before taking memory for it
    with torch.random.fork_rng(devices=[]):
        model = Transformer(settings.model, len(vocabulary), vocabulary.special)
    if shapes(weights) != shapes(model.state_dict()):
        raise misfit
    model.load_state_dict(weights)
    return model.eval(), vocabulary


def _least_size(config: ModelConfig) -> int:
    widest = max(config.d_ff, config.heads * config.key_size, config.heads * config.value_size)
    table = config.max_positions if config.positions == "learned" else 0
    return (config.encoder_layers + config.decoder_layers) * config.d_model * widest + table


def valid_lines(lines: Iterable[str]) -> list[str]:
    if isinstance(lines, str | bytes):
        raise TypeError("give a list of lines; for one line, pass [line]")
    lines = list(lines)
    if wrong := [line for line in lines if not isinstance(line, str)]:
        raise TypeError(f"give lines of text, not {type(wrong[0]).__name__}")
    return [line.encode(errors="replace").decode() for line in lines]  # a lone surrogate cannot be encoded
