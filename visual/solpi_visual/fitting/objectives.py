"""Residual functions for `Descent`: cameras, layout, outlines, colours and pixels."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL.Image import Image as Picture
from scipy.spatial.transform import Rotation

from solpi.toolkit.images import flatten
from solpi_visual.fitting.controls import change
from solpi_visual.fitting.descent import Residuals
from solpi_visual.fitting.effects import same_parts
from solpi_visual.fitting.trials import Trials
from solpi_visual.imaging.arrays import LINEAR, Array, window
from solpi_visual.imaging.geometry import Box, Size, padded
from solpi_visual.mapping import tone
from solpi_visual.mapping.scene_map import Camera, SceneMap, moved, project
from solpi_visual.matching.least_squares import EdgeTies
from solpi_visual.matching.views import View

_UNSEEN = 0.1
"""The weight of what no picture shows, such as depth, and of objects that were not found."""


def _of_plans(trials: Trials, goal: SceneMap, measure: Callable[[SceneMap], Array]) -> Residuals:
    def residuals(rows: Sequence[Array]) -> Iterator[Array | None]:
        for plan in map(trials.plan, rows):
            yield measure(plan) if plan and same_parts(plan, goal) else None

    return residuals


def cameras(trials: Trials, goal: SceneMap, pixel: float) -> Residuals:
    """Compare camera poses directly. For a large move, residuals in the image are too nonlinear."""

    def measure(plan: SceneMap) -> Array:
        return np.concatenate(
            [
                _camera_residuals(*pair, pixel)
                for pair in zip(plan.cameras, goal.cameras, strict=True)
            ]
        )

    return _of_plans(trials, goal, measure)


def _camera_residuals(camera: Camera, aim: Camera, pixel: float) -> Array:
    """The differences in position, rotation and lens, scaled roughly to pixels."""
    turn = Rotation.from_matrix(aim.pose[:3, :3].T @ camera.pose[:3, :3]).as_rotvec()
    lens = (camera.projection - aim.projection)[:2].ravel() / abs(aim.projection[0, 0])
    return np.concatenate([(camera.pose - aim.pose)[:3, 3] / pixel, 500 * turn, 500 * lens])


def layout(
    trials: Trials, goal: SceneMap, sizes: Sequence[Size], found: Collection[int], pixel: float
) -> Residuals:
    """Compare landmarks with those of `goal`, in pixels; one pixel is `pixel` units wide.

    Image positions weigh most: a source that links its objects may be unable to reach `goal` in 3D,
    but can still look like it.
    """
    points = np.vstack([thing.landmarks for thing in goal.things])
    weights = np.concatenate(
        [
            np.full(len(t.landmarks), (1 if n in found else _UNSEEN) / len(t.landmarks) ** 0.5)
            for n, t in enumerate(goal.things)
        ]
    )[:, None]
    wanted = [
        project(camera.matrix(size), points)
        for camera, size in zip(goal.cameras, sizes, strict=True)
    ]
    near = [
        (np.abs(pixels / size - 0.5) < 1).all(axis=1)
        for pixels, size in zip(wanted, sizes, strict=True)
    ]
    held = np.where(np.any(near, axis=0)[:, None], weights * _UNSEEN, 0.25 * _UNSEEN)

    def measure(plan: SceneMap) -> Array:
        now = np.vstack([thing.landmarks for thing in plan.things])
        parts = [(now - points) / pixel * held]
        for view, (camera, aim) in enumerate(zip(plan.cameras, goal.cameras, strict=True)):
            parts.append(
                ((project(camera.matrix(sizes[view]), now) - wanted[view]) * weights)[near[view]]
            )
            parts.append(_camera_residuals(camera, aim, pixel) * _UNSEEN / 5)
        return np.concatenate([part.ravel() for part in parts])

    return _of_plans(trials, goal, measure)


def outlines(trials: Trials, views: Sequence[View], reach: float) -> Residuals:
    """The distances from outlines to the edges now within `reach`, in standard deviations."""
    scene = views[0].rig.scene
    ties = [EdgeTies.at(v, v.rig.rest, range(len(v.rig.scene.things)), reach) for v in views]

    def measure(plan: SceneMap) -> Array:
        poses = np.array(
            [np.eye(4) + change(*pair)[0] for pair in zip(scene.things, plan.things, strict=True)]
        )
        parts = []
        for tie, camera in zip(ties, plan.cameras, strict=True):
            points = moved(poses[tie.owners], tie.points[:, None])[:, 0]
            parts.append(
                tie.robust_residuals(
                    project(camera.matrix(tie.view.reference.size), points), reach / 4
                )
            )
        return np.concatenate(parts)

    return _of_plans(trials, scene, measure)


def colours(trials: Trials, scene: SceneMap, wanted: Mapping[int, Array]) -> Residuals:
    """Differences from the `wanted` colours, in 8-bit levels. Other objects must keep theirs."""

    def levels(plan: SceneMap, changed: Mapping[int, Array]) -> Array:
        own = [changed.get(n, t.colour) for n, t in enumerate(plan.things) if t.colour is not None]
        return tone.levels(np.array(own)).ravel()

    return _of_plans(trials, scene, lambda plan: levels(plan, {}) - levels(scene, wanted))


def pixels(
    trials: Trials, reference: Picture, size: Size, blur: float, boxes: Sequence[Box] = ()
) -> Residuals:
    """Pixel differences, blurred so that slightly misaligned shapes still give a gradient.

    If there are `boxes`, only they count, so that a small fault is not lost in noise elsewhere.
    """
    mask = np.full((*size[::-1], 1), not boxes)
    for box in boxes:
        mask[window(padded(box, 4, size))] = True

    def softened(picture: Picture) -> Array:
        light = cv2.LUT(np.asarray(flatten(picture, "white")), LINEAR)
        light = cv2.resize(light, size, interpolation=cv2.INTER_AREA)
        stride = max(1, int(blur))
        light = cv2.GaussianBlur(light, (0, 0), blur) if blur else light
        return np.asarray(np.sqrt((light * mask)[::stride, ::stride] + 0.002))

    wanted = softened(
        reference
        if reference.width >= size[0]
        else reference.resize(size, Pillow.Resampling.BICUBIC)
    )

    def residuals(rows: Sequence[Array]) -> Iterator[Array | None]:
        for picture in trials.drafts(rows, size):
            yield None if picture is None else 255 * (softened(picture) - wanted).ravel()

    return residuals
