"""The prices under which a stored session was billed, as far as its log shows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

from solpi.core.pricing import Terms
from solpi.core.transcript import Reply, Usage
from solpi.providers.apis import APIS
from solpi.session.records import Added, Edited, Lasting, Measured, Record, Started


def reply_in(record: Record) -> Reply | None:
    return record.item if isinstance(record, Added) and isinstance(record.item, Reply) else None


def usage_in(record: Record) -> Usage:
    measured = record if isinstance(record, Measured) else reply_in(record)
    return measured.usage if measured else Usage()


def model_of(records: Sequence[Record]) -> str:
    """A run logs only a model that was given as an option, but its replies name theirs."""
    given = (r.model for r in reversed(records) if isinstance(r, Started) and r.model)
    natives = (reply.native for reply in map(reply_in, records) if reply)
    answered = (native.get("model_name") for native in natives if isinstance(native, dict))
    model = str(next(given, None) or next(answered, None) or "")
    api, _, name = model.partition(":")
    return name if api in APIS else model


def as_used(terms: Terms, records: Sequence[Record]) -> Terms:
    """`terms` under the cache that the agent asked for and the provider gave, which may be none."""
    hit = median([*_hits(records, terms.ttl)] or [1])
    usages = [usage for usage in map(usage_in, records) if usage.prompt]
    if usages and not any(usage.cache_write for usage in usages):
        terms = replace(terms, write=1, lifetimes=())
    # Before a pause, a pipeline sets a lifetime only if the agent asked for the long one.
    first = next((r for r in records if isinstance(r, Lasting) or usage_in(r).prompt), None)
    if terms.lifetimes and first and (isinstance(first, Lasting) or usage_in(first).long_write):
        terms = terms.under(terms.lifetimes[1])
    return replace(terms, read=hit * terms.read + (1 - hit) * terms.write)


def _hits(records: Sequence[Record], ttl: float) -> Iterator[float]:
    """How much of the request before each one read, where no pause or rewrite is to blame."""
    before, time = 0, 0.0
    for record in records:
        if isinstance(record, Edited):
            before = 0
        elif (usage := usage_in(record)).prompt:
            if 0 < before <= usage.prompt and record.time - time <= ttl:
                yield min(1, usage.cache_read / before)
            before, time = usage.prompt, record.time
