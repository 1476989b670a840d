"""Read token counts. Providers and agents differ only in what they call them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from solpi.core.transcript import Usage


def count_of(reported: object) -> int:
    """0 for anything that is no count."""
    found = re.fullmatch(r"([0-9]{1,12})(\.[0-9]*)?", str(reported))
    return int(found[1]) if found else 0


@dataclass(frozen=True)
class UsageNames:
    prompt: str
    cache_read: str
    cache_write: str
    output: str
    prompt_includes_cache: bool
    long_write: str = "long_write"

    def read(self, reported: Mapping[str, Any] | None) -> Usage:
        """From a usage object, whose counts may lie one level down."""
        counts = dict(reported or {})
        for details in [value for value in counts.values() if isinstance(value, dict)]:
            counts = details | counts
        prompt, read, written, output, long = (count_of(counts.get(name)) for name in self._names)
        cached = 0 if self.prompt_includes_cache else read + written
        return Usage(prompt + cached, read, written, output, long)

    def find(self, reply: bytes) -> Usage:
        """From the raw bytes of a reply, streamed or not. A later count overrides an earlier."""
        pattern = f'"({"|".join(self._names)})" ?: ?([0-9]{{1,12}})'.encode()
        return self.read({name.decode(): int(count) for name, count in re.findall(pattern, reply)})

    @property
    def _names(self) -> tuple[str, ...]:
        return self.prompt, self.cache_read, self.cache_write, self.output, self.long_write
