"""One replay from the command line: read the files, show progress, print the figures."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track
from rich.table import Table
from rich.text import Text

from solpi.agents import transcripts
from solpi.agents.recording import Recording
from solpi.cli.choose import choose_pipeline
from solpi.cli.output import emit_json, inert, say
from solpi.config.loader import load
from solpi.config.locate import presets
from solpi.core.content import contents
from solpi.core.errors import InputError, SolpiError
from solpi.core.transcript import Image, Request
from solpi.hosts.replay.bill import Tally, parse_prices
from solpi.hosts.replay.drive import replay
from solpi.hosts.replay.figures import Replayed, report
from solpi.hosts.replay.priced import Priced
from solpi.hosts.replay.ways import USUAL, WAYS, Way

_ROWS = {
    "cost_change": "cost",
    "median_change": "  median transcript",
    "worst_change": "  worst transcript",
    "token_change": "prompt tokens",
    "miss_rate": "edits that miss text",
    "name_miss_rate": "replies that miss a name",
    "pin_loss": "requests that lack a pin",
}
_COUNTS = {"polls": "polls without the model", "pings": "keep-alive requests"}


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

    def compare(self, ways: bool) -> None:
        if not (rows := list(self._replayed(WAYS if ways else {}))):
            raise InputError("none of the files is a transcript that solpi can read")
        figures = report(rows, list(self._definitions)) | {"skipped": self._skipped}
        if self._as_json:
            emit_json(figures)
        else:
            _print(figures)

    def _tallies(self, recording: Recording, way: Way) -> dict[str, Tally]:
        priced = Priced(recording, self._prices, way)
        definitions = self._definitions | {"none": load("none", alone=True)}
        return {name: replay(priced, definition) for name, definition in definitions.items()}

    def _replayed(self, ways: Mapping[str, Way]) -> Iterator[Replayed]:
        console = Console(stderr=True)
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
                tallies = self._tallies(recording, USUAL)
                others = {name: self._tallies(recording, way) for name, way in ways.items()}
            except (SolpiError, RecursionError) as error:
                self._skipped.append({"path": str(path), "reason": str(error)})
                console.print(Text(inert(f"skipped {path}: {error}")), soft_wrap=True)
                continue
            if bad := recording.bad_lines:
                more = f" and {len(bad) - 1} more" * (len(bad) > 1)
                warning = f"skipped line {bad[0]}{more} of {path}: not a JSON object"
                console.print(Text(inert(warning)), soft_wrap=True)
            yield Replayed(path, recording.agent, tallies, bad, others)

    def show(self, number: int) -> None:
        if len(self._files) > 1 or len(self._definitions) > 1:
            raise InputError("--show takes one transcript and one pipeline")
        views: list[Request] = []
        [definition] = self._definitions.values()
        recording = transcripts.read(self._files[0])
        tally = replay(
            Priced(recording, self._prices),
            definition,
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


def _rows(figures: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
    """Each row's label, and its cell for each pipeline."""
    columns = figures["pipelines"].values()
    for key, label in _ROWS.items():
        sign = "+" if key.endswith("change") else ""
        yield label, [f"{own[key]:{sign}.1%}" for own in columns]
    for group, label in (("agents", "cost, {} alone"), ("ways", "cost, as {}")):
        for name, by_pipeline in figures[group].items():
            yield label.format(name), [f"{own['cost_change']:+.1%}" for own in by_pipeline.values()]
    if priced := figures["priced_transcripts"]:
        label = f"saved of ${figures['plain_usd']:,.2f} ({priced} priced)"
        yield label, [f"${own['saved_usd']:,.2f}" for own in columns]
    for key in (key for key in _COUNTS if any(own[key] for own in columns)):
        yield _COUNTS[key], [f"{own[key]:,}" for own in columns]
    for stage in dict.fromkeys(stage for own in columns for stage in own["stage_shares"]):
        shares = (own["stage_shares"].get(stage) for own in columns)
        yield f"share of {stage}", [f"{share:.0%}" if share else "" for share in shares]


def _print(figures: dict[str, Any]) -> None:
    pipelines, count = figures["pipelines"], len(figures["transcripts"])
    title = f"{count} transcripts, {figures['requests']:,} requests, against no pipeline"
    table = Table(box=None, title=title)
    for name in ("", *pipelines):
        table.add_column(Text(inert(name)), justify="right" if name else "left")
    for label, cells in _rows(figures):
        table.add_row(Text(inert(label)), *cells)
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
