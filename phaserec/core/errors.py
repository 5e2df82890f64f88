"""The errors that phaserec raises on purpose. Each message is one line that names the cause."""

import difflib
from collections.abc import Iterable


class PhaserecError(Exception):
    """A job that could not be done. The command line exits with status 1."""


class InputError(PhaserecError, ValueError):
    """A wrong argument or study file. The command line exits with status 2."""


class FormatError(PhaserecError):
    """A file that is damaged, foreign or newer than this version."""


class TooLargeError(PhaserecError):
    """A job that would not fit in memory, refused before it starts."""


class ConvergenceError(PhaserecError):
    """A numerical method that did not reach its tolerance."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for a name that is not among `known`, with the likeliest correction."""
    choices = sorted(known)
    close = difflib.get_close_matches(name.lower(), choices, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(choices)}"
    return InputError(f"unknown {what} {name!r}; {hint}")
