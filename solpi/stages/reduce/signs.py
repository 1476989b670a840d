"""Tell from its output whether an unknown program printed a log, or what it was run for."""

from solpi.stages.reduce.line_kinds import FAULTS
from solpi.stages.reduce.reading import Reading

_SUMMARY_LINES, _CRASH_LINES, _SAMPLE_LINES = 10, 60, 200
_REPORT_BYTES = 10_000
"""Up to this size, output with no fault in it is a report whose exit code is its verdict."""


def looks_like_log(reading: Reading) -> bool:
    if _ends_in_summary(reading) or _mostly_progress(reading):
        return True
    if reading.failed and reading.explains_failure:
        return not _only_crashed(reading)
    return reading.failed and reading.log.size > _REPORT_BYTES


def _ends_in_summary(reading: Reading) -> bool:
    return any(n > reading.log.count - _SUMMARY_LINES for n in reading.findings.summaries)


def _mostly_progress(reading: Reading) -> bool:
    log = reading.log
    sample = range(1, log.count + 1, log.count // _SAMPLE_LINES + 1)
    sizes = {number: len(log.line(number)) for number in sample}
    progress = sum(size for n, size in sizes.items() if reading.line(n).kind == "passed")
    return 2 * progress > sum(sizes.values())


def _only_crashed(reading: Reading) -> bool:
    """Whether all was well until a stack trace ended the output."""
    start = min((fault.lines[0] for fault in reading.findings.of(*FAULTS)), default=0)
    if reading.findings.of("failure") or start < max(1, reading.log.count - _CRASH_LINES):
        return False
    trace = reading.below(start, _CRASH_LINES)
    return any(line.has_place and line.text[:1].isspace() for line in trace)
