"""Read what `on_result` returned."""

from collections.abc import Iterable

import msgspec

from solpi.core.outputs import parts_of
from solpi.core.tokens import tokens_of
from solpi.core.transcript import Part, Result
from solpi.stage import Lossless


def as_parts(output: object, old: Part) -> list[Part]:
    """What `on_result` returned: the part that replaces `old`, then any that are added."""
    if output is None:
        return [old]
    if isinstance(output, str | Lossless):
        return list(parts_of(old.replace(text=output if isinstance(output, str) else output.text)))
    given = list(output) if isinstance(output, Iterable) else [output]
    if isinstance(output, dict) or not all(isinstance(each, Part) for each in given):
        raise TypeError("it must return None, text, a Part or a list of Parts")
    new, *added = parts_of(iter(given or [Part()]))
    return [new if new.tool == old.tool else _completed(new, old), *added]


def _completed(new: Part, old: Part) -> Part:
    """A part made from scratch keeps all that it does not set, such as a failure's exit code."""
    blank = msgspec.structs.asdict(Part())
    given = {
        key: value for key, value in msgspec.structs.asdict(new).items() if value != blank[key]
    }
    only_labels = given and not (new.text or new.image)
    return old.replace(**given | ({} if only_labels else {"text": new.text, "image": new.image}))


def tokens_removed(old: Part, new: Part) -> int:
    return round(tokens_of([Result("", (old,))]) - tokens_of([Result("", (new,))]))
