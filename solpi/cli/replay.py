"""`solpi replay`: its options."""

from pathlib import Path

import click

from solpi.cli.output import json_option


@click.command()
@click.argument("paths", nargs=-1, type=Path)
@click.option(
    "--pipeline", "pipelines", multiple=True, metavar="P", help="A preset or a file; repeatable."
)
@click.option("--prices", default="", metavar="K=V,...", help="Any of write, read, output and ttl.")
@click.option("--ways", is_flag=True, help="Also price an API key's cache, and a plugin.")
@click.option("--show", type=click.IntRange(1), metavar="N", help="Print the view at request N.")
@json_option
def replay(
    paths: tuple[Path, ...],
    pipelines: tuple[str, ...],
    prices: str,
    ways: bool,
    show: int | None,
    as_json: bool,
) -> None:
    """Price recorded Claude Code, Codex, Pi and solpi sessions under a pipeline."""
    from solpi.cli.replaying import Replay

    job = Replay(paths, pipelines, prices, as_json)
    if show:
        job.show(show)
    else:
        job.compare(ways)
