"""Failures whose message is meant for the user, in full and without a traceback."""


class ClusterError(Exception):
    """The cluster cannot be reached, or cannot do what was asked."""
