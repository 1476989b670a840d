"""Which numbers `fit` may change, from `--free NAME[.ASPECT][=LOW:HIGH]`."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import get_args

from solpi import InputError
from solpi.toolkit.errors import suggest
from solpi_visual.fitting.effects import Aspect, Effects
from solpi_visual.fitting.trials import Trials
from solpi_visual.mapping.scene_map import SceneMap

ASPECTS: tuple[Aspect, ...] = get_args(Aspect)
LAYOUT_ASPECTS: tuple[Aspect, ...] = ("position", "turn", "size", "lens")
_SPELLINGS = {"location": "position", "rotation": "turn", "scale": "size", "color": "colour"}
_BOUNDED = re.compile(r"(.*?)\s*=\s*(.*):(.*)")


class AllowedNumbers:
    """Every number is allowed until the first name is added."""

    def __init__(self, trials: Trials, effects: Effects, scene: SceneMap | None) -> None:
        self._trials, self._effects, self._scene = trials, effects, scene
        self.restricted = False
        self._numbers: set[int] = set()

    def numbers(self, names: Collection[str], aspects: tuple[Aspect, ...]) -> list[int]:
        return [
            n
            for n in self._effects.numbers(names, aspects)
            if not self.restricted or n in self._numbers
        ]

    def every_number(self) -> list[int]:
        return sorted(self._numbers) if self.restricted else list(range(len(self._trials.numbers)))

    def add(self, text: str) -> None:
        self.restricted = True
        bounded = _BOUNDED.fullmatch(text)
        indices = self._named(bounded[1] if bounded else text)
        self._numbers.update(indices)
        if bounded:
            try:
                low, high = float(bounded[2] or "-inf"), float(bounded[3] or "inf")
            except ValueError:
                low, high = 1, 0
            if not low <= high:
                raise InputError(f"{text!r} has no range; write it like camera.lens=30:50")
            for index in indices:
                self._trials.bound(index, low, high)

    def _named(self, text: str) -> list[int]:
        groups, labels = self._groups(), {n.label for n in self._trials.numbers} - {""}
        name, _, last = text.rpartition(".")
        aspect = _SPELLINGS.get(last, last)
        name, aspects = (name, (aspect,)) if name and aspect in ASPECTS else (text, ASPECTS)
        members = groups.get(name) or {
            m for key in groups if fnmatchcase(key, name) for m in groups[key]
        }
        if members:
            found = self._effects.numbers(members, aspects)
            # Prefer numbers that affect no other object, unlike one in a shared helper.
            own = [n for n in found if {name for name, _ in self._effects.of(n)} <= members]
            if not found:
                raise InputError(f"no number in the scene's source changes {text}")
            return own or found
        if text in labels:
            return [n for n, number in enumerate(self._trials.numbers) if number.label == text]
        raise InputError(
            f"nothing called {text!r} can be freed; {suggest(text, {*groups, *labels})}"
        )

    def _groups(self) -> dict[str, set[str]]:
        if not (scene := self._scene):
            return {}
        kinds = {
            "objects": scene.things,
            "camera": () if scene.flat else scene.cameras,
            "light": scene.lights,
        }
        groups = {kind: {each.name for each in all_of} for kind, all_of in kinds.items() if all_of}  # type: ignore[attr-defined]
        singles = {name: {name} for names in groups.values() for name in names}
        for thing in (thing for thing in scene.things if thing.parent):
            singles.setdefault(str(thing.parent), set()).add(thing.name)
        return groups | singles
