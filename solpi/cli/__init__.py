"""The `solpi` command. A subcommand's module is imported only when that command is used."""

import atexit
import gc
import os
import pkgutil
import sys
from contextlib import nullcontext
from itertools import takewhile
from typing import Any

import click

from solpi.cli.output import emit_json, say, stdout_kept_for_json
from solpi.core.errors import SolpiError, describe, suggest

_BUILT_IN = {
    "check": "solpi.cli.check:check",
    "connect": "solpi.cli.connect:connect",
    "doctor": "solpi.cli.doctor:doctor",
    "hook": "solpi.cli.connect:hook",
    "mcp": "solpi.cli.hosts:mcp",
    "plugin": "solpi.cli.hosts:plugin",
    "proxy": "solpi.cli.hosts:proxy",
    "sessions": "solpi.cli.sessions:sessions",
    "init": "solpi.cli.init:init",
    "recall": "solpi.cli.recall:recall",
    "reduce": "solpi.cli.reduce:reduce",
    "replay": "solpi.cli.replay:replay",
    "report": "solpi.cli.report:report",
    "run": "solpi.cli.run:run",
    "savings": "solpi.cli.savings:savings",
    "schema": "solpi.cli.check:schema",
}


def _plugins() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group="solpi.commands")}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_plugins() | _BUILT_IN)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if not (target := _BUILT_IN.get(cmd_name) or _plugins().get(cmd_name)):
            ctx.fail(f"no command {cmd_name!r}; {suggest(cmd_name, self.list_commands(ctx))}")
        command: click.Command = pkgutil.resolve_name(target)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # Nobody reads the output any more. Click would exit 1.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Or the last flush would complain.
            sys.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="solpi")
def solpi() -> None:
    """Make LLM agents cheaper and better at visual work. Try `solpi demo`."""


def _crash(error: BaseException) -> str:
    """One line, with enough for a bug report."""
    if isinstance(error, MemoryError):
        return "ran out of memory"
    import traceback

    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"failed unexpectedly at {place.filename}:{place.lineno}: {describe(error).strip()}"


def main(args: list[str] | None = None) -> Any:
    args = sys.argv[1:] if args is None else args
    # Imports make many objects and no garbage, so collecting at the usual rate, and once more at
    # the end, takes about a fifth of a command's time.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    as_json = "--json" in takewhile("--".__ne__, args) and args[0] != "mcp"
    try:
        with stdout_kept_for_json() if as_json else nullcontext():
            sys.exit(solpi.main(args, "solpi", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.ClickException as error:
        message, code = error.format_message(), error.exit_code
    except click.Abort:
        message, code = "interrupted", 130
    except (SolpiError, OSError) as error:
        message, code = describe(error), getattr(error, "exit_code", 2)
    except (SystemExit, KeyboardInterrupt):
        raise
    except BaseException as error:  # Python would exit 1, which `compare` uses for "different".
        message, code = _crash(error), 2
    if as_json:
        emit_json({"ok": False, "error": message})
    say(f"solpi: {message}", err=True)
    sys.exit(code)
