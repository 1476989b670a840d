"""A run's outcome in one line, for when its log leaves the history."""

import re
from functools import lru_cache

from solpi.stages.reduce.commands import output_kind
from solpi.stages.reduce.findings import scan
from solpi.stages.reduce.line_kinds import line_kinds_with
from solpi.stages.reduce.log import Log
from solpi.toolkit.text import to_bytes

_NAMED, _LENGTH = 8, 110
_QUOTED = re.compile(r"(?m)^\d+: ")


@lru_cache(512)
def verdict(command: str, output: str) -> str:
    """The failing tests and the summary, quoted from a log or its receipt. Else nothing."""
    if output_kind(command, {"logs": [], "content": []}) == "content":
        return ""
    log = Log(to_bytes(_QUOTED.sub("", output)))
    findings = scan(log, line_kinds_with(()))
    failing = [finding.text for finding in findings.of("failure")]
    lines = [*failing[:_NAMED], *map(log.line, list(findings.summaries)[-1:])]
    quotes = [" ".join(line.decode(errors="replace").split()).strip("=_- ") for line in lines]
    more = [f"and {len(failing) - _NAMED} more"] * (len(failing) > _NAMED)
    return " | ".join([*(quote[:_LENGTH] for quote in quotes), *more])
