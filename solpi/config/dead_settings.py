"""Find settings that are valid, but will do nothing."""

from collections.abc import Iterator
from pathlib import Path

from solpi.config.definition import Definition, Slot
from solpi.config.layers import id_of
from solpi.config.locate import FILE_NAME, project_root, users_file
from solpi.config.nodes import Node
from solpi.config.problems import Problem
from solpi.core.pricing import Tariff
from solpi.core.schema import formatted, schema_of
from solpi.stage import Stage
from solpi.system.files import Files


def dead_settings(definition: Definition) -> Iterator[Problem]:
    found = [*_unknown_models(definition), *_idle_conditions(definition), *_overruled(definition)]
    if definition.path != users_file():  # That one is for any project.
        found += _patterns_without_files(definition)
    return (Problem(node.place, message, "warning") for node, message in found)


def _entries(definition: Definition) -> Iterator[tuple[Slot, Node]]:
    nodes = {id_of(node): node for node in definition.tree.at(("stages",)).items}
    return ((slot, nodes[slot.id]) for slot in definition.slots)


def _options(definition: Definition, form: str) -> Iterator[tuple[Slot, Node, str]]:
    for slot, node in _entries(definition):
        for path, kind, value in formatted(slot.entry.options, schema_of(slot.kind)):
            if kind == form:
                yield slot, node.at(("with", *path)), value


def _unknown_models(definition: Definition) -> Iterator[tuple[Node, str]]:
    """With a server or prices of its own, a model may have any name."""
    settings = definition.settings
    models = [
        (n, m)
        for slot, n, m in _options(definition, "model")
        if "base_url" not in slot.entry.options
    ]
    if settings.model and not settings.base_url and settings.prices.input is None:
        models.append((definition.tree.at(("model",)), settings.model))
    for node, model in models:
        if not Tariff(model).is_listed():
            yield node, f"no model {node.value!r} is known; check its name, or give its `prices:`"


def _idle_conditions(definition: Definition) -> Iterator[tuple[Node, str]]:
    for slot, node in _entries(definition):
        kind, when = slot.kind, node.get("when")
        if when and kind.on_result is Stage.on_result and kind.propose is Stage.propose:
            yield when, f"`when` picks results, and {slot.id} looks at none"
        if (source := node.find("when", "source")) and not slot.guard:
            yield source, f"{slot.id} is no guard, so it sees only results"
        if (
            slot.guard
            and kind.on_result is Stage.on_result
            and kind.before_call is Stage.before_call
        ):
            yield (
                node,
                f"guard {slot.id} has neither on_result nor before_call, so it guards nothing",
            )
    for index, keep in enumerate(definition.settings.keep):
        if keep.source:
            yield definition.tree.at(("keep", index, "source")), "`source` is only for guards"


def _overruled(definition: Definition) -> Iterator[tuple[Node, str]]:
    rules, root = definition.settings.permissions, definition.path.parent
    allowed = definition.tree.find("permissions", "allow", "commands")
    commands = [(node, str(node.value)) for node in (allowed.items if allowed else ())]
    for node, command in (*commands, *((n, c) for _, n, c in _options(definition, "command"))):
        if rule := rules.denial_of_command(command, root):
            yield node, f"this will never run, since {rule!r} is denied"


def _patterns_without_files(definition: Definition) -> Iterator[tuple[Node, str]]:
    keeps = (keep.get("path") for keep in definition.tree.at(("keep",)).items)
    nodes = [node for paths in keeps if paths for node in paths.items]
    nodes += [node for _, node, _ in _options(definition, "files")]
    path = definition.path
    files = Files(path.parent if path.name == FILE_NAME else project_root(Path.cwd()))
    for node in nodes:
        pattern = str(node.expanded().value)
        is_users = Path(node.place.file).resolve() == users_file().resolve()
        if not is_users and pattern[0] != "/" and not any(files.matching((pattern,))):
            yield node, f"no file of the project matches {node.value!r}"
