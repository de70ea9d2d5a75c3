"""Keeping the secrets that URLs carry out of messages, logs and MLflow."""

import re

_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s\"']*")


def redact(text: str) -> str:
    """`text` with the user, password and query string taken out of every URL in it."""
    return _QUERY.sub(r"\1", _CREDENTIALS.sub("", text))
