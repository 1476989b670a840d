"""Lay the user's own file under a project's, which may tighten it but never loosen it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from solpi.config import layers
from solpi.config.definition import Definition
from solpi.config.language import PipelineFile
from solpi.config.layers import Layer, id_of
from solpi.config.locate import presets
from solpi.config.nodes import Node
from solpi.config.problems import Place, Problem
from solpi.core.options import size_in_bytes
from solpi.core.schema import schema_of
from solpi.stage import Stage


@dataclass(frozen=True)
class UsersFile:
    definition: Definition
    layers: Sequence[Layer]

    @cached_property
    def own_layers(self) -> list[Layer]:
        """The presets that it extends only count for a project that chooses no stages itself."""
        return [layer for layer in self.layers if layer.path not in presets().values()]

    def wrote(self, place: Place) -> bool:
        return any(place.file == layer.tree.place.file for layer in self.own_layers)

    def kind_at(self, use: Node) -> type[Stage] | None:
        """The class of one of its stages, which is already loaded."""
        slots = {slot.id: slot for slot in self.definition.slots}
        for entry in self.definition.tree.value["stages"].items:
            if entry.value["use"].place == use.place and (slot := slots.get(str(id_of(entry)))):
                return slot.kind
        return None

    def under(self, project: Sequence[Layer], problems: list[Problem]) -> Node:
        own = {layer.path.resolve() for layer in self.own_layers}
        # A parent that both extend counts once, but its tests are still the project's.
        project = [
            _only_tests(layer) if layer.path.resolve() in own else layer for layer in project
        ]
        base = list(takewhile(lambda layer: layer.path in presets().values(), project))
        ours = [
            Layer(layer.path, self._inheritable(layer.tree, project)) for layer in self.own_layers
        ]
        tree = layers.merged([*base, *ours, *project[len(base) :]], problems)
        tree = self._with_guards(tree.with_additions(schema_of(PipelineFile)), problems)
        return self._with_rules(self._with_limits(tree, problems))

    @cached_property
    def _guards(self) -> list[str]:
        return [slot.id for slot in self.definition.slots if slot.guard]

    def _inheritable(self, tree: Node, project: Sequence[Layer]) -> Node:
        tree = tree.without("tests", "extends")
        models = [str(node.value) for layer in project if (node := layer.tree.get("model"))]
        if models and (own := self.definition.settings.model) not in (None, models[-1]):
            # Its prices are for its own model, and a key must not go to another provider's server.
            same_provider = str(own).partition(":")[0] == models[-1].partition(":")[0]
            tree = tree.without("prices") if same_provider else tree.without("prices", "base_url")
        if stages := tree.get("stages"):
            others = [e for e in stages.items if id_of(layers.spelled_out(e)) not in self._guards]
            tree = tree.with_node(("stages",), stages.with_value(others))
        return tree

    def _with_guards(self, tree: Node, problems: list[Problem]) -> Node:
        """Its guards come first, as entries of their own that nothing merges into."""
        stages = tree.at(("stages",))
        if not isinstance(stages.value, list):
            return tree
        entries = list(self._fitting(stages.value, problems))
        guards = []
        for guard in self.definition.tree.value["stages"].items:
            if (name := id_of(guard)) in self._guards:
                unique = f"your {name}" if name in map(id_of, entries) else name
                guard = guard.with_node(("id",), guard.value["id"].with_value(unique))
                guards.append(guard.without("before"))
        return tree.with_node(("stages",), stages.with_value(guards + entries))

    def _fitting(self, entries: list[Node], problems: list[Problem]) -> Iterator[Node]:
        """The user's file may refer to stages that this project does not have."""
        names = list(map(id_of, entries))
        for entry in entries:
            before = entry.get("before")
            if not entry.get("use") and id_of(entry) in self._guards:
                message = (
                    "this has no effect: a project cannot change a guard of the user's own file"
                )
                problems.append(Problem(entry.place, message, "warning"))
            elif before and self.wrote(before.place) and before.value not in names:
                yield entry.without("before")
            elif entry.get("use") or not self.wrote(entry.place):
                yield entry

    def _with_limits(self, tree: Node, problems: list[Problem]) -> Node:
        limits = self.definition.tree.get("limits")
        for name in limits.data if limits else ():
            ours, theirs = (each.find("limits", name) for each in (self.definition.tree, tree))
            assert ours
            if theirs and _amount(theirs) > _amount(ours):
                message = f"this has no effect: the user's own file has a lower {name!r}"
                problems.append(Problem(theirs.place, message, "warning"))
            if not theirs or _amount(theirs) > _amount(ours):
                tree = tree.with_node(("limits", name), ours)
        return tree

    def _with_rules(self, tree: Node) -> Node:
        own = self.definition.tree
        if ours := own.get("keep"):
            more = [node for node in (tree.get("keep") or ours).items if not self.wrote(node.place)]
            tree = tree.with_node(("keep",), ours.with_value([*ours.items, *more]))
        for tool in self.definition.settings.roles:
            tree = tree.with_node(("roles", tool), own.at(("roles", tool)))
        return tree


def _only_tests(layer: Layer) -> Layer:
    return Layer(
        layer.path, layer.tree.without(*(key for key in layer.tree.value if key != "tests"))
    )


def _amount(limit: Node) -> float:
    """One that is not valid is left for the loader to report."""
    value = limit.expanded().value
    try:
        return value if isinstance(value, int | float) else size_in_bytes(value)
    except ValueError:
        return -math.inf
