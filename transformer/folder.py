"""The model folder: weights, vocabulary and settings, usable wherever it is copied."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from transformer.config import DecodeConfig, ModelConfig
from transformer.errors import ModelError
from transformer.text import normalise

FORMAT = 1
SETTINGS_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
VOCABULARY_FILE = "sentencepiece.model"


@dataclass(frozen=True)
class Settings:
    source: str
    target: str
    model: ModelConfig
    decode: DecodeConfig
    normalisation: dict[str, bool]
    sha256: dict[str, str]  # by file name


def save_model(
    folder: Path,
    *,
    weights: Path,
    vocabulary: Path,
    config: ModelConfig,
    decode: DecodeConfig,
    normalisation: Mapping[str, bool],
    source: str,
    target: str,
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    files = {WEIGHTS_FILE: weights, VOCABULARY_FILE: vocabulary}
    checksums = {name: _sha256(shutil.copyfile(path, folder / name)) for name, path in files.items()}
    settings = Settings(source, target, config, decode, dict(normalisation), checksums)
    text = json.dumps({"format": FORMAT, **asdict(settings)}, indent=2)
    (folder / SETTINGS_FILE).write_text(text + "\n", encoding="utf-8")


def read_settings(folder: Path | str) -> Settings:
    path = Path(folder) / SETTINGS_FILE
    if not path.is_file():
        problem = f"it has no {SETTINGS_FILE}" if Path(folder).is_dir() else "there is no such folder"
        raise ModelError(f"{folder} is not a model: {problem}. Give the folder that a run prints at its end.")
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise ModelError(
                f"The model {folder} has format {stored['format']}, and this version reads up to {FORMAT}. "
                "Upgrade Dragoman."
            )
        normalise("", **stored["normalisation"])  # refuses an unknown key
        return Settings(
            source=stored["source"],
            target=stored["target"],
            model=ModelConfig(**stored["model"]),
            decode=DecodeConfig(**stored["decode"]),
            normalisation=stored["normalisation"],
            sha256={name: stored["sha256"][name] for name in (WEIGHTS_FILE, VOCABULARY_FILE)},
        )
    except KeyError as error:
        raise damaged(folder, f"{SETTINGS_FILE} lacks {error}") from error
    except (OSError, ValueError, TypeError) as error:
        raise damaged(folder, f"{SETTINGS_FILE} cannot be read ({error})") from error


def verify_files(folder: Path, settings: Settings) -> None:
    for name, checksum in settings.sha256.items():
        try:
            intact = _sha256(folder / name) == checksum
        except OSError as error:
            raise damaged(folder, f"{name} cannot be read ({error.strerror})") from error
        if not intact:
            raise damaged(folder, f"{name} does not match its checksum")


def damaged(folder: Path | str, problem: str) -> ModelError:
    return ModelError(f"The model {folder} is damaged: {problem}. Copy the whole folder again.")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
