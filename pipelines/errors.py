"""Failures whose message is meant for the user, in full and without a traceback."""


class UserError(Exception):
    """A mistake in what the user gave. The message names the cause and the cure."""
