"""`solpi proxy`, `solpi mcp`, and the process behind a plugin."""

import sys
from pathlib import Path

import click

from solpi.cli.output import json_option, pipeline_option


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("agent", nargs=-1)
@click.option(
    "--port", type=click.IntRange(0, 65535), help="By default 8788, or any free one for AGENT."
)
@click.option("--upstream", metavar="URL", help="A server other than the providers' own.")
@click.option("--observe", is_flag=True, help="Change nothing; report what would have been saved.")
@pipeline_option
@json_option
def proxy(
    agent: tuple[str, ...],
    port: int | None,
    upstream: str | None,
    observe: bool,
    pipeline: str | None,
    as_json: bool,
) -> None:
    """Put the pipeline between an agent and its provider: solpi proxy -- claude."""
    from solpi.cli.proxying import run_proxy

    port = (0 if agent else 8788) if port is None else port
    sys.exit(run_proxy(agent, port, upstream, observe, pipeline, as_json))


@click.command()
@pipeline_option
@click.option("--for", "agent", hidden=True)
@json_option
def mcp(pipeline: str | None, agent: str | None, as_json: bool) -> None:
    """Serve the pipeline's tools over MCP, on standard input and output."""
    from solpi.cli.choose import choose_pipeline
    from solpi.config.locate import FILE_NAME, project_root
    from solpi.hosts.mcp import serve

    root = project_root(Path.cwd())
    fallback = None if agent or (root / FILE_NAME).exists() else "scene"
    serve(choose_pipeline(pipeline or fallback), root, agent)


@click.command(hidden=True)
@click.argument("agent", type=click.Choice(["claude", "pi"]))
def plugin(agent: str) -> None:
    """Answer the events of the plugin that `solpi connect` installs."""
    from solpi.hosts.plugins.formats import FORMATS
    from solpi.hosts.plugins.server import serve

    serve(FORMATS[agent])
