"""`solpi reduce`."""

import sys

import click

from solpi.cli.output import json_option


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("cmd", nargs=-1)
@click.option("--command", metavar="C", help="The command that printed the log on standard input.")
@click.option("--exit-code", type=int, metavar="N", help="That command's exit code.")
@click.option("--pipeline", metavar="P", help="Take the guards and reduce's options from this.")
@json_option
def reduce(
    cmd: tuple[str, ...],
    command: str | None,
    exit_code: int | None,
    pipeline: str | None,
    as_json: bool,
) -> None:
    """Print a receipt for the log on standard input, or for the output of CMD."""
    from solpi.cli.filter import Filter, capture, read_input

    if cmd and (command or exit_code is not None):
        raise click.UsageError("--command and --exit-code describe standard input; leave them out")
    log_filter = Filter(pipeline)
    data, run = capture(cmd) if cmd else read_input(command, exit_code)
    log_filter.show(data, run, as_json)
    sys.exit(run.exit_code if cmd else 0)
