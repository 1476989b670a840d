"""Mask provider keys, and run the guards, on every text before it is sent or stored."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import lru_cache

import msgspec

from solpi.core.content import mapped, strings, valid_text
from solpi.core.match import When
from solpi.core.transcript import Digest, Item, Part, Reply, Result, Source, User
from solpi.pipeline.bound_stage import BoundStage
from solpi.pipeline.hook_output import as_parts, tokens_removed
from solpi.session.blobs import HANDLE
from solpi.session.records import Changed, Ended, Note, Record, Remembered, Setup
from solpi.system.keys import keys_in_environment, known_keys, mask_keys

_NATIVE_TEXT = ("content", "raw_content")


class Guards:
    def __init__(self, stages: Sequence[BoundStage]) -> None:
        self._guards = [bound for bound in stages if bound.guard]
        self._clean: set[int] = set()
        """Hashes of what guards have returned, so that nothing is masked twice over."""
        self._keys, self._busy = keys_in_environment(), False
        self._text = lru_cache(256)(self._text_anew)

    def cover(self, source: Source) -> bool:
        return any(source in bound.when.sources() for bound in self._guards)

    def narrow_blanket_guards(self) -> None:
        """One that changes any text at all, as an allow-list does, would wipe out the task."""
        self._busy = True
        for bound in (bound for bound in self._guards if bound.when == When()):
            harmless = Part("Please carry on.", source="user")
            with suppress(Exception):  # One that fails goes on seeing, and withholding, everything.
                output = bound.stage.on_result(harmless, bound.ctx)
                if as_parts(output, harmless)[0].text != harmless.text:
                    bound.when = When(source="result")
                    bound.note("it changes even harmless text, so it sees only tool results")
        self._busy = False

    def result(self, part: Part, skipping: Collection[str] = ()) -> list[Part]:
        """The part's text and image as the guards leave them, then any parts that they add."""
        parts = self._run(part.replace(text=mask_keys(part.text, known_keys(self._keys))), skipping)
        if self._guards:
            self._clean.add(hash(parts[0].text))
        return parts

    def rest_of(self, part: Part) -> Part:
        """What stages wrote into a part, and its other fields."""
        masker = self.masker("stage")
        text = masker(part.text)

        def mask(field: str) -> str:
            return valid_text(masker(field))

        return part.replace(
            text=text,
            preamble=part.preamble if text.startswith(part.preamble) else "",
            short_preamble=mask(part.short_preamble),
            command=part.command and mask(part.command),
            paths=tuple(map(mask, part.paths)),
            heading=mask(part.heading),
            gist=mask(part.gist),
            details=mapped(part.details, mask, keys=False),
        )

    def text(self, text: str, source: Source) -> str:
        return self.masker(source)(text)

    def masker(self, source: Source) -> Callable[[str], str]:
        keys = known_keys(self._keys)

        def mask(text: str) -> str:
            text = mask_keys(text, keys)
            if self._busy:  # A guard's own notes and state are its business.
                return text
            return self._text(text, source) if text and self.cover(source) else text

        return mask

    def reply(self, reply: Reply) -> Reply:
        mask = self.masker("reply")
        calls = tuple(
            call.replace(
                args=mapped(call.args, mask),
                command=call.command and mask(call.command),
                paths=tuple(map(mask, call.paths)),
            )
            for call in reply.calls
        )
        reasoning = (text for key, text in strings(reply.native) if key in _NATIVE_TEXT)
        new = reply.replace(text=mask(reply.text), calls=calls)
        if new == reply and all(mask(text) == text for text in reasoning):
            return reply
        # The provider's own form is signed, so it cannot be masked, only left out.
        return new.replace(masked=True, native=None, thinking_bytes=0)

    def item(self, item: Item, source: Source = "result") -> Item:
        """For an item that does not pass the stages. `source` is that of its parts."""
        if isinstance(item, Reply):
            return self.reply(item)
        if isinstance(item, User):
            return item.replace(text=self.text(item.text, "user"))
        parts = (self.result(part)[0] if source == "result" else part for part in item.parts)
        item = item.replace(parts=tuple(map(self.rest_of, parts)))
        if isinstance(item, Result):
            return item
        if source == "result" and not item.digest:
            return item.replace(text=self.result(Part(item.text, unclassified=True))[0].text)
        mask = self.masker("stage")
        facts = item.digest and msgspec.convert(
            mapped(msgspec.to_builtins(item.digest), mask, keys=False), Digest
        )
        return item.replace(text=mask(item.text), digest=facts)

    def record(self, record: Record) -> Record:
        """Those that hold no items; items are guarded as they arrive."""
        match record:
            case Note():
                return record.replace(text=self.text(record.text, "stage"))
            case Remembered():
                return record.replace(values=mapped(record.values, self.masker("stage")))
            case Ended():
                return record.replace(reason=self.text(record.reason, "stage"))
            case Changed():
                return record.replace(paths=tuple(map(self.masker("stage"), record.paths)))
            case Setup():
                mask = self.masker("prompt")
                tools = (tool.replace(description=mask(tool.description)) for tool in record.tools)
                return record.replace(system=mask(record.system), tools=tuple(tools))
        return record

    def _text_anew(self, text: str, source: Source) -> str:
        if source != "stage":
            if hash((source, text)) not in self._clean:
                text = self._run(Part(text, source=source))[0].text
                self._clean.add(hash((source, text)))
            return text
        if hash(text) in self._clean:
            return text
        # A handle looks like a secret to many a pattern, and without it the original is lost.
        pieces = re.split(f"({HANDLE.pattern})", text)
        pieces[::2] = [p and self._run(Part(p, source=source))[0].text for p in pieces[::2]]
        self._clean.add(hash(text := "".join(pieces)))
        return text

    def _run(self, part: Part, skipping: Collection[str] = ()) -> list[Part]:
        added: list[Part] = []
        was_busy, self._busy = self._busy, True
        try:
            for bound in self._guards:
                if bound.id not in skipping and bound.when.might_match(part):
                    bound.matched += 1
                    part, *more = _guarded(bound, part)
                    added += [extra.replace(added_by=bound.id) for extra in more]
        finally:
            self._busy = was_busy
        return [part, *added]


def _guarded(bound: BoundStage, part: Part) -> list[Part]:
    with bound.isolated("on_result"):
        parts = as_parts(bound.stage.on_result(part, bound.ctx), part)
        if parts != [part] and part.source == "result":
            removed = tokens_removed(part, parts[0])
            bound.note("changed a result before it was stored", removed=removed)
        elif parts != [part]:
            bound.note(f"changed text of the source `{part.source}`")
        return parts
    return [part.replace(text=f"[solpi: withheld, because guard {bound.id} failed]", image=None)]
