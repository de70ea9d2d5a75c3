"""Writing a model for another library. An export is kept only if that library then predicts as we do."""

import logging
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import yaml

from pipelines.console.errors import UserError
from pipelines.console.extras import require
from pipelines.models.export.destination import writing_aside
from transformer.folder import CARD_FILE, Settings, read_settings

if TYPE_CHECKING:
    from transformer.model.transformer import Transformer
    from transformer.text.vocabulary import Vocabulary

log = logging.getLogger(__name__)

# Each format's module here has `objection`, `write` and `log_probs`.
_LIBRARIES = {"ctranslate2": "ctranslate2", "huggingface": "transformers"}
# The mean difference in a piece's log-probability. A wrong mapping is off by several nats.
_TOLERANCE = {None: 0.01, "int8": 0.25}
_PROBES = 16
POSITIONS = 1_024  # both formats hold a table, which has to end


def export_model(folder: Path, name: str, destination: Path, quantize: str | None) -> float:
    """Returns the difference that the check found."""
    settings, writer = read_settings(folder), _writer(name)
    if quantize and name != "ctranslate2":
        raise UserError("--quantize is for --format ctranslate2. Leave it out.")
    if reason := _objection(settings, name):
        cure = "".join(f" Use {other}." for other in _LIBRARIES if not _objection(settings, other))
        raise UserError(f"The model {folder} cannot be exported to {name}: {reason}.{cure}")
    require(_LIBRARIES[name], name, f"--format {name}")

    import numpy as np

    from pipelines.models.export.tokeniser_files import how_to_prompt, write_tokeniser
    from transformer.decoding.forced import forced_log_probs
    from transformer.trained import read_model

    with writing_aside(destination) as draft:
        model, vocabulary = read_model(folder, settings)
        sources, targets = _probes(model, vocabulary)
        write_tokeniser(vocabulary, settings, draft)
        writer.write(model, vocabulary, settings, draft, quantize)
        prompt = how_to_prompt(vocabulary, settings, name)
        (draft / CARD_FILE).write_bytes(_head(settings) + _card(folder, _LIBRARIES[name], quantize, prompt))
        theirs = np.concatenate(writer.log_probs(draft, vocabulary, sources, targets))
        error = float(np.abs(theirs - np.concatenate(forced_log_probs([model], sources, targets))).mean())
        if not error <= _TOLERANCE[quantize]:
            cure = (
                "Leave out --quantize" if quantize else f"Install the {_LIBRARIES[name]} of requirements.lock"
            )
            raise UserError(
                f"The export's log-probabilities are off by {error:.2g}, so it was not kept. {cure}."
            )
    if prompt:
        log.info("%s", prompt)
    return error


def _probes(model: "Transformer", vocabulary: "Vocabulary") -> tuple[list[list[int]], list[list[int]]]:
    """Sources of random pieces, and their translations."""
    import numpy as np

    from transformer.config import DecodeConfig
    from transformer.decoding.search_batches import search_all

    random, [prefix], special = np.random.default_rng(0), vocabulary.encode([""]), vocabulary.special
    text = np.setdiff1d(np.arange(len(vocabulary)), [*special.barred, *vocabulary.symbols().values()])
    sources = [[*prefix, *random.choice(text, 1 + n).tolist()] for n in range(_PROBES)]
    found = search_all([model], sources, DecodeConfig(beam=1, extra_length=5))
    return sources, [[*special.opening, *best.pieces] for [best] in found]


def _head(settings: Settings) -> bytes:
    """The Hub reads a model's licence here, and so does `dragoman import`."""
    if not (settings.origin and settings.origin.licence):
        return b""
    first, *others = settings.origin.licence.split(", ")
    return f"---\n{yaml.safe_dump({'license': [first, *others] if others else first})}---\n".encode()


def _card(folder: Path, library: str, quantize: str | None, prompt: str | None) -> bytes:
    notice = (
        f"> An export for {library}, in {quantize or 'float32'}. Give it text in Unicode NFC, with\n"
        "> single spaces. Any scores below are those of the original model, under Dragoman's own search.\n"
    )
    notice += f"> {prompt}\n\n" if prompt else "\n"
    return notice.encode() + ((folder / CARD_FILE).read_bytes() if (folder / CARD_FILE).exists() else b"")


def _writer(name: str) -> ModuleType:
    return import_module(f"{__name__}.to_{name}")


def _objection(settings: Settings, name: str) -> str | None:
    if settings.task != "translation":
        return f"it is for {settings.task}, and only translation models can be"
    if settings.model.position_mode == "concat":
        return "it concatenates positions, and that format can only add them"
    return _writer(name).objection(settings)
