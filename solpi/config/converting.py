"""Turn nodes into typed values, or into located problems that never quote the environment."""

import os
import re
from contextlib import suppress
from typing import TypeVar, cast

import msgspec

from solpi.config.definition import api_named
from solpi.config.nodes import ENV, Node
from solpi.config.problems import Problem
from solpi.core.errors import describe
from solpi.core.schema import Violation, format_violations, schema_of, violations

T = TypeVar("T")


def converted(node: Node, kind: type[T], problems: list[Problem], *, approved: bool) -> T | None:
    """`node` as a `kind`. Only in an `approved` file is the environment filled in."""
    filled, schema = node.expanded() if approved else node, schema_of(cast(type, kind))
    unfilled = list(filled.env_uses())
    if not (unfilled or any(format_violations(filled.data, schema, model=api_named))):
        # The validator is slow to import, and needed only to say what is wrong.
        with suppress(Exception):
            return msgspec.convert(filled.data, kind)
    for use in unfilled if approved else ():
        names = ", ".join(name for name, _ in ENV.findall(use.value) if name not in os.environ)
        problems.append(Problem(use.place, f"environment variable {names} is not set"))
    # A variable that is not filled in may still be any scalar, but never a list or a mapping.
    wrong = [
        _located(violation, node)
        for violation in violations(filled.data, schema, model=api_named)
        if violation.wants_collection or filled.at(violation.path) not in unfilled
    ]
    problems += wrong
    return None if wrong or unfilled else _constructed(filled, kind, problems)


def _located(violation: Violation, node: Node) -> Problem:
    at = node.at(violation.path)
    if violation.at_key:
        return Problem(at.key_place or at.place, violation.message)
    from_environment = at in list(at.env_uses())
    hidden = f"the value of {at.value} is not valid here" if from_environment else None
    return Problem(at.place, hidden or violation.message)


def _constructed(node: Node, kind: type[T], problems: list[Problem]) -> T | None:
    try:
        return msgspec.convert(node.data, kind)
    except msgspec.ValidationError as error:
        message, _, where = str(error).partition(" - at `$")
        path = [int(n) if n else key for key, n in re.findall(r"\.(\w+)|\[(\d+)]", where)]
        problems.append(Problem(node.at(tuple(path)).place, message))
    except Exception as error:
        problems.append(Problem(node.place, f"the stage cannot start: {describe(error)}"))
    return None
