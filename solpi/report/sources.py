"""The two things that can be reported on: a stored session, and a transcript's replay."""

from pathlib import Path

from solpi.agents import transcripts
from solpi.config.definition import Definition
from solpi.config.loader import load
from solpi.core.meter import Meter
from solpi.core.transcript import dollars
from solpi.hosts.replay.drive import replay
from solpi.hosts.replay.figures import CAVEAT
from solpi.hosts.replay.priced import Priced
from solpi.report.page import render
from solpi.report.timeline import Timeline
from solpi.session.log import LogReader
from solpi.session.records import latest_branch
from solpi.session.summary import summarise

_ESTIMATE = (
    "Both are estimates at replay's default prices, over the same requests: those that fuse and "
    "watch saved are in neither."
)


def session_page(path: Path) -> str:
    summary, reader = summarise(path), LogReader(path)
    recording = transcripts.read(path / "log.jsonl", needs_request=False)
    priced = Priced(recording)
    timeline = Timeline(meter := Meter(priced.terms))
    meter.prefix = priced.prefix + recording.own_setup_bytes / meter.terms.bytes_per_token
    timeline.read(latest_branch(reader.records()), reader.blobs)
    saved = f"; fuse and watch saved up to {timeline.fused} more"
    facts = {
        "task": summary.task[:1000],
        "status": " ".join([summary.status, summary.reason]),
        "answer": summary.final[:3000],
        "billed": dollars(summary.cost_usd),
        "requests": f"{timeline.requests}{saved if timeline.fused else ''}",
        "changed": ", ".join(summary.changed[:100]),
    }
    return render(
        path.name,
        facts,
        timeline,
        replay(priced, load("none", alone=True)).points,
        _ESTIMATE,
    )


def replay_page(path: Path, definition: Definition) -> str:
    recording = transcripts.read(path)
    priced = Priced(recording)
    timeline = Timeline(Meter(priced.terms))
    plain = replay(priced, load("none", alone=True))
    tally = replay(priced, definition, finished=lambda s: timeline.read(s.records, s.blobs))
    timeline.points = tally.points  # These also pay for recalls and lost reasoning.
    facts = {
        "agent": recording.agent,
        "pipeline": definition.path.stem,
        "cost": f"{tally.cost / (plain.cost or 1) - 1:+.1%}",
        "misses": f"{tally.misses} in {tally.quoting_edits} edits that quote text",
    }
    return render(path.name, facts, timeline, plain.points, CAVEAT)
