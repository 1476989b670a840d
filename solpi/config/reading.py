"""Read a YAML file into nodes, within limits, and say where it is malformed."""

import dataclasses
import re
from pathlib import Path
from typing import Any

import yaml

from solpi.config.nodes import Node, scalar
from solpi.config.problems import InvalidPipeline, Place, Problem
from solpi.system import disk

MAX_BYTES = 256 * 1024
MAX_VALUES = 50_000
MAX_DEPTH = 32


def _text(raw: yaml.Node) -> str:
    """JSON spells an emoji as two escapes, which PyYAML leaves apart."""
    return str(raw.value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def parse(path: Path, name: str) -> tuple[Node, list[Problem]]:
    """The file's tree and its lesser problems. One that leaves no tree raises InvalidPipeline."""
    data = disk.read_file(path, MAX_BYTES)
    reader = _Reader(name, data)
    try:
        return reader.node(yaml.compose(data, yaml.BaseLoader)), reader.problems
    except yaml.MarkedYAMLError as error:
        problem = reader.syntax_problem(error)
    except yaml.reader.ReaderError as error:
        place = Place(name, data.count(b"\n", 0, error.position) + 1)
        problem = Problem(place, f"this is not UTF-8 text ({error.reason}); save the file as UTF-8")
    except RecursionError:
        problem = Problem(Place(name), f"nested more than {MAX_DEPTH} deep")
    raise InvalidPipeline([problem])


class _Reader:
    def __init__(self, name: str, data: bytes) -> None:
        self.problems: list[Problem] = []
        self._name, self._count = name, 0
        self._lines = re.split(r"\r\n|[\r\n\x85\u2028\u2029]", data.decode("utf-8-sig", "replace"))

    def place(self, mark: Any) -> Place:
        source = self._lines[mark.line] if mark.line < len(self._lines) else ""
        return Place(self._name, mark.line + 1, mark.column + 1, source)

    def syntax_problem(self, error: yaml.MarkedYAMLError) -> Problem:
        message = " ".join(filter(None, [error.context, error.problem]))
        # What was opened and never closed is found far below where it can be mended.
        unclosed = re.search("flow|quoted|alias|simple key", error.context or "")
        place = self.place(error.context_mark if unclosed else error.problem_mark)
        if "alias" in message:
            message = 'a value that starts with * needs quotes, as in "*.py"'
        elif r"'\t'" in message:
            message = "YAML does not allow a tab here; use spaces"
        elif "unknown escape" in message:
            message = f"{error.problem}; put a regular expression in single quotes"
        return Problem(place, f"syntax: {message}")

    def node(self, raw: yaml.Node | None, depth: int = 0) -> Node:
        if raw is None:
            return Node({}, Place(self._name))
        place = self.place(raw.start_mark)
        self._count += 1
        if depth > MAX_DEPTH or self._count > MAX_VALUES:
            limit = f"{MAX_VALUES:,} values or {MAX_DEPTH} levels, with aliases expanded"
            raise InvalidPipeline([Problem(place, f"the file has more than {limit}")])
        if isinstance(raw, yaml.ScalarNode):
            return Node(
                _text(raw) if raw.style else scalar(raw.value), place, quoted=bool(raw.style)
            )
        if isinstance(raw, yaml.SequenceNode):
            return Node([self.node(item, depth + 1) for item in raw.value], place)
        return Node(self._mapping(raw, depth + 1), place)

    def _mapping(self, raw: yaml.Node, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        for key, value in raw.value:
            place = self.place(key.start_mark)
            if not isinstance(key, yaml.ScalarNode):
                self.problems.append(Problem(place, "a key must be text; put this in quotes"))
            elif (first := own.get(_text(key))) and first.key_place:
                message = f"duplicate key {key.value!r}; it is also on line {first.key_place.line}"
                self.problems.append(Problem(place, message))
            else:
                own[_text(key)] = dataclasses.replace(self.node(value, depth), key_place=place)
        if "<<" in own and isinstance(own["<<"].value, dict):
            return dict(own.pop("<<").value) | own
        return own
