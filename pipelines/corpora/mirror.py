"""DRAGOMAN_MIRROR: a folder of files that would otherwise be downloaded."""

import os
from pathlib import Path

from pipelines.corpora.checksums import checksum_of, is_intact
from pipelines.corpora.parts import Resource
from pipelines.errors import UserError

VARIABLE = "DRAGOMAN_MIRROR"


def namesakes(name: str) -> list[Path]:
    """The mirror's files of this name, at any depth."""
    if not os.environ.get(VARIABLE):
        return []
    root = Path(os.environ[VARIABLE]).expanduser()
    if not root.is_dir():
        raise UserError(f"{VARIABLE} is {root}, which is not a folder. Correct it, or unset it.")
    found, visited = [], set()
    for folder, subfolders, files in os.walk(root, followlinks=True):
        real = Path(folder).resolve()
        if real in visited:
            subfolders.clear()
        elif name in files and (real / name).is_file():
            found.append(Path(folder, name))
        visited.add(real)
    return sorted(found)


def choose(resource: Resource, candidates: list[Path]) -> Path | None:
    """The candidate that is this resource, if any is."""
    if resource.checksum is None and len(candidates) > 1 and len(set(map(checksum_of, candidates))) > 1:
        raise UserError(
            f"{VARIABLE} holds different files named {resource.name}: {', '.join(map(str, candidates))}. "
            "Give the corpus a `sha256` to choose one."
        )
    return next((path for path in candidates if is_intact(path, resource.checksum)), None)
