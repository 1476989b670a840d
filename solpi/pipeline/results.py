"""The way of a new part into the view: guards, then the other stages, then the hard limits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from solpi.core.errors import InputError
from solpi.core.tool import parts_of
from solpi.core.transcript import Part, User, valid_text
from solpi.pipeline import limits
from solpi.pipeline.bound_stage import CORE, BoundStage
from solpi.pipeline.invariants import Rejected, checked_part
from solpi.session import recall
from solpi.stage import Context
from solpi.system.keys import mask_keys


@dataclass(frozen=True)
class ResultPath:
    steps: Sequence[BoundStage]
    context: Callable[[str], Context]
    result_bytes: int
    image_side: int
    live: bool

    def user(self, user: User) -> User:
        fitted = (
            [limits.fit_image(i, self.image_side, self.context(CORE)) for i in user.images]
            if self.live
            else [(image, "") for image in user.images]
        )
        text = "\n".join(filter(None, [mask_keys(user.text), *(line for _, line in fitted)]))
        return User(valid_text(text), tuple(image for image, _ in fitted))

    def part(self, part: Part, authors: frozenset[str] = frozenset()) -> list[Part]:
        """What the model sees of `part`. Added parts take the same way, past their `authors`."""
        part = part.replace(text=mask_keys(part.text))
        added: list[tuple[Part, str]] = []
        for step in sorted(self.steps, key=lambda step: not step.guard):
            # What the model asked to get back must not be shortened again.
            exempt = step.id in authors or (
                recall.is_recall(part.tool, part.command) and not step.guard
            )
            if not exempt and step.when.matches(part):
                step.matched += 1
                part, *more = self._guarded(step, part) if step.guard else self._staged(step, part)
                added += [(extra, step.id) for extra in more]
        extras = [p for extra, author in added for p in self.part(extra, authors | {author})]
        return [self._fitted(part) if self.live else part, *extras]

    def guarded(self, part: Part) -> Part:
        """`part` as the guards alone leave it."""
        part = part.replace(text=mask_keys(part.text))
        for step in self.steps:
            if step.guard and step.when.matches(part):
                part = self._guarded(step, part)[0]
        return part

    def _hook(self, step: BoundStage, part: Part) -> list[Part]:
        output = step.stage.on_result(part, self.context(step.id))
        if output is None or isinstance(output, str):
            return [part if output is None else part.replace(text=output)]
        parts = list(parts_of(output)) or [part.replace(text="", image=None)]
        if not all(isinstance(p, Part) and isinstance(p.text, str) for p in parts):
            raise TypeError("it must return None, text, a Part or a list of Parts")
        return parts

    def _guarded(self, step: BoundStage, part: Part) -> list[Part]:
        ctx = self.context(step.id)
        with step.isolated("on_result", ctx):
            parts = self._hook(step, part)
            if parts != [part]:
                ctx.note("changed a result before it was stored")
            return parts
        return [part.replace(text=f"[solpi: withheld, because guard {step.id} failed]", image=None)]

    def _staged(self, step: BoundStage, part: Part) -> list[Part]:
        ctx = self.context(step.id)
        with step.isolated("on_result", ctx):
            new, *added = self._hook(step, part)
            if added:
                ctx.note("added to a result")
            return [part if new == part else self._replacement(part, new, ctx), *added]
        return [part]

    def _replacement(self, old: Part, new: Part, ctx: Context) -> Part:
        try:
            new = checked_part(old, new, ctx)
        except Rejected as reason:
            ctx.note(f"a replacement was not used: {reason}")
            return old
        verb = "pinned" if new.pinned > old.pinned else "shortened" if new.handle else "annotated"
        ctx.note(f"{verb} a result")
        return new

    def _fitted(self, part: Part) -> Part:
        ctx = self.context(CORE)
        part = limits.cut(part, self.result_bytes, ctx)
        image, line = None, ""
        if part.image:
            try:
                image, line = limits.fit_image(part.image, self.image_side, ctx)
            except InputError as error:
                line = ctx.pointer(str(error), ctx.archive(part.image))
        return part.replace(
            text=valid_text("\n".join(filter(None, [part.text, line]))), image=image
        )
