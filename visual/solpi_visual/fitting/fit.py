"""`fit`: its arguments and its result."""

import os
import stat
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from solpi import InputError, SolpiError
from solpi.toolkit import disk
from solpi_visual.fitting.layout import fit_layout
from solpi_visual.fitting.refinement import match_pixels, refine
from solpi_visual.fitting.result import Fit, ObjectError, diff_of
from solpi_visual.fitting.state import FitState
from solpi_visual.fitting.trials import OutOfTime, Trials
from solpi_visual.imaging.sources import Name
from solpi_visual.matching.pair import Pair
from solpi_visual.matching.uncertainty import undetermined
from solpi_visual.pages.renderer import Html
from solpi_visual.renderers.renderer import TIMEOUT, Renderer, renderer_for
from solpi_visual.renderers.shots import shots_of

DEFAULT_SECONDS = 120
MAX_PAIRS = 300


def fit(
    scene: Name,
    reference: Name | Sequence[Name],
    *,
    free: Sequence[str] = (),
    pairs: Sequence[Pair | Mapping[str, Any]] = (),
    write: bool = False,
    seconds: float = DEFAULT_SECONDS,
    command: str | None = None,
    timeout: float = TIMEOUT,
    progress: Callable[[str], None] = lambda step: None,
) -> Fit:
    """Find the numbers with which `scene` matches one reference, or several with a camera each.

    Files change only with `write`. A scene may be code, which this runs many times.
    """
    references = [reference] if isinstance(reference, str | os.PathLike) else reference
    with renderer_for(scene, command, timeout) as renderer:
        found = fit_with(renderer, references, free, pairs, seconds, progress)
    if not (write and found.files):
        return found
    checked = {
        path.resolve(): unless_changed(*versions, path.name)(disk.read_file(path))
        for path, versions in found.files.items()
    }
    for path, data in checked.items():
        disk.write_file(path, data, stat.S_IMODE(path.stat().st_mode))
    return replace(found, written=True)


def unless_changed(before: bytes, data: bytes, name: str) -> Callable[[bytes], bytes]:
    def change(now: bytes) -> bytes:
        if now != before:
            raise SolpiError(f"{name} was changed during the fit, so it was left as it is now")
        return data

    return change


def fit_with(
    renderer: Renderer,
    references: Sequence[Name],
    free: Sequence[str],
    pairs: Sequence[Pair | Mapping[str, Any]],
    seconds: float,
    progress: Callable[[str], None],
    as_shown: bool = False,
) -> Fit:
    if not seconds > 0:
        raise InputError("the time for a fit must be more than 0 seconds")
    free = [free] if isinstance(free, str) else free
    if isinstance(renderer, Html):
        if pairs or len(references) != 1:
            raise InputError("a page is fitted to one reference, without pairs")
        from solpi_visual.fitting.page import fit_page

        return fit_page(renderer, references[0], free, seconds, progress)
    before = disk.read_file(renderer.path)
    deadline, checked, text = time.monotonic() + seconds, _pairs(pairs), renderer.read()
    state = FitState(
        Trials(renderer, text, shots_of(references, renderer, text), deadline), progress
    )
    notes = []
    try:
        _run_steps(state, free, checked, as_shown)
    except OutOfTime:
        notes.append(f"The time of {seconds:g} s ran out; this is the best until then.")
    progress("comparing")
    new = state.trials.text(state.descent.values)
    after = state.by_object() if state.scene else state.by_pixel()
    files = {renderer.path: (before, renderer.saved(new))} if new != text else {}
    diff = diff_of(text, new, renderer.path.name)
    found = Fit(diff, after.result, tuple(notes), text=new, files=files)
    return _with_objects(found, state, checked) if state.estimates else found


def _run_steps(state: FitState, free: Sequence[str], pairs: Sequence[Pair], as_shown: bool) -> None:
    """Fit in steps, since freeing everything at once makes correct objects drift."""
    for name in free:
        state.allowed.add(name)
    if state.scene:
        fit_layout(state, pairs, as_shown)
        refine(state)
    elif pairs:
        raise InputError("pairs need a scene map, which Blender and SVG give")
    else:
        match_pixels(state, state.allowed.every_number(), (8, 3, 1), 4)


def _with_objects(found: Fit, state: FitState, pairs: Sequence[Pair]) -> Fit:
    (views, first), last = state.estimates[0], state.by_object().estimate
    scale = state.trials.shots[0].size[0] / views[0].reference.size[0]
    names = [thing.name for thing in views[0].rig.scene.things]
    paired = first.paired if first.photograph else {}
    before, after = (
        {n: round(gap * scale, 1) for n, gap in gaps.items()}
        for gaps in (first.offsets, last.offsets | paired)
    )
    blunders = (
        f"pair {n}, at {pairs[n - 1].reference}, is a blunder, and was set aside: "
        f"it misses by {gap * scale:.0f} px"
        for n, gap in first.blunders.items()
    )
    return replace(
        found,
        errors=tuple(
            ObjectError(name, before.get(n), after.get(n)) for n, name in enumerate(names)
        ),
        undetermined=tuple(undetermined(views, first)),
        blunders=tuple(first.blunders),
        notes=(*found.notes, *blunders),
        paired=tuple(names[n] for n in paired),
    )


def _pairs(pairs: Any) -> list[Pair]:
    try:
        checked = msgspec.convert(msgspec.to_builtins(pairs), list[Pair])
    except (msgspec.ValidationError, TypeError) as error:
        example = '[{"object": NAME, "render": [x, y], "reference": [x, y]}]'
        raise InputError(f"pairs must be like {example}: {error}") from None
    if len(checked) > MAX_PAIRS:
        raise InputError(f"there are {len(checked)} pairs; the limit is {MAX_PAIRS}")
    return checked
