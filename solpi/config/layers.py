"""Merge a file with those that it extends, and put its stages in order."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from solpi.config import registry
from solpi.config.locate import locate
from solpi.config.nodes import Node
from solpi.config.problems import Problem
from solpi.config.reading import parse
from solpi.core.errors import InputError, suggest
from solpi.core.schema import schema_of
from solpi.system.rules import Actions

_DENIALS = {"properties": {"permissions": {"properties": {"deny": schema_of(Actions)}}}}


@dataclass(frozen=True)
class Layer:
    path: Path
    tree: Node


def layers_of(path: Path, problems: list[Problem], children: tuple[Path, ...] = ()) -> list[Layer]:
    """The file after all that it extends. One that two parents share counts only once."""
    relative = os.path.relpath(path)
    tree, found = parse(path, str(path) if relative.startswith("../..") else relative)
    problems += found
    for key in ("stages", "tests", "extends"):
        if added := tree.get(f"{key}+"):
            message = f"write {key!r}: it adds to the parent's by itself"
            problems.append(Problem(added.key_place or added.place, message))
    extends = tree.get("extends")
    parents = (
        parent for parent in (extends.items if extends else ()) if isinstance(parent.value, str)
    )
    layers: dict[Path, Layer] = {}
    for layer in (layer for p in parents for layer in _parent(p, (*children, path), problems)):
        layers.setdefault(layer.path.resolve(), layer)
    return [*layers.values(), Layer(path, tree)]


def _parent(name: Node, children: tuple[Path, ...], problems: list[Problem]) -> list[Layer]:
    try:
        path = locate(name.value, children[-1].parent)
        if path.resolve() in [child.resolve() for child in children]:
            names = " -> ".join(file.name for file in (*children, path))
            raise InputError(f"'extends' goes round in a cycle: {names}")
        layers = layers_of(path, problems, children)
        if not isinstance(layers[-1].tree.value, dict):
            raise InputError(f"{name.value} is not a pipeline file: it must be a mapping")
    except InputError as error:
        problems += getattr(error, "problems", [Problem(name.place, str(error))])
        return []
    return layers


def merged(layers: Sequence[Layer], problems: list[Problem]) -> Node:
    """One tree, in which each stage is a mapping with an `id`. Later layers win."""
    tree = layers[-1].tree.with_value({})
    for child in (layer.tree for layer in layers):
        parent, tree = tree, tree.merged(child).with_additions(_DENIALS)
        for key, merge in (("stages", _merge_stages), ("tests", _merge_tests)):
            own, inherited = child.get(key) or child.with_value([]), parent.get(key)
            if isinstance(own.value, list) and (inherited or own.value or key == "stages"):
                both = merge(inherited.items if inherited else [], own.value, problems)
                tree = tree.with_node((key,), own.with_value(both))
        for keys in (("permissions", "deny", key) for key in ("commands", "read", "write")):
            if denied := parent.find(*keys):  # A child can only add to what a parent denies.
                more = [
                    node for node in (tree.find(*keys) or denied).items if node not in denied.items
                ]
                tree = tree.with_node(keys, denied.with_value([*denied.items, *more]))
    return tree


def _merge_tests(inherited: list[Node], own: list[Node], problems: list[Problem]) -> list[Node]:
    """A child's test takes the place of a parent's with the same name."""
    names = [test.at(("name",)).value for test in own]
    return [*(test for test in inherited if test.at(("name",)).value not in names), *own]


def id_of(entry: Node) -> str | None:
    node = entry.get("id")
    return node.value if node and isinstance(node.value, str) else None


def spelled_out(entry: Node) -> Node:
    if isinstance(entry.value, str):
        entry = entry.with_value({"use": entry})
    use = entry.get("use")
    if use and isinstance(use.value, str) and not entry.get("id"):
        name = use.value.rpartition(":")[2].lower() if registry.is_local(use.value) else use.value
        entry = entry.with_value(entry.value | {"id": use.with_value(name)})
    return entry


def _merge_stages(inherited: list[Node], own: list[Node], problems: list[Problem]) -> list[Node]:
    entries = list(inherited)
    seen: set[str | None] = set()
    for entry in map(spelled_out, own):
        name, names = id_of(entry), list(map(id_of, entries))
        if name is None or name not in names:
            entries.append(entry)
        elif name in seen:
            message = f"two stages have the id {name!r}; give one of them another 'id'"
            problems.append(Problem(entry.place, message))
            entries.append(entry)
        else:
            old = entries[names.index(name)]
            same_stage = not entry.get("use") or old.data.get("use") == entry.data["use"]
            entries[names.index(name)] = old.merged(entry) if same_stage else entry
        seen.add(name)
    return entries


def in_order(entries: list[Node], problems: list[Problem]) -> list[Node]:
    """As written, except that an entry with `before` goes just in front of the stage it names."""
    names = [name for name in map(id_of, entries) if name]
    ordered, waiting = [], []
    for entry in entries:
        before = entry.get("before")
        if before and before.value in names:
            waiting.append(entry)
            continue
        ordered.append(entry)
        if before and isinstance(before.value, str):
            message = f"no stage has the id {before.value!r}; {suggest(before.value, names)}"
            problems.append(Problem(before.place, message))
    while ready := [e for e in waiting if e.data["before"] in map(id_of, ordered)]:
        ordered.insert(list(map(id_of, ordered)).index(ready[0].data["before"]), ready[0])
        waiting.remove(ready[0])
    for entry in waiting:
        cycle = ", ".join(f"{id_of(e)} before {e.data['before']}" for e in waiting)
        problems.append(Problem(entry.at(("before",)).place, f"this order cannot work: {cycle}"))
    return ordered + waiting
