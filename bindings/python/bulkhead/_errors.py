"""The package's exceptions."""


class Error(RuntimeError):
    """Unless it is a StepFailed, no repair helps."""


class StepFailed(Error):
    """A rank has died or has given up its step. Raise it to give up a step yourself."""


class DataLost(Error):
    """Some state has no copy left, in memory or on disk."""


class NoReplacement(Error):
    """A rank has died, no process can take its place, and the team may not shrink."""
