"""What solpi must know of an API in order to call it and to price it."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from solpi.core.pricing import Terms
from solpi.core.sight import Sight
from solpi.core.transcript import Extent

if TYPE_CHECKING:
    from pydantic_ai.models import Model

Json = dict[str, Any]


class Api:
    name: ClassVar[str]
    """What stands before the colon in a model's name."""
    key_names: ClassVar[tuple[str, ...]]
    """The environment variables that may hold its key."""
    terms: ClassVar[Terms] = Terms()
    family: ClassVar[str]
    """A pattern for how the names of its provider's own models start."""
    cache_fields: ClassVar[tuple[str, ...]] = ()
    """What solpi adds for the cache's sake that a compatible server may not know."""
    sights: ClassVar[Mapping[str, Sight]] = {}
    """How large an image each model sees, by a pattern for its name. The first match counts."""

    def sight(self, model: str) -> Sight | None:
        return next((seen for name, seen in self.sights.items() if re.search(name, model)), None)

    def takes_breakpoints(self, name: str) -> bool:
        """Whether a model caches only where it is told to. Others find any prefix by themselves."""
        return False

    def refuses_cache(self, status: int, error: str) -> bool:
        return status in (400, 422) and any(field in error for field in self.cache_fields)

    def model(self, name: str, key: str, base_url: str | None) -> "Model":
        """An SDK takes a second or more to import, so each is imported only here."""
        raise NotImplementedError

    def settings(self, profile: Mapping[str, Any], effort: str | None) -> Json:
        """Its own additions to pydantic-ai's model settings."""
        return {}

    def cache_settings(self, lasting: Extent | None) -> Json:
        """Further additions, for a request that is to be cached."""
        return {}
