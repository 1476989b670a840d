"""From the tallies of many transcripts to the figures that replay reports."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any

from solpi.hosts.replay.bill import Tally

CAVEAT = "Replay assumes the same actions, so it measures cost, not task success."


@dataclass(frozen=True)
class Replayed:
    path: Path
    agent: str
    tallies: Mapping[str, Tally]
    """By pipeline. `none` is always there."""
    bad_lines: Sequence[int] = ()
    ways: Mapping[str, Mapping[str, Tally]] = field(default_factory=dict)
    """The same tallies under other ways of using solpi."""


def figures(rows: Sequence[Replayed], name: str) -> dict[str, Any]:
    def total(key: str, pipeline: str = name) -> float:
        return float(sum(getattr(row.tallies[pipeline], key) for row in rows))

    changes = [_change(row.tallies[name].cost, row.tallies["none"].cost) for row in rows]
    cost_change = _change(total("cost"), total("cost", "none"))
    spared: Counter[str] = sum((row.tallies[name].spared for row in rows), Counter())
    return {
        "cost_change": cost_change,
        "median_change": median(changes),
        "worst_change": max(changes),
        "token_change": _change(total("tokens"), total("tokens", "none")),
        "miss_rate": total("misses") / max(1, total("quoting_edits")),
        "name_miss_rate": total("name_misses") / total("requests"),
        "pin_loss": total("pin_losses") / total("requests"),
        "cost": round(total("cost")),
        "saved_usd": round(total("cost_usd", "none") - total("cost_usd"), 4),
        "tokens": round(total("tokens")),
        "polls": round(total("polls")),
        "pings": round(total("pings")),
        "misses": round(total("misses")),
        "rewrites": round(total("rewrites")),
        "stage_shares": {stage: tokens / spared.total() for stage, tokens in spared.most_common()},
        "problems": dict(sum((row.tallies[name].problems for row in rows), Counter[str]())),
    }


def _change(new: float, old: float) -> float:
    return new / old - 1 if old else 0.0


def _bill_error(plain: Tally) -> float | None:
    """How much more the prompts cost with no pipeline than by their recorded usage."""
    return _change(plain.estimated_cost, plain.recorded_cost) if plain.recorded_cost else None


def _transcript(row: Replayed, names: Sequence[str]) -> dict[str, Any]:
    plain = row.tallies["none"]
    return {
        "path": str(row.path),
        "agent": row.agent,
        "requests": plain.requests,
        "bill_error": _bill_error(plain),
        "skipped_lines": list(row.bad_lines),
        "cost_change": {name: _change(row.tallies[name].cost, plain.cost) for name in names},
        "cost_usd": {name: round(t.cost_usd, 4) or None for name, t in row.tallies.items()},
        "recorded_usd": round(plain.recorded_usd, 4) or None,
    }


def report(rows: Sequence[Replayed], names: Sequence[str]) -> dict[str, Any]:
    plain = [row.tallies["none"] for row in rows]
    errors = [
        abs(_change(t.estimated_tokens, t.recorded_tokens)) for t in plain if t.recorded_tokens
    ]
    bills = [abs(error) for error in map(_bill_error, plain) if error is not None]
    by_agent = {
        agent: [r for r in rows if r.agent == agent] for agent in sorted({r.agent for r in rows})
    }
    return {
        "pipelines": {name: figures(rows, name) for name in names},
        "agents": {
            agent: {name: figures(own, name) for name in names} for agent, own in by_agent.items()
        },
        "ways": {
            way: {
                name: figures([replace(r, tallies=r.ways[way]) for r in rows], name)
                for name in names
            }
            for way in rows[0].ways
        },
        "transcripts": [_transcript(row, names) for row in rows],
        "priced_transcripts": sum(bool(tally.cost_usd) for tally in plain),
        "plain_usd": round(sum(tally.cost_usd for tally in plain), 4),
        "requests": sum(tally.requests for tally in plain),
        "fusable_requests": sum(tally.fusable for tally in plain),
        "median_estimate_error": median(errors) if errors else None,
        "median_bill_error": median(bills) if bills else None,
        "unknown_tools": sorted(
            {t for r in rows for n in names for t in r.tallies[n].unknown_tools}
        ),
        "caveat": CAVEAT,
    }
