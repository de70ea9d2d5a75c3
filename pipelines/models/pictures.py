"""Pictures of a model's attention and of its positions."""

import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from pipelines.console.errors import users_path
from pipelines.corpora.texts import HeldOut
from pipelines.tasks import TASKS
from transformer.decoding.attention_maps import attention_maps, position_table
from transformer.folder import read_settings
from transformer.text.normalising import normalise
from transformer.text.target_tags import toward
from transformer.trained import read_model

MOST_PIECES = 60  # of a sentence: more could not be read
MOST_OUTPUT_PIECES = 150
_POSITIONS = 100
_TITLES = {"cross": "Decoder to source", "decoder": "Decoder to itself", "encoder": "Encoder to itself"}


class Inspector:
    def __init__(self, folder: Path, target: str | None = None) -> None:
        self._settings = settings = read_settings(folder)
        self._task = TASKS[settings.task]
        self._model, self._vocabulary = read_model(folder, settings)
        self._target = target or settings.target

    def can_draw(self, sentence: str) -> bool:
        return bool(sentence.strip()) and len(self._vocabulary.encode([sentence])[0]) <= MOST_PIECES

    def answer(self, sentence: str) -> str:
        """What the model makes of the sentence, or for a decoder-only model the sentence itself."""
        if not self._task.has_sources:
            return sentence
        settings = self._settings
        model = self._task.kind()(
            self._model,
            self._vocabulary,
            settings.decode,
            settings.normalisation,
            [(settings.source, self._target)],
        )
        return self._task.answer(model, HeldOut([sentence], [[""]]))[0]

    def draw_attention(self, sentence: str, folder: Path, prefix: str = "", kinds: int = 3) -> list[Path]:
        """A picture for each of the first `kinds` of attention, a row per layer and a column per head."""
        text = normalise(sentence, **self._settings.normalisation)
        sources, targets = self._task.encode(
            toward(self._vocabulary, self._target), [text], [self.answer(sentence)], self._settings.model
        )
        source, target = sources[0], targets[0][:MOST_OUTPUT_PIECES]
        pieces = self._vocabulary.pieces()
        read, written = ([*(pieces[index] for index in ids), "</s>"] for ids in (source, target))
        # A decoder's row is named for the piece that it predicts.
        axes = {
            "cross": (written, read),
            "decoder": (written, ["<s>", *written[:-1]]),
            "encoder": (read, read),
        }
        maps, paths = attention_maps(self._model, source, target), []
        for kind in [kind for kind in _TITLES if kind in maps][:kinds]:
            figure = _heads(maps[kind], *axes[kind])
            figure.suptitle(f"{_TITLES[kind]}: each row attends to the columns")
            paths.append(_save(figure, folder / f"{prefix}attention-{kind}.png"))
        return paths

    def draw_positions(self, folder: Path) -> Path:
        table = position_table(self._model, _POSITIONS)
        directions = table / np.linalg.norm(table, axis=1, keepdims=True).clip(min=1e-9)
        figure = Figure(figsize=(11, 4.2), layout="constrained")
        left, right = figure.subplots(1, 2, width_ratios=[3, 2])
        figure.colorbar(left.imshow(table, aspect="auto", cmap="RdBu_r", interpolation="nearest"))
        left.set(title=f"Positions: {self._settings.model.positions}", xlabel="Dimension", ylabel="Position")
        figure.colorbar(right.imshow(directions @ directions.T, interpolation="nearest"))
        right.set(title="Cosine similarity", xlabel="Position", ylabel="Position")
        return _save(figure, folder / "positions.png")


def _heads(weights: np.ndarray, queries: list[str], keys: list[str]) -> Figure:
    layers, heads = weights.shape[:2]
    width, height = (max(0.11 * len(side), 1.4) for side in (keys, queries))
    figure = Figure(figsize=(1.2 + heads * width, 1.5 + layers * (height + 0.3)), layout="constrained")
    for (layer, head), axes in np.ndenumerate(figure.subplots(layers, heads, squeeze=False)):
        axes.imshow(
            weights[layer, head], vmin=0, vmax=1, cmap="Blues", aspect="auto", interpolation="nearest"
        )
        axes.set_title(f"Layer {layer + 1}, head {head + 1}", fontsize=8)
        across, down = keys if layer == layers - 1 else [], queries if head == 0 else []
        # Without parse_math=False, a user's text between dollar signs would be typeset.
        axes.set_xticks(range(len(across)), across, rotation=90, fontsize=7, parse_math=False)
        axes.set_yticks(range(len(down)), down, fontsize=7, parse_math=False)
    return figure


def _save(figure: Figure, path: Path) -> Path:
    # matplotlib warns of each letter that is not in the font.
    with users_path(path), warnings.catch_warnings(action="ignore", category=UserWarning):
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=100)
    return path
