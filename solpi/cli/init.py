"""`solpi init`."""

from pathlib import Path

import click

from solpi.cli.output import emit_json, json_option, say
from solpi.core.errors import InputError

_TEMPLATE = """\
# `solpi check` validates this file; `solpi check --explain` shows all that it inherits.
version: 1
extends: {preset}
# model: anthropic:claude-sonnet-5-6

# stages:
#   - use: fuse                      # run a command whenever the agent changes matching files
#     with:
#       after: [{{changed: "*.py", run: pytest -q}}]
#   - use: ./stages/mine.py:Mine     # a stage of your own
#     when: {{role: shell}}

tests:
  - name: a failure reaches the model
    given: {{command: pytest -q, exit_code: 1, output: FAILED test_login}}
    expect: {{contains: FAILED test_login}}
"""


@click.command()
@click.option("--preset", default="default", show_default=True, help="The preset to extend.")
@click.option(
    "--from", "source", type=Path, metavar="DIR", help="Convert SoL-Pi's settings, as in .pi."
)
@click.option(
    "--scene", metavar="FILE", help="A 3D scene, an SVG, a chart's script, a page or its URL."
)
@click.option(
    "--reference",
    metavar="IMAGE",
    multiple=True,
    help="The image or video that it should match; repeat it for several views.",
)
@click.option("--command", help="Any renderer. It may use {scene}, {output}, {width} and {height}.")
@json_option
def init(
    preset: str,
    source: Path | None,
    scene: str | None,
    reference: tuple[str, ...],
    command: str | None,
    as_json: bool,
) -> None:
    """Write a solpi.yaml for this project."""
    from solpi.config.locate import FILE_NAME, locate
    from solpi.system import disk

    locate(preset, Path.cwd())
    files = {FILE_NAME: _TEMPLATE.format(preset=preset)}
    if source:
        from solpi.config.sol_pi import convert

        files = {FILE_NAME: convert(source)}
    elif scene or reference or command:
        files = _scene_files(scene, reference, command, preset)
    if taken := [name for name in files if Path(name).exists()]:
        raise InputError(f"{taken[0]} already exists; edit it, or remove it first")
    for name, text in files.items():
        disk.write_file(Path(name), text.encode())
    if as_json:
        emit_json({"ok": True, "files": [Path(name).absolute() for name in files]})
    elif scene:
        say(f'Wrote {" and ".join(files)}. Next: solpi run "$(cat TASK.md)" --model PROVIDER:NAME')
    else:
        say(f"Wrote {FILE_NAME}. Edit it, then run `solpi check`.")


def _scene_files(
    scene: str | None, reference: tuple[str, ...], command: str | None, preset: str
) -> dict[str, str]:
    from importlib.metadata import entry_points

    if not (scene and reference):
        raise InputError("--scene and --reference go together")
    scaffold = entry_points(group="solpi.scaffolds")["scene"].load()
    return dict(scaffold(scene, reference, command, "scene" if preset == "default" else preset))
