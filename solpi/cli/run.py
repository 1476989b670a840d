"""`solpi run`: its options."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from solpi.cli.output import json_option, pipeline_option

F = TypeVar("F", bound=Callable[..., Any])
_POSITIVE = click.FloatRange(0, min_open=True)
_AGENT_OPTIONS = [
    click.option(
        "--model",
        metavar="PROVIDER:NAME",
        help="Providers: anthropic, openai, openai-chat, google.",
    ),
    click.option("--base-url", metavar="URL", help="A server other than the provider's own."),
    pipeline_option,
    click.option(
        "--effort",
        type=click.Choice(["none", "low", "medium", "high", "xhigh"]),
        help="How hard the model thinks.",
    ),
    click.option("--yes", is_flag=True, help="Allow commands and outside files without asking."),
    click.option(
        "--max-requests", type=click.IntRange(1), metavar="N", help="Stop after N requests."
    ),
    click.option("--max-cost", type=_POSITIVE, metavar="USD", help="Stop once this much is spent."),
    click.option("--max-time", type=_POSITIVE, metavar="SECONDS", help="Stop after this long."),
    json_option,
]


def agent_options(command: F) -> F:
    """The options of every command that runs the agent. They are arguments of `Job`."""
    for option in reversed(_AGENT_OPTIONS):
        command = option(command)
    return command


@click.command()
@click.argument("task", required=False)
@click.option(
    "--image",
    "images",
    multiple=True,
    type=Path,
    metavar="FILE",
    help="Attach an image; repeatable.",
)
@click.option("--resume", metavar="ID", help="Continue a session; `last` is the newest.")
@click.option("--trust", is_flag=True, help="Approve the project file's code and commands.")
@click.option("--once", is_flag=True, help="Exit when done, instead of asking for a follow-up.")
@click.option(
    "--context", type=Path, metavar="FILE", help="Another agent's transcript, as background."
)
@click.option("--detach", is_flag=True, help="Run in the background; see `solpi sessions`.")
@agent_options
def run(task: str | None, detach: bool, **options: Any) -> None:
    """Have an agent do TASK in this project. `-` reads the task from standard input."""
    if task == "-":
        task = sys.stdin.buffer.read().decode("utf-8-sig", "replace")
    if detach:
        from solpi.cli import detach as background

        options["max_time"] = options["max_time"] or 3600
        background.detach(_as_arguments(options), task, options["as_json"])
    else:
        from solpi.cli.job import Job

        Job(task and task.strip(), **options).execute()


def _as_arguments(options: dict[str, Any]) -> list[str]:
    flags = {parameter.name: parameter.opts[0] for parameter in run.params}
    given = (
        (flags[name], v)
        for name, value in options.items()
        for v in (value if isinstance(value, tuple) else [value])
    )
    return [
        flag if value is True else f"{flag}={value}"
        for flag, value in given
        if value and flag != "--json"
    ]
