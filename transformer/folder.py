"""The model folder: weights, vocabulary and settings, usable wherever it is copied."""

import hashlib
import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from transformer.config import DecodeConfig, Family, ModelConfig, TaskName
from transformer.errors import ModelError
from transformer.text.normalising import normalise

FORMAT = 2  # has `directions`. A model without them is still written as format 1.
SETTINGS_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
VOCABULARY_FILE = "sentencepiece.model"
CARD_FILE = "README.md"  # for people; loading does not need it
MODEL_FILES = (SETTINGS_FILE, WEIGHTS_FILE, VOCABULARY_FILE)

COMMANDS = {"translation": "translate", "parsing": "parse", "generation": "generate"}

# What takes each section of the settings as its arguments.
_SECTIONS: dict[str, Callable] = {"model": ModelConfig, "decode": DecodeConfig, "normalisation": normalise}


@dataclass(frozen=True)
class Origin:
    """The published model that this one is, or was fine-tuned from."""

    family: Family
    name: str  # hf:ORG/NAME, or a folder's last name
    revision: str | None = None
    licence: str | None = None  # as its publisher names it


@dataclass(frozen=True)
class Settings:
    source: str
    target: str
    model: ModelConfig
    decode: DecodeConfig
    normalisation: dict[str, bool]
    sha256: dict[str, str]  # by file name
    task: TaskName = "translation"
    origin: Origin | None = None
    # Only of a model whose sources need a target's tag. The first is that of `source` and `target`.
    directions: tuple[tuple[str, str], ...] = ()

    @property
    def all_directions(self) -> list[tuple[str, str]]:
        """Also of a model that has one. The main direction is first."""
        return list(dict.fromkeys([(self.source, self.target), *self.directions]))

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(target for _, target in self.all_directions))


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
    task: TaskName = "translation",
    origin: Origin | None = None,
    directions: Sequence[tuple[str, str]] = (),
) -> None:
    """`weights` and `vocabulary` are copied, unless they were written in their places."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {WEIGHTS_FILE: weights, VOCABULARY_FILE: vocabulary}
    for name, path in files.items():
        if path != folder / name:
            shutil.copyfile(path, folder / name)
    checksums = {name: _sha256(folder / name) for name in files}
    settings = Settings(source, target, config, decode, dict(normalisation), checksums, task, origin)
    write_settings(folder, replace(settings, directions=tuple(directions)))


def write_settings(folder: Path, settings: Settings) -> None:
    stored = {"format": FORMAT if settings.directions else 1, **asdict(settings)}
    if not settings.directions:
        del stored["directions"]
    (folder / SETTINGS_FILE).write_text(json.dumps(stored, indent=2) + "\n", encoding="utf-8")


def read_settings(folder: Path | str, task: TaskName | None = None) -> Settings:
    """With `task`, a model for any other is refused."""
    settings = _read_settings(Path(folder))
    if task not in (None, settings.task):
        raise ModelError(
            f"The model {folder} is for {settings.task}, not {task}. "
            f"Give another, or use it with `dragoman {COMMANDS[settings.task]}`."
        )
    return settings


def _read_settings(folder: Path) -> Settings:
    if not (folder / SETTINGS_FILE).is_file():
        absent = "it is a file" if folder.exists() else "there is no such folder"
        raise _not_a_model(folder, f"it has no {SETTINGS_FILE}" if folder.is_dir() else absent)
    try:
        stored = json.loads((folder / SETTINGS_FILE).read_bytes())
        if "format" not in stored and "model_type" in stored:
            raise ModelError(f"{folder} is not a Dragoman model yet. Convert it with `dragoman import`.")
        if "format" not in stored:
            raise _not_a_model(folder, f"its {SETTINGS_FILE} is another program's")
        if stored["format"] > FORMAT:
            raise _newer(folder, f"format {stored['format']}, and this version reads up to {FORMAT}")
        task, origin = {"task": stored.get("task", "translation")}, stored.get("origin")
        sections = [(_SECTIONS[name], stored[name]) for name in _SECTIONS]
        for taker, section in [(Settings, task), *sections, (Origin, origin or {})]:
            if unknown := _unknown_to(taker, dict(section)):
                raise _newer(folder, f"{unknown} in its {SETTINGS_FILE}, which this version does not know")
        return Settings(
            source=stored["source"],
            target=stored["target"],
            model=ModelConfig(**_arguments_of(ModelConfig, stored["model"])),
            decode=DecodeConfig(**_arguments_of(DecodeConfig, stored["decode"])),
            normalisation=_arguments_of(normalise, stored["normalisation"]),
            sha256={name: stored["sha256"][name] for name in (WEIGHTS_FILE, VOCABULARY_FILE)},
            origin=Origin(**_arguments_of(Origin, origin)) if origin else None,
            directions=_directions(stored) if stored["format"] > 1 else (),
            **_arguments_of(Settings, task),
        )
    except KeyError as error:
        raise damaged(folder, f"{SETTINGS_FILE} lacks {error}") from error
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise damaged(folder, f"{SETTINGS_FILE} cannot be read ({error})") from error


def _directions(stored: dict[str, Any]) -> tuple[tuple[str, str], ...]:
    listed = stored["directions"]
    are_pairs = all(type(each) is list and list(map(type, each)) == [str, str] for each in listed)
    if not are_pairs or listed[:1] != [[stored["source"], stored["target"]]]:
        raise ValueError(f"directions cannot be {json.dumps(listed)}")
    return tuple((source, target) for source, target in listed)


def _unknown_to(taker: Callable[..., object], stored: dict[str, Any]) -> str | None:
    """The first key that `taker` has no parameter for, or choice that it does not offer."""
    hints = get_type_hints(taker)
    for name, value in stored.items():
        if name not in hints:
            return f"the setting {json.dumps(name)}"
        if get_origin(hint := hints[name]) is Literal and type(value) is str and value not in get_args(hint):
            return f"{name}={json.dumps(value)}"
    return None


def _arguments_of(taker: Callable[..., object], stored: Any) -> dict[str, Any]:
    """`stored`, if `taker` has a parameter of the right type for each of its items."""
    hints, arguments = get_type_hints(taker), dict(stored)
    for name, value in arguments.items():
        if get_origin(hint := hints[name]) is Literal:
            fits = value in get_args(hint)
        else:
            fits = isinstance(value, int | float if hint is float else hint)
        if not fits:
            raise ValueError(f"{name} cannot be {json.dumps(value)}")
    return arguments


def check_ensemble(folders: Sequence[Path]) -> None:
    first, *others = (read_settings(folder, "translation") for folder in folders)
    for folder, other in zip(folders[1:], others, strict=True):
        if other.sha256[VOCABULARY_FILE] != first.sha256[VOCABULARY_FILE]:
            raise ModelError(
                f"{folders[0]} and {folder} do not share a vocabulary, so they cannot be an ensemble. "
                "Train its models on the same data with the same vocab settings."
            )
        if (ours := _in_words(first)) != (theirs := _in_words(other)):
            raise ModelError(
                f"{folders[0]} translates {ours}, and {folder} {theirs}. "
                "Give an ensemble models of one direction."
            )


def _in_words(settings: Settings) -> str:
    return ", ".join(sorted(map(" to ".join, settings.directions or [(settings.source, settings.target)])))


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


def _newer(folder: Path, sign: str) -> ModelError:
    return ModelError(f"The model {folder} is from a newer release: it has {sign}. Upgrade Dragoman.")


def _not_a_model(folder: Path, problem: str) -> ModelError:
    return ModelError(
        f"{folder} is not a Dragoman model: {problem}. Give the folder that a run prints at its end."
    )


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
