"""Say what each stage did in a run, or why it did nothing."""

from collections import Counter
from collections.abc import Sequence

from solpi.core.match import When
from solpi.pipeline.bound_stage import BoundStage
from solpi.session.records import Edited, Note, Record


def activity(stages: Sequence[BoundStage], records: Sequence[Record]) -> dict[str, list[str]]:
    done: dict[str, Counter[str]] = {bound.id: Counter() for bound in stages}
    for record in records:
        if isinstance(record, Note):
            done.setdefault(record.stage, Counter())[record.text] += 1
        for stage in record.removed if isinstance(record, Edited) else ():
            done.setdefault(stage, Counter())["rewrote old history"] += 1
    told = {
        stage: [f"{text} (x{count})" if count > 1 else text for text, count in counts.items()]
        for stage, counts in done.items()
    }
    return told | {bound.id: _why_idle(bound) for bound in stages if not told[bound.id]}


def _why_idle(bound: BoundStage) -> list[str]:
    if bound.has_added:
        return ["added to what the model was sent"]
    unmatched = bound.when != When() and not bound.matched
    never = f"never fired: {'no result matched its `when`' if unmatched else bound.stage.idle}"
    return ["added to the prompt", never] if bound.prompted else [never]
