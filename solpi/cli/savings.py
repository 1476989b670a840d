"""`solpi savings`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from solpi.cli.output import emit_json, inert, json_option, say
from solpi.core.errors import SolpiError, describe

if TYPE_CHECKING:
    from solpi.report.totals import Labels, Totals

_USUAL = ("day", "project", "agent")
_COLUMNS = ("requests", "cost", "saved", "saved tokens", "saved %")


def _day(ctx: click.Context, parameter: click.Parameter, text: str) -> date:
    with suppress(ValueError, OverflowError):
        if ago := re.fullmatch(r"([0-9]+)d", {"today": "0d", "yesterday": "1d"}.get(text, text)):
            return date.today() - timedelta(days=int(ago[1]))
        return date.fromisoformat(text)
    raise click.BadParameter("give a day as 2026-12-31, today, yesterday, or 7d for 7 days ago")


@click.command()
@click.option(
    "--since",
    default=str(date.min),
    callback=_day,
    metavar="DAY",
    help="The first day: 2026-12-31, today, or 7d for 7 days ago.",
)
@click.option("--until", default=str(date.max), callback=_day, metavar="DAY", help="The last day.")
@click.option("--project", type=Path, metavar="DIR", help="Only projects at or under DIR.")
@click.option("--agent", metavar="NAME", help="Only this agent; `solpi` is `solpi run`.")
@click.option(
    "--by",
    type=click.Choice([*_USUAL, "model", "session"]),
    multiple=True,
    default=_USUAL,
    help="The tables to show; repeatable. By default, the first three.",
)
@json_option
def savings(
    since: date,
    until: date,
    project: Path | None,
    agent: str | None,
    by: Sequence[str],
    as_json: bool,
) -> None:
    """Total what solpi has saved, net of its own costs, over the stored sessions."""
    from solpi.report.totals import Totals

    folders = {project.absolute(), project.resolve()} if project else ()

    def wanted(labels: "Labels") -> bool:
        within = not project or any(map(Path(labels.project).is_relative_to, folders))
        return within and agent in (None, labels.agent) and str(since) <= labels.day <= str(until)

    skipped = _add_stored(totals := Totals(by, wanted), since)
    groups = {
        label: [{label: name} | total.figures() for name, total in sorted(named.items())]
        for label, named in totals.groups.items()
    }
    if as_json:
        emit_json({"total": totals.whole.figures(), "by": groups, "skipped": skipped})
    elif totals.whole.sessions:
        _print(totals.whole.figures(), groups)
    else:
        say("No stored request to count. `solpi replay` estimates from other agents' transcripts.")


def _add_stored(totals: "Totals", since: date) -> list[dict[str, str]]:
    """Returns the sessions that had to be skipped."""
    from solpi.session.store import stored_paths

    skipped = []
    for path in stored_paths():
        try:
            if date.fromtimestamp((path / "log.jsonl").stat().st_mtime) >= since:
                totals.add(path)
        except (SolpiError, OSError, ValueError, LookupError, RecursionError) as error:
            skipped.append({"session": path.name, "reason": describe(error)})
            say(f"skipped {path.name}: {describe(error)}", err=True)
    return skipped


def _print(whole: dict[str, Any], groups: dict[str, list[dict[str, Any]]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    figures = (Column(justify="right", no_wrap=True) for _ in _COLUMNS)
    table = Table(Column(overflow="fold"), *figures, box=None, show_header=False, pad_edge=False)
    for label, rows in groups.items():
        table.add_row(label, *_COLUMNS, style="bold")
        for row in rows:
            table.add_row(Text(inert(row[label])), *_cells(row))
        table.add_row()
    table.add_row("total", *_cells(whole), style="bold")
    Console().print(table)
    say("\nEstimated against the preset `none`, for the same actions. Tokens are input tokens.")
    if unpriced := whole["unpriced_requests"]:
        say(f"The dollars leave out {unpriced:,} requests to models with no known price.")


def _cells(row: dict[str, Any]) -> list[str]:
    from solpi.core.transcript import dollars

    money = (dollars(row[key]).replace("$-", "-$") for key in ("cost_usd", "saved_usd"))
    return [f"{row['requests']:,}", *money, f"{row['saved_tokens']:,}", f"{row['saved_percent']}%"]
