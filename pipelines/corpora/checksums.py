"""Checksums, written as "sha256:HEX" or "md5:HEX"."""

import hashlib
from pathlib import Path


def checksum_of(path: Path, like: str | None = None) -> str:
    """The file's checksum, by the algorithm of `like` or else by SHA-256."""
    algorithm = like.partition(":")[0] if like else "sha256"
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
    return f"{algorithm}:{digest.hexdigest()}"


def is_intact(path: Path, checksum: str | None) -> bool:
    return checksum is None or checksum_of(path, checksum) == checksum
