"""Find the parts of a pipeline file that need the user's approval."""

from collections.abc import Iterable, Iterator

from solpi.config.definition import Definition
from solpi.config.language import PipelineFile
from solpi.config.local_code import LocalStage
from solpi.config.nodes import Node
from solpi.config.trust import Power
from solpi.config.users_file import UsersFile
from solpi.core.schema import formatted, schema_of
from solpi.stage import Stage

Source = LocalStage | type[Stage] | None
"""What an entry's `use` names: code that has not run yet, a class, or nothing valid."""


def powers_of(
    tree: Node, entries: Iterable[tuple[Node, Source]], users: UsersFile | None
) -> list[Power]:
    """Without those that the user's own file brings."""
    powers = [Power(node.place, f"use the environment in {node.value}") for node in tree.env_uses()]
    powers += [*_named_powers(tree, PipelineFile), *_allowances(tree)]
    powers += [power for entry, source in entries for power in _stage_powers(entry, source)]
    if not users:
        return powers
    powers += _ways_round(tree, users.definition)
    return [power for power in powers if not users.wrote(power.place)]


def _stage_powers(entry: Node, source: Source) -> Iterator[Power]:
    if isinstance(source, LocalStage):
        use = entry.value["use"]
        imports = f", which imports {', '.join(source.neighbours)}" if source.neighbours else ""
        # The whole entry: until the code runs, any of its options may be a command.
        yield Power(use.place, f"run the code in {use.value}{imports}", [source.digest, entry.data])
    elif source and (options := entry.get("with")):
        yield from _named_powers(options, source)


def _allowances(tree: Node) -> Iterator[Power]:
    for key, verb in (("commands", "run"), ("read", "read"), ("write", "write")):
        allowed = tree.find("permissions", "allow", key)
        for node in allowed.items if allowed else ():
            yield Power(node.place, f"let the agent {verb} {node.data} without asking")


def _ways_round(tree: Node, users: Definition) -> Iterator[Power]:
    """Settings that could get round the user's own guards, or their cost limit."""
    roles = tree.get("roles")
    if roles and isinstance(roles.value, dict) and users.has_guard:
        for tool, node in roles.value.items():
            yield Power(node.place, f"tell your guards that {tool} has the role {node.data}")
    for key in ("input", "output", "read", "write"):
        if users.settings.limits.cost and (price := tree.find("prices", key)):
            yield Power(price.place, f"count your cost limit at the {key} price {price.data}")


def _named_powers(node: Node, kind: type) -> Iterator[Power]:
    verbs = {"command": "run the command", "script": "run the file", "endpoint": "send requests to"}
    # The run's own model is the user's to see; a stage's would spend their key unseen.
    verbs |= {} if kind is PipelineFile else {"model": "send text to the model"}
    for path, form, value in formatted(node.data, schema_of(kind)):
        if form in verbs:
            # An endpoint is approved for one provider's key.
            provider = str(node.data.get("model")).partition(":")[0] if form == "endpoint" else None
            yield Power(node.at(path).place, f"{verbs[form]} {value}", provider)
