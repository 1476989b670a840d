"""YAML as plain data in which every key and value remembers its place."""

import dataclasses
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from solpi.config.problems import Place
from solpi.core.schema import KeyPath, Schema

ENV = re.compile(r"\$\{env:([^}]*?)(?::-([^}]*))?\}")

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


@dataclass(frozen=True)
class Node:
    value: Any
    """A scalar, a list of nodes, or a dict from text to nodes."""
    place: Place
    key_place: Place | None = None
    quoted: bool = False

    @property
    def data(self) -> Any:
        """The plain value. A key set to null counts as left out."""
        if isinstance(self.value, dict):
            return {key: node.data for key, node in self.value.items() if node.value is not None}
        return [node.data for node in self.value] if isinstance(self.value, list) else self.value

    def get(self, key: str) -> "Node | None":
        node = self.value.get(key) if isinstance(self.value, dict) else None
        return node if node and node.value is not None else None

    def at(self, path: KeyPath) -> "Node":
        """The node at `path`, or the nearest one above it that exists."""
        try:
            return self.value[path[0]].at(path[1:]) if path else self
        except (LookupError, TypeError, AttributeError):
            return self

    def with_value(self, value: Any) -> "Node":
        return dataclasses.replace(self, value=value)

    @property
    def items(self) -> list["Node"]:
        """The values of a key that takes one or several."""
        return (
            self.value if isinstance(self.value, list) else [self] if self.value is not None else []
        )

    def find(self, *keys: str) -> "Node | None":
        node = self.get(keys[0])
        return node.find(*keys[1:]) if node and keys[1:] else node

    def with_node(self, keys: tuple[str, ...], node: "Node") -> "Node":
        """A copy with `node` under those nested keys."""
        if not keys or not isinstance(self.value, dict):
            return self if keys else node
        inner = self.get(keys[0]) or node.with_value({})
        return self.with_value(self.value | {keys[0]: inner.with_node(keys[1:], node)})

    def without(self, *keys: str) -> "Node":
        return self.with_value({key: node for key, node in self.value.items() if key not in keys})

    def merged(self, child: "Node") -> "Node":
        """Mappings merge key by key, `KEY+` adds to a list, and any other value replaces."""
        if not (isinstance(self.value, dict) and isinstance(child.value, dict)):
            return child
        values = dict(self.value)
        for key, node in sorted(child.value.items(), key=lambda pair: pair[0].endswith("+")):
            if not key.endswith("+"):
                values.pop(f"{key}+", None)
                values[key] = values[key].merged(node) if key in values else node
            else:
                values[key] = node.with_value(
                    [*values.get(key, node.with_value([])).items, *node.items]
                )
        return child.with_value(values)

    def with_additions(self, schema: Schema) -> "Node":
        """Each `KEY+` joined to `KEY`, or else to its default."""
        if isinstance(self.value, list):
            return self.with_value(
                [n.with_additions(schema.get("items") or {}) for n in self.value]
            )
        if not isinstance(self.value, dict) or "properties" not in schema:
            return self
        values, properties = dict(self.value), schema["properties"]
        for key in [key[:-1] for key in values if key.endswith("+") and key[:-1] in properties]:
            added, default = values.pop(f"{key}+"), properties[key].get("default")
            base = self.get(key) or _default_node(msgspec.to_builtins(default), added.place)
            values[key] = added.with_value([*base.items, *added.items])
        return self.with_value(
            {k: n.with_additions(properties.get(k, {})) for k, n in values.items()}
        )

    def env_uses(self) -> Iterator["Node"]:
        if isinstance(self.value, dict | list):
            for node in self.value.values() if isinstance(self.value, dict) else self.value:
                yield from node.env_uses()
        elif isinstance(self.value, str) and ENV.search(self.value):
            yield self

    def expanded(self) -> "Node":
        """With `${env:NAME}` filled in. It happens after parsing, so a value cannot add keys."""
        if isinstance(self.value, dict):
            return self.with_value({key: node.expanded() for key, node in self.value.items()})
        if isinstance(self.value, list):
            return self.with_value([node.expanded() for node in self.value])
        if not isinstance(self.value, str) or not ENV.search(self.value):
            return self
        text = ENV.sub(_env_value, self.value)
        return self.with_value(text if self.quoted or not text else scalar(text))


def _default_node(value: Any, place: Place) -> Node:
    if isinstance(value, dict):
        return Node({key: _default_node(inner, place) for key, inner in value.items()}, place)
    if isinstance(value, list | tuple):
        return Node([_default_node(inner, place) for inner in value], place)
    return Node(value, place, quoted=True)


def _env_value(use: re.Match[str]) -> str:
    """As in a shell, the default also stands in for a variable that is empty."""
    return os.environ.get(use[1], use[0]) if use[2] is None else os.environ.get(use[1]) or use[2]


def scalar(text: str) -> Any:
    """YAML 1.2's reading, in which `on`, `no`, `1:30` and dates are text."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if len(text) < 30 and _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return text
