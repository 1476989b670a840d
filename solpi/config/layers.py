"""Merge a file with those that it extends, and put its stages in order."""

import os
from pathlib import Path

from solpi.config import registry
from solpi.config.locate import locate
from solpi.config.nodes import Node, parse
from solpi.config.problems import Problem
from solpi.core.errors import InputError, suggest


def read(path: Path, problems: list[Problem], chain: list[Path]) -> Node:
    """One tree, in which each stage is a mapping with an `id`. Each file read joins `chain`."""
    chain.append(path)
    relative = os.path.relpath(path)
    tree, found = parse(path, str(path) if relative.startswith("../..") else relative)
    problems += found
    if not isinstance(tree.value, dict):
        return tree
    parent = _parent(tree, chain, problems)
    merged = parent.merged(tree)
    own = tree.get("stages") or tree.with_value([])
    if isinstance(own.value, list):
        merged.value["stages"] = own.with_value(_merge_stages(parent.get("stages"), own, problems))
    return merged


def _parent(tree: Node, chain: list[Path], problems: list[Problem]) -> Node:
    extends = tree.get("extends")
    if not extends or not isinstance(extends.value, str):
        return tree.with_value({})
    try:
        path = locate(extends.value, chain[-1].parent)
        if path.resolve() in [file.resolve() for file in chain]:
            names = " -> ".join(file.name for file in (*chain, path))
            raise InputError(f"'extends' goes round in a cycle: {names}")
        parent = read(path, problems, chain)
        if not isinstance(parent.value, dict):
            raise InputError(f"{extends.value} is not a pipeline file: it must be a mapping")
    except InputError as error:
        problems += getattr(error, "problems", [Problem(extends.place, str(error))])
        return tree.with_value({})
    return parent.with_value({key: node for key, node in parent.value.items() if key != "tests"})


def id_of(entry: Node) -> str | None:
    node = entry.get("id")
    return node.value if node and isinstance(node.value, str) else None


def _spelled_out(entry: Node) -> Node:
    if isinstance(entry.value, str):
        entry = entry.with_value({"use": entry})
    use = entry.get("use")
    if use and isinstance(use.value, str) and not entry.get("id"):
        name = use.value.rpartition(":")[2].lower() if registry.is_local(use.value) else use.value
        entry = entry.with_value(entry.value | {"id": use.with_value(name)})
    return entry


def _merge_stages(inherited: Node | None, own: Node, problems: list[Problem]) -> list[Node]:
    entries = list(inherited.value) if inherited and isinstance(inherited.value, list) else []
    seen: set[str | None] = set()
    for entry in map(_spelled_out, own.value):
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
