"""Run guards, stages and size limits on each new tool result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec

from solpi.core.content import valid_text
from solpi.core.errors import InputError
from solpi.core.outputs import parts_of
from solpi.core.tokens import tokens_of
from solpi.core.transcript import Part, Result, User
from solpi.pipeline import limits
from solpi.pipeline.bound_stage import BoundStage
from solpi.pipeline.invariants import Rejected, checked_part
from solpi.session import recall
from solpi.stage import Context, Lossless
from solpi.system.keys import mask_keys


@dataclass(frozen=True)
class Intake:
    stages: Sequence[BoundStage]
    core: Context
    result_bytes: int
    image_side: int
    live: bool
    """False if the items were already sent as they are, so that no limit may change them."""

    def user(self, user: User) -> User:
        fitted = [
            limits.fit_image(image, self.image_side, self.core) if self.live else (image, "")
            for image in user.images
        ]
        text = "\n".join(filter(None, [mask_keys(user.text), *(line for _, line in fitted)]))
        return User(valid_text(text), tuple(image for image, _ in fitted))

    def part(self, part: Part, authors: frozenset[str] = frozenset()) -> list[Part]:
        """What the model sees of `part`. Parts that stages add skip only their own `authors`."""
        part = part.replace(text=mask_keys(part.text))
        # What the model asked to get back must not be shortened again.
        recalled = recall.is_recall(part.tool, part.command)
        added: list[Part] = []
        for bound in sorted(self.stages, key=lambda bound: not bound.guard):
            exempt = bound.id in authors or (recalled and not bound.guard)
            if not exempt and bound.when.matches(part):
                bound.matched += 1
                part, *more = _guarded(bound, part) if bound.guard else _staged(bound, part)
                added += [extra.replace(added_by=bound.id) for extra in more]
        if not part.text.startswith(part.preamble):  # Or it would keep what a guard took out.
            part = part.replace(preamble="")
        extras = [p for extra in added for p in self.part(extra, authors | {extra.added_by})]
        return [self._within_limits(part) if self.live else part, *extras]

    def guarded(self, part: Part) -> Part:
        """`part` as the guards alone leave it."""
        part = part.replace(text=mask_keys(part.text))
        for bound in self.stages:
            if bound.guard and bound.when.matches(part):
                part = _guarded(bound, part)[0]
        return part

    def _within_limits(self, part: Part) -> Part:
        part = limits.cut(part, self.result_bytes, self.core)
        image, line = None, ""
        if part.image:
            try:
                image, line = limits.fit_image(part.image, self.image_side, self.core)
            except InputError as error:
                line = self.core.pointer(str(error), self.core.archive(part.image))
        text = "\n".join(filter(None, [part.text, line]))
        return part.replace(text=valid_text(text), image=image)


def _guarded(bound: BoundStage, part: Part) -> list[Part]:
    with bound.isolated("on_result"):
        parts = _as_parts(bound.stage.on_result(part, bound.ctx), part)
        if parts != [part]:
            bound.note("changed a result before it was stored", removed=_removed(part, parts[0]))
        return parts
    return [part.replace(text=f"[solpi: withheld, because guard {bound.id} failed]", image=None)]


def _staged(bound: BoundStage, part: Part) -> list[Part]:
    with bound.isolated("on_result"):
        output = bound.stage.on_result(part, bound.ctx)
        new, *added = _as_parts(output, part)
        if added:
            bound.note("added to a result")
        lossless = isinstance(output, Lossless)
        return [part if new == part else _replacement(bound, part, new, lossless), *added]
    return [part]


def _as_parts(output: object, old: Part) -> list[Part]:
    """What `on_result` returned: the part that replaces `old`, then any that are added."""
    if output is None:
        return [old]
    if isinstance(output, str | Lossless):
        return list(parts_of(old.replace(text=output if isinstance(output, str) else output.text)))
    given = list(output) if isinstance(output, Iterable) else [output]
    if isinstance(output, dict) or not all(isinstance(each, Part) for each in given):
        raise TypeError("it must return None, text, a Part or a list of Parts")
    new, *added = parts_of(iter(given or [Part()]))
    return [new if new.tool else _completed(new, old), *added]


def _completed(new: Part, old: Part) -> Part:
    """A part made from scratch keeps all that it does not set, such as a failure's exit code."""
    blank = msgspec.structs.asdict(Part())
    given = {
        key: value for key, value in msgspec.structs.asdict(new).items() if value != blank[key]
    }
    return old.replace(**given | {"text": new.text, "image": new.image})


def _replacement(bound: BoundStage, old: Part, new: Part, lossless: bool) -> Part:
    try:
        new = checked_part(old, new, bound.ctx, lossless=lossless)
    except Rejected as reason:
        bound.note(f"a replacement was not used: {reason}")
        return old
    if (removed := _removed(old, new)) > 0 or lossless:
        bound.note("shortened a result", removed=removed)
        return new.replace(shortened_by=bound.id)
    bound.note("pinned a result" if new.pinned and not old.pinned else "annotated a result")
    return new


def _removed(old: Part, new: Part) -> int:
    return round(tokens_of([Result("", (old,))]) - tokens_of([Result("", (new,))]))
