"""The two things that can be reported on: a stored session, and a transcript's replay."""

from collections.abc import Sequence
from pathlib import Path

from solpi.agents import transcripts
from solpi.config.definition import Definition
from solpi.config.loader import load
from solpi.core.transcript import dollars
from solpi.hosts.replay.bill import Point
from solpi.hosts.replay.drive import replay
from solpi.hosts.replay.figures import CAVEAT
from solpi.hosts.replay.priced import Priced
from solpi.report.ledger import Ledger, Line
from solpi.report.page import render
from solpi.report.timeline import Timeline
from solpi.report.totals import Total
from solpi.session.log import LogReader
from solpi.session.records import latest_branch
from solpi.session.summary import summarise

_ESTIMATE = (
    "The latter is an estimate for the preset none, over the same requests: those that fuse and "
    "watch saved are in neither."
)


def session_page(path: Path) -> str:
    summary, reader, timeline = summarise(path), LogReader(path), Timeline()
    timeline.read(newest := latest_branch(records := reader.records()), reader.blobs)
    lines, total = list(Ledger(records, reader.blobs).lines()), Total()
    for line in lines:
        total.add(path.name, line)
    saved = f"; fuse and watch saved up to {timeline.fused} more"
    facts = {
        "task": summary.task[:1000],
        "status": " ".join([summary.status, summary.reason]),
        "answer": summary.final[:3000],
        "billed": dollars(total.cost_usd),
        "saved": f"{dollars(total.saved_usd)}, {total.saved:,.0f} input tokens, {total.percent}%",
        "requests": f"{timeline.requests}{saved if timeline.fused else ''}",
        "changed": ", ".join(summary.changed[:100]),
    }
    shown = set(map(id, newest))
    series = _series([line for line in lines if id(line.record) in shown])
    return render(path.name, facts, timeline, series, _ESTIMATE)


def _series(lines: Sequence[Line]) -> tuple[list[Point], list[Point]]:
    """Pings, polls and the stages' own calls count with the next request."""
    ours, plain, cost, saved = [], [], 0.0, 0.0
    for line in lines:
        cost, saved = cost + line.cost, saved + line.saved
        if line.prompts:
            ours.append(Point(line.prompts[0], cost))
            plain.append(Point(line.prompts[1], max(0, cost + saved)))
            cost = saved = 0
    return ours, plain


def replay_page(path: Path, definition: Definition) -> str:
    recording = transcripts.read(path)
    priced = Priced(recording)
    timeline = Timeline()
    plain = replay(priced, load("none", alone=True))
    tally = replay(priced, definition, finished=lambda s: timeline.read(s.records, s.blobs))
    facts = {
        "agent": recording.agent,
        "pipeline": definition.path.stem,
        "cost": f"{tally.cost / (plain.cost or 1) - 1:+.1%}",
        "misses": f"{tally.misses} in {tally.quoting_edits} edits that quote text",
    }
    return render(path.name, facts, timeline, (tally.points, plain.points), CAVEAT)
