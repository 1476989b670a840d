"""The visual commands of `solpi`."""

import dataclasses
import sys
from pathlib import Path
from typing import Any

import click

import solpi_visual
from solpi.cli.output import emit_json, json_option, say
from solpi.cli.run import agent_options

_BOX: dict[str, Any] = {"type": int, "nargs": 4, "metavar": "X0 Y0 X1 Y1"}


@click.command()
@click.argument("image")
@click.option("--bbox", required=True, help="Left, top, right, bottom.", **_BOX)
@click.option("--scale", type=float, help="Up to 8. Fitted to --max-side if left out.")
@click.option("--interpolation", default="bicubic", help="nearest, bilinear, bicubic or lanczos.")
@click.option("--max-side", default=1024, show_default=True, help="The longest side of a crop.")
@click.option("--reference", metavar="IMAGE", help="An image to crop the same part of.")
@click.option("--reference-bbox", help="Another part of the reference.", **_BOX)
@json_option
def magnify(as_json: bool, **request: Any) -> None:
    """Enlarge part of an image, with a receipt."""
    result = solpi_visual.magnify(**request)
    if as_json:
        return emit_json(dataclasses.asdict(result))
    for crop in result.images:
        say(f"{crop.path}\n  {crop}")
    return say(f"{result.receipt}{' (cached)' * result.cached}")


@click.command()
@click.argument("reference")
@click.argument("render")
@json_option
def compare(reference: str, render: str, as_json: bool) -> None:
    """List where a render differs from its reference; exit 1 if it does."""
    result = solpi_visual.compare(reference, render)
    if as_json:
        emit_json(dataclasses.asdict(result))
    else:
        say(str(result))
    sys.exit(0 if result.verdict == "same" else 1)


@click.command("render-svg")
@click.argument("scene", type=Path)
@click.argument("output", type=Path)
@json_option
def render_svg(scene: Path, output: Path, as_json: bool) -> None:
    """Render an SVG file to a PNG."""
    from solpi_visual.svg import render_file

    render_file(scene, output)
    if as_json:
        emit_json({"ok": True, "path": output.absolute()})


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=Path)
@click.option("--seed", default=1, show_default=True, help="Picks the scene and its faults.")
@agent_options
def demo(folder: Path | None, seed: int, **options: Any) -> None:
    """Correct a faulty scene. Without --model, a rule-based stand-in does it."""
    from solpi_visual.demo.project import run_demo

    run_demo(folder, seed, options)
