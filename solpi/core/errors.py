"""Errors whose message is written for whoever caused them: the user or the model."""

from collections.abc import Iterable


class SolpiError(Exception):
    """A job failed. The message names the cause and, if there is one, the fix."""

    exit_code = 1


class InputError(SolpiError, ValueError):
    """A file, option or argument is wrong."""

    exit_code = 2


class Overflow(SolpiError):
    """A request is larger than the model's window."""


class InUse(SolpiError):
    """Another process is writing to the session."""


class Refused(SolpiError):
    """The user did not allow an action. The message counts as the user's words."""


class Unavailable(SolpiError):
    """A stage asked for a service that this host does not offer."""


def describe(error: BaseException) -> str:
    """One line on any error, with its type only when the message was not written for people."""
    if isinstance(error, SolpiError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}"


def suggest(word: object, choices: Iterable[object]) -> str:
    """The closest choice as a question, or else all of them."""
    from difflib import get_close_matches

    names = sorted(map(str, choices))
    if close := get_close_matches(str(word).lower(), names, n=1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(names)}" if names else "there are none to choose from"
