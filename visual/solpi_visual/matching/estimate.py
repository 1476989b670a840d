"""An estimate of where a scene's cameras and bodies belong."""

from dataclasses import dataclass, field

import numpy as np

from solpi_visual.imaging.arrays import Array

SURE = 0.6
"""The confidence from which a placement is acted on."""
RENDER_TOLERANCE, PHOTO_TOLERANCE = 0.6, 3.0
"""Pixels by which an outline may be off and still match."""


@dataclass(frozen=True)
class Placement:
    """The result of the search for one body."""

    free: tuple[int, ...] = ()
    """The rig indices of the body's values that had to change."""
    confidence: float = 1
    """The probability that this is the right place."""
    on_edges: float = 0
    """Roughly the share of its outline that then lies exactly on an edge."""

    @property
    def sure(self) -> bool:
        return self.confidence >= SURE


@dataclass(frozen=True, eq=False)
class Estimate:
    values: Array
    """The rig's parameter vector."""
    placements: dict[int, Placement] = field(default_factory=dict)
    """By body index. A body that no view shows has none."""
    camera: tuple[int, ...] = ()
    """The rig indices of the cameras' values, if they had to change."""
    photograph: bool = True
    blunders: dict[int, float] = field(default_factory=dict)
    """The pairs rejected as outliers, by number, and how many pixels each is off."""
    paired: dict[int, float] = field(default_factory=dict)
    """For each object that has pairs, their remaining error in pixels."""
    offsets: dict[int, float] = field(default_factory=dict)
    """For each body found, how many pixels it is off, including what the camera adds."""

    @property
    def tolerance(self) -> float:
        return PHOTO_TOLERANCE if self.photograph else RENDER_TOLERANCE

    @property
    def sure(self) -> dict[int, Placement]:
        return {n: placement for n, placement in self.placements.items() if placement.sure}

    @property
    def firm(self) -> list[int]:
        """The bodies whose outlines are close enough to edges to be snapped onto them."""
        return [n for n, placement in self.sure.items() if placement.on_edges > 0.45]

    @property
    def free(self) -> Array:
        own = (n for placement in self.sure.values() for n in placement.free)
        return np.array(sorted({*self.camera, *own}), int)
