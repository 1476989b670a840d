"""An estimate of where a scene's cameras and bodies belong."""

from dataclasses import dataclass, field

import numpy as np

from solpi_visual.imaging.arrays import Array

SURE = 0.6
RENDER_TOLERANCE, PHOTO_TOLERANCE = 0.6, 3.0
"""Pixels by which an outline may be off and still match."""


@dataclass(frozen=True)
class Placement:
    free: tuple[int, ...] = ()
    """The places in the rig of the body's values that had to change."""
    confidence: float = 1
    """The chance that it is nearer to this place than to any other."""
    on_edges: float = 0
    """About the share of its outline that then lies exactly on an edge."""

    @property
    def sure(self) -> bool:
        return self.confidence >= SURE


@dataclass(frozen=True, eq=False)
class Estimate:
    values: Array
    """Of a rig."""
    placements: dict[int, Placement] = field(default_factory=dict)
    """By body. One that no view shows has none."""
    camera: tuple[int, ...] = ()
    """The places of the cameras' values, if they had to change."""
    photograph: bool = True
    blunders: dict[int, float] = field(default_factory=dict)
    """The pairs that were set aside, by number, and how many pixels each is off."""
    paired: dict[int, float] = field(default_factory=dict)
    """For each object that has pairs, by how many pixels they still miss."""
    offsets: dict[int, float] = field(default_factory=dict)
    """For each body that was found, how many pixels it is from there, with the camera's share."""

    @property
    def tolerance(self) -> float:
        return PHOTO_TOLERANCE if self.photograph else RENDER_TOLERANCE

    @property
    def sure(self) -> dict[int, Placement]:
        return {n: placement for n, placement in self.placements.items() if placement.sure}

    @property
    def firm(self) -> list[int]:
        """The bodies whose outlines are close enough to edges to be drawn onto them."""
        return [n for n, placement in self.sure.items() if placement.on_edges > 0.45]

    @property
    def free(self) -> Array:
        own = (n for placement in self.sure.values() for n in placement.free)
        return np.array(sorted({*self.camera, *own}), int)
