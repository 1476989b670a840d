"""Format 1 said some things only in words. Infer the fields that now say them.

The wording here is that of the release which wrote format 1, so it must never follow the code.
"""

import re
from collections.abc import Iterable, Iterator

from solpi.core.transcript import Digest, Item, Notice, Part, Result
from solpi.session.blobs import HANDLE
from solpi.session.records import Added, Attached, Edit, Edited, Note, Record

_SUB_AGENTS = ("task", "agent", "taskoutput", "wait_agent", "close_agent")
_PINS_DROPPED = ("a pin yielded to a forced edit", "recent history yielded to the window")
_PREAMBLE = re.compile(
    r"(?:Command: .*\n)?(?:Chunk ID|Exit code)(?:.*\n){1,5}?Output:\n?|Exit code \d+\n|"
)


def upgraded(records: Iterable[Record]) -> Iterator[Record]:
    shortener = ""  # A stage's note comes before the result that it is about.
    for record in records:
        match record:
            case Note(text="shortened a result"):
                shortener = record.stage
            case Note() if record.text in _PINS_DROPPED:
                record = record.replace(kind="pin_dropped")
            case Added():
                record = record.replace(item=_item(record.item, shortener))
            case Attached():
                parts = (_part(p, shortener).replace(added_by=p.tool) for p in record.parts)
                record = record.replace(parts=tuple(parts))
            case Edited():
                record = record.replace(edits=tuple(map(_edit, record.edits)))
        yield record


def _edit(edit: Edit) -> Edit:
    return edit.replace(items=tuple(_with_digest(_item(item, "")) for item in edit.items))


def _item(item: Item, shortener: str) -> Item:
    if isinstance(item, Result | Notice):
        return item.replace(parts=tuple(_part(part, shortener) for part in item.parts))
    return item


def _part(part: Part, shortener: str) -> Part:
    unasked = part.heading.startswith(("[after:", "[watch]"))
    preamble = _PREAMBLE.match(part.text, 0, 3000)
    return part.replace(
        shortened_by=shortener if part.unreduced else "",
        added_by=part.tool if unasked else "",
        saves_request=unasked or part.heading.startswith("[then_run:"),
        from_sub_agent=part.tool.lower() in _SUB_AGENTS,
        preamble=preamble[0] if preamble else "",
    )


def _with_digest(item: Item) -> Item:
    if not (isinstance(item, Notice) and item.text.startswith("[solpi:")):
        return item
    lines = item.text.split("\n")

    def after(prefix: str) -> tuple[str, ...]:
        return tuple(line.removeprefix(prefix) for line in lines if line.startswith(prefix))

    handle = next(iter(HANDLE.findall(item.text)), "")
    changed = (path for line in after("changed ") for path in line.partition(" -> ")[0].split(", "))
    facts = after("summary: "), after("progress: "), after("answered: "), tuple(changed)
    return item.replace(digest=Digest(handle, *facts))
