"""One replay from the command line: read the files, show progress, print the figures."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track
from rich.table import Table
from rich.text import Text

from solpi.agents import transcripts
from solpi.cli.choose import choose_pipeline
from solpi.cli.output import emit_json, inert, say
from solpi.config.loader import load
from solpi.config.locate import presets
from solpi.core.content import contents
from solpi.core.errors import InputError, SolpiError
from solpi.core.transcript import Image, Request
from solpi.hosts.replay.bill import parse_prices
from solpi.hosts.replay.drive import replay
from solpi.hosts.replay.figures import Replayed, report

_ROWS = {
    "cost_change": "cost",
    "median_change": "  median transcript",
    "worst_change": "  worst transcript",
    "token_change": "prompt tokens",
    "miss_rate": "edits that miss text",
    "name_miss_rate": "replies that miss a name",
    "pin_loss": "requests that lack a pin",
}


class Replay:
    def __init__(
        self, paths: Sequence[Path], pipelines: Sequence[str], prices: str, as_json: bool
    ) -> None:
        self._prices, self._as_json = parse_prices(prices), as_json
        chosen = [choose_pipeline(p) for p in pipelines or [""]]
        stems = [definition.path.stem for definition in chosen]
        self._definitions = {
            stem
            if stems.count(stem) == 1 and (stem != "none" or d.path == presets()["none"])
            else str(d.path): d
            for stem, d in zip(stems, chosen, strict=True)
        }
        self._files = transcripts.find(paths)
        self._skipped: list[dict[str, str]] = []
        if not self._files:
            raise InputError("found no transcript (*.jsonl); name a file or a folder")

    def compare(self) -> None:
        if not (rows := list(self._replayed())):
            raise InputError("none of the files is a transcript that solpi can read")
        figures = report(rows, list(self._definitions)) | {"skipped": self._skipped}
        if self._as_json:
            emit_json(figures)
        else:
            _print(figures)

    def _replayed(self) -> Iterator[Replayed]:
        console = Console(stderr=True)
        definitions = self._definitions | {"none": load("none", alone=True)}
        counted: set[str] = set()
        for path in track(
            self._files,
            "replaying",
            console=console,
            transient=True,
            disable=not console.is_terminal,
        ):
            try:
                recording = transcripts.read(path, counted=counted)
                tallies = {n: replay(recording, d, self._prices) for n, d in definitions.items()}
            except (SolpiError, RecursionError) as error:
                self._skipped.append({"path": str(path), "reason": str(error)})
                console.print(Text(inert(f"skipped {path}: {error}")), soft_wrap=True)
                continue
            if bad := recording.bad_lines:
                more = f" and {len(bad) - 1} more" * (len(bad) > 1)
                warning = f"skipped line {bad[0]}{more} of {path}: not a JSON object"
                console.print(Text(inert(warning)), soft_wrap=True)
            yield Replayed(path, recording.agent, tallies, bad)

    def show(self, number: int) -> None:
        if len(self._files) > 1 or len(self._definitions) > 1:
            raise InputError("--show takes one transcript and one pipeline")
        views: list[Request] = []
        [definition] = self._definitions.values()
        recording = transcripts.read(self._files[0])
        tally = replay(
            recording,
            definition,
            self._prices,
            lambda n, view: views.extend([view] * (n == number)),
        )
        if not views:
            raise InputError(f"the transcript has {tally.requests} requests")
        items = [
            {
                "kind": type(item).__name__.lower(),
                "text": "\n".join(repr(c) if isinstance(c, Image) else c for c in contents([item])),
            }
            for item in views[0].items
        ]
        if self._as_json:
            emit_json({"request": number, "items": items})
        else:
            say("\n".join(f"--- {item['kind']}\n{item['text']}" for item in items))


def _print(figures: dict[str, Any]) -> None:
    pipelines, count = figures["pipelines"], len(figures["transcripts"])
    table = Table(
        box=None,
        title=f"{count} transcripts, {figures['requests']:,} requests, against no pipeline",
    )
    for name in ("", *pipelines):
        table.add_column(Text(inert(name)), justify="right" if name else "left")
    for key, label in _ROWS.items():
        sign = "+" if key.endswith("change") else ""
        table.add_row(label, *(f"{own[key]:{sign}.1%}" for own in pipelines.values()))
    for agent, by_pipeline in figures["agents"].items():
        table.add_row(
            f"cost, {agent} alone", *(f"{own['cost_change']:+.1%}" for own in by_pipeline.values())
        )
    for stage in dict.fromkeys(
        stage for own in pipelines.values() for stage in own["stage_shares"]
    ):
        shares = (own["stage_shares"].get(stage) for own in pipelines.values())
        table.add_row(Text(inert(f"share of {stage}")), *(f"{s:.0%}" if s else "" for s in shares))
    Console().print(table)
    for name, own in pipelines.items():
        for problem, times in own["problems"].items():
            say(f"{name}: {problem} (x{times})")
    if unknown := figures["unknown_tools"]:
        say(f"No role is known for these tools; give them one under `roles:`: {', '.join(unknown)}")
    if (error := figures["median_estimate_error"]) is not None:
        near = f"{error:.1%} of its recorded tokens, and {figures['median_bill_error']:.1%}"
        say(f"\nWith no pipeline, the median transcript is within {near} of their cost.")
    say(f"Not in the cost: fuse might have saved up to {figures['fusable_requests']:,} requests.")
    say(figures["caveat"])
