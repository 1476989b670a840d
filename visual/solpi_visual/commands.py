"""The visual commands of `solpi`."""

import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import solpi_visual
from solpi.toolkit.cli import agent_options, emit_json, json_option, say

_SECONDS = click.FloatRange(0, min_open=True)
_BOX: dict[str, Any] = {"type": float, "nargs": 4, "metavar": "X0 Y0 X1 Y1"}


@click.command()
@click.argument("image")
@click.option("--bbox", help="Left, top, right, bottom. Without it, an overview.", **_BOX)
@click.option(
    "--region", type=click.IntRange(1), help="A region of the comparison with --reference."
)
@click.option("--object", metavar="NAME", help="An object of the image's scene map.")
@click.option(
    "--show",
    type=click.Choice(["overlay", "difference"]),
    help="Outlines over --reference, or the amplified difference from it.",
)
@click.option("--normalized", is_flag=True, help="Boxes run from 0 to 1.")
@click.option("--ticks", is_flag=True, help="Add rulers in source pixels.")
@click.option("--scale", type=float, help="Up to 8. Fitted to --max-side if left out.")
@click.option("--interpolation", default="bicubic", help="nearest, bilinear, bicubic or lanczos.")
@click.option("--max-side", default=1024, show_default=True, help="The longest side of a crop.")
@click.option("--reference", metavar="IMAGE", help="An image to crop the same part of.")
@click.option("--reference-bbox", help="Another part of the reference.", **_BOX)
@json_option
def magnify(as_json: bool, region: int | None, **request: Any) -> None:
    """Enlarge part of an image or of VIDEO@SECONDS, with a receipt."""
    if region:
        if not request["reference"] or request["bbox"] or request["normalized"]:
            raise click.UsageError("--region needs --reference, and takes the place of --bbox")
        request["bbox"] = solpi_visual.compare(request["reference"], request["image"]).around(
            region
        )
    result = solpi_visual.magnify(**request)
    if as_json:
        return emit_json(dataclasses.asdict(result))
    for crop in result.images:
        say(f"{crop.path}\n  {crop}")
    return say(f"{result.receipt}{' (cached)' if result.cached else ''}")


@click.command()
@click.argument("reference")
@click.argument("render")
@click.option("--sensitivity", default=1.0, help="2 finds differences half as strong.")
@click.option("--ignore", multiple=True, help="A box to leave out; repeatable.", **_BOX)
@click.option("-o", "--output", type=Path, metavar="PNG", help="Save the labelled picture.")
@json_option
def compare(output: Path | None, as_json: bool, **request: Any) -> None:
    """List where a render differs from its reference; exit 1 if it does."""
    from solpi_visual.imaging.sources import Source

    names = request.pop("reference"), request.pop("render")
    for name in names:
        Source.of(name).picture()  # A bad file is refused before the slow imports.
    from solpi_visual.comparing.comparison import compare_views

    compared = compare_views(names[:1], names[1:], **request)
    if output:
        _save(compared.picture(), output, *names)
    if as_json:
        emit_json(dataclasses.asdict(compared.result))
    else:
        say(str(compared.result))
    sys.exit(0 if compared.result.verdict == "same" else 1)


@click.command()
@click.argument("video")
@click.option("--at", metavar="TIME", help="The frame at this time, such as 2.5 or 1:02.")
@click.option("--closest-to", metavar="IMAGE", help="The frame most like this image.")
@click.option("--count", default=12, show_default=True, help="The most frames on the sheet.")
@click.option("-o", "--output", type=Path, metavar="PNG", help="By default, a file in the cache.")
@json_option
def frames(
    video: str,
    at: str | None,
    closest_to: str | None,
    count: int,
    output: Path | None,
    as_json: bool,
) -> None:
    """Make a contact sheet of a video's distinct sharp frames, or take out one frame."""
    from solpi.toolkit import disk
    from solpi_visual.imaging.sources import seconds
    from solpi_visual.magnifying.receipts import sha256

    result = solpi_visual.frames(
        video, at=seconds(at) if at else None, closest_to=closest_to, count=count
    )
    output = (
        output
        or disk.state_folder("cache", "frames") / f"{sha256(result.picture.tobytes())[:24]}.png"
    )
    _save(result.picture, output, video, closest_to or video)
    if as_json:
        emit_json(
            {
                "path": output,
                "times": result.times,
                "duration": result.duration,
                "size": result.size,
            }
        )
    else:
        say(f"{output}\n  {result}")


def _save(picture: Any, output: Path, *inputs: str) -> None:
    from solpi.toolkit import disk
    from solpi.toolkit.images import encode_png

    _protect(inputs, output)
    disk.write_file(output, encode_png(picture))


def _protect(inputs: Sequence[str | Path], output: Path) -> None:
    from solpi_visual.imaging.sources import split

    if output.resolve() in (Path(split(name)[0]).resolve() for name in inputs):
        raise click.UsageError(f"{output} is one of the inputs; name another file")


def _size(ctx: click.Context, option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    width, _, height = (text or "").lower().partition("x")
    if text is not None and not (width.isdecimal() and height.isdecimal()):
        raise click.BadParameter("write it like 640x480")
    return (int(width), int(height)) if text else None


def _renderer_options(command: Any) -> Any:
    own = "Any renderer. It may use {scene}, {output}, {width} and {height}."
    timeout = click.option(
        "--timeout", default=300.0, type=_SECONDS, metavar="SECONDS", help="For each render."
    )
    return click.option("--command", help=own)(timeout(json_option(command)))


@click.command()
@click.argument("scene")
@click.argument("output", type=Path)
@click.option("--size", metavar="WxH", callback=_size, help="By default, the scene's own.")
@click.option("--camera", metavar="NAME", help="By default, the scene's active one.")
@click.option("--pixel-ratio", type=float, metavar="N", help="Of a page: 2 for a retina screen.")
@_renderer_options
def render(as_json: bool, **request: Any) -> None:
    """Render a scene, a web page or a chart to a PNG, and keep its map for `compare`."""
    result = solpi_visual.render(**request)
    if as_json:
        return emit_json({"ok": True, **dataclasses.asdict(result)})
    return say(
        "\n".join([f"{request['output']}, {result.size[0]}x{result.size[1]}", *result.problems])
    )


@click.command()
@click.argument("scene")
@click.argument("reference", metavar="[CAMERA=]REFERENCE...", nargs=-1, required=True)
@click.option(
    "--free",
    multiple=True,
    metavar="NAME",
    help="Change only this, as in chair, chair.size, camera.lens=30:50 or .price; repeatable.",
)
@click.option(
    "--pairs",
    type=Path,
    metavar="FILE",
    help="JSON: points of the render, and where the reference has them.",
)
@click.option("--write", is_flag=True, help="Change the scene's files.")
@click.option("--seconds", default=120.0, type=_SECONDS, show_default=True, help="The time budget.")
@_renderer_options
def fit(pairs: Path | None, as_json: bool, **request: Any) -> None:
    """Find the numbers with which SCENE matches one picture or several, and print the diff."""
    import json

    from solpi.toolkit import disk

    try:
        points = json.loads(disk.read_file(pairs)) if pairs else []
    except (json.JSONDecodeError, UnicodeError) as error:
        raise click.UsageError(f"{pairs} is not JSON: {error}") from None
    result = solpi_visual.fit(
        **request, pairs=points, progress=lambda step: say(f"{step}…", err=True)
    )
    if as_json:
        fields = dataclasses.asdict(result)
        return emit_json(
            {"ok": True} | {key: fields[key] for key in fields if key not in ("text", "files")}
        )
    if result.diff and not result.written:
        return say(f"{result}\nNothing was changed; --write applies this.")
    return say(str(result))


@click.command("render-svg")
@click.argument("scene", type=Path)
@click.argument("output", type=Path)
@click.option("--width", type=click.IntRange(1, 8192), help="By default, the scene's own.")
@json_option
def render_svg(scene: Path, output: Path, width: int | None, as_json: bool) -> None:
    """Render an SVG file to a PNG."""
    from solpi.toolkit import disk
    from solpi_visual.renderers.svg import Svg

    _protect([scene], output)
    renderer = Svg(scene)
    disk.write_file(output, renderer.render(renderer.read(), (width or 0, 0), None, draft=False))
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
