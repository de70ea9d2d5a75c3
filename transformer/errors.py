"""Failures whose message is meant for the user, in full and without a traceback."""


class ModelError(Exception):
    """A model, a checkpoint or a device cannot be used as asked."""


class TrainingError(Exception):
    """Training cannot go on, and starting it again unchanged would fail the same way."""
