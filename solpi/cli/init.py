"""`solpi init`."""

from pathlib import Path

import click

from solpi.cli.output import emit_json, json_option, say
from solpi.config.locate import FILE_NAME, presets
from solpi.errors import InputError, suggest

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
@json_option
def init(preset: str, source: Path | None, as_json: bool) -> None:
    """Write a solpi.yaml for this project."""
    if preset not in presets():
        raise InputError(f"no preset {preset!r}; {suggest(preset, presets())}")
    path, text = Path(FILE_NAME), _TEMPLATE.format(preset=preset)
    if source:
        from solpi.config.sol_pi import convert

        text = convert(source)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{path} already exists; edit it, or remove it first") from None
    if as_json:
        emit_json({"ok": True, "file": path.absolute()})
    else:
        say(f"Wrote {path}. Edit it, then run `solpi check`.")
