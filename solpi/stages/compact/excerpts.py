"""The few words of a text that are worth keeping when the rest goes."""

import re
from functools import lru_cache

from solpi import Call, Part
from solpi.stages.reduce.verdict import verdict

_HEADING = re.compile(r"(?m)^(?:#{1,4} |\*\*|\d+[.)] )[^\n]{1,70}")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
_ANNOUNCES = re.compile(
    r"(?i)(?:(?:ok|okay|good|great|perfect|now|next|first|then|so|and)\W+)*"
    r"(?:$|let me|let.s|i.ll|i will|i need to|i.m (?:going to|now|\w+ing\b)"
    r"|i (?:now )?(?:have|(?:can )?see) (?:everything|(?:the|a) \w+ picture))"
    r"|(?:now|next|first|then|finally)\b.*:$"
)
_GIVES_REASON = re.compile(r"(?i)\b(?:because|since|instead|rather than)\b")
_BOOKKEEPING = re.compile(
    r"""<([\w-]+)>[^\s<]{20,}</\1>|<([\w-]*id)>[^<]*</\2>|</?[\w-]+>"""
    r"""|"\w*(?:id|path)": ?"[^"]*",?"""
)
_LINE_NUMBER = re.compile(r"(?m)^ *(\d+)[\t→]")
_PRINTED_RANGE = re.compile(r"\bsed -n ['\"]?(\d+),(\d+)p|\b(head|tail)\b(?: -n)? ?-?(\d*)")


def clip(text: str, length: int) -> str:
    text = " ".join(text[: 4 * length].split())
    return text if len(text) <= length else text[: length - 1] + "…"


@lru_cache(512)
def outline(text: str) -> str:
    """The opening and the headings of an answer or a report, past any ids and tags around it."""
    if text.startswith(("<", "{")):
        text = _BOOKKEEPING.sub(" ", text)
    headings = [
        heading.replace("**", "").strip("# ")
        for heading in _HEADING.findall(text.replace("\\n", "\n"), 160)
    ]
    return " | ".join([clip(text, 160), *headings[:8]])


@lru_cache(1024)
def finding(text: str) -> str:
    """What the model said beside a call, without the sentences that only announce that call."""
    sentences = _SENTENCE_END.split(text[:2000].strip())
    kept = (s for s in sentences if not _ANNOUNCES.match(s) or _GIVES_REASON.search(s))
    return clip(" ".join(kept), 240)


def results_of_tests(part: Part) -> str:
    return verdict(part.command, part.text) if part.command else ""


def lines_read(call: Call, part: Part) -> str:
    """Such as `:1300-1629`, or nothing if the call asked for the whole file."""
    if call.command:
        found = _PRINTED_RANGE.findall(call.command)
        return "".join(f":{a}-{b}" if a else f" ({end} {n or 10})" for a, b, end, n in found)
    if not any(re.search("offset|limit|line|range", key) for key in call.args if call.args[key]):
        return ""
    if numbers := _LINE_NUMBER.findall(part.text):
        return f":{numbers[0]}-{numbers[-1]}"
    first, count = call.args.get("offset") or 1, part.text.rstrip("\n").count("\n") + 1
    limit = call.args.get("limit")
    count = min(count, limit) if isinstance(limit, int) else count  # A note may follow the lines.
    return f":{first}-{first + count - 1}" if isinstance(first, int) else " (a part)"
