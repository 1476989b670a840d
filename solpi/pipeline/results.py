"""Run guards, stages and size limits on each new tool result."""

from collections.abc import Sequence
from dataclasses import dataclass

from solpi.core.content import valid_text
from solpi.core.errors import InputError
from solpi.core.sight import Sight
from solpi.core.transcript import Part, User
from solpi.pipeline import limits
from solpi.pipeline.bound_stage import BoundStage
from solpi.pipeline.guards import Guards
from solpi.pipeline.hook_output import as_parts, tokens_removed
from solpi.pipeline.invariants import Rejected, checked_part
from solpi.session import recall
from solpi.stage import Context, Lossless


@dataclass(frozen=True)
class Intake:
    stages: Sequence[BoundStage]
    guards: Guards
    core: Context
    result_bytes: int
    image_bounds: Sequence[Sight]
    live: bool
    """False if the items were already sent as they are, so that no limit may change them."""

    def user(self, user: User) -> User:
        fitted = [
            limits.fit_image(image, self.image_bounds, self.core) if self.live else (image, "")
            for image in user.images
        ]
        text = "\n".join(
            filter(None, [self.guards.text(user.text, "user"), *(line for _, line in fitted)])
        )
        return User(valid_text(text), tuple(image for image, _ in fitted))

    def part(self, part: Part, authors: frozenset[str] = frozenset()) -> list[Part]:
        """What the model sees of `part`. Parts that stages add skip only their own `authors`."""
        part, *added = self.guards.result(part, skipping=authors)
        # What the model asked to get back must not be shortened again.
        for bound in () if recall.is_recall(part.tool, part.command) else self.stages:
            if not bound.guard and bound.id not in authors and bound.when.matches(part):
                bound.matched += 1
                part, *more = _staged(bound, part)
                added += [extra.replace(added_by=bound.id) for extra in more]
        extras = [p for extra in added for p in self.part(extra, authors | {extra.added_by})]
        part = self.guards.rest_of(part)
        return [self._within_limits(part) if self.live else part, *extras]

    def _within_limits(self, part: Part) -> Part:
        part = limits.cut(part, self.result_bytes, self.core)
        image, line = None, ""
        if part.image:
            try:
                image, line = limits.fit_image(part.image, self.image_bounds, self.core)
            except InputError as error:
                line = self.core.pointer(str(error), self.core.archive(part.image))
        text = "\n".join(filter(None, [part.text, line]))
        return part.replace(text=valid_text(text), image=image)


def _staged(bound: BoundStage, part: Part) -> list[Part]:
    with bound.isolated("on_result"):
        output = bound.stage.on_result(part, bound.ctx)
        new, *added = as_parts(output, part)
        if added:
            bound.note("added to a result")
        lossless = isinstance(output, Lossless)
        return [part if new == part else _replacement(bound, part, new, lossless), *added]
    return [part]


def _replacement(bound: BoundStage, old: Part, new: Part, lossless: bool) -> Part:
    try:
        new = checked_part(old, new, bound.ctx, lossless=lossless)
    except Rejected as reason:
        bound.note(f"a replacement was not used: {reason}")
        return old
    if (removed := tokens_removed(old, new)) > 0 or lossless:
        bound.note("shortened a result", removed=removed)
        return new.replace(shortened_by=bound.id)
    bound.note("pinned a result" if new.pinned and not old.pinned else "annotated a result")
    return new
