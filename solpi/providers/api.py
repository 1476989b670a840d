"""What solpi must know of an API in order to call it and to price it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from solpi.core.pricing import Terms

if TYPE_CHECKING:
    from pydantic_ai.models import Model

Json = dict[str, Any]


class Api:
    name: ClassVar[str]
    """What stands before the colon in a model's name."""
    key_names: ClassVar[tuple[str, ...]]
    """The environment variables that may hold its key."""
    terms: ClassVar[Terms] = Terms()
    takes_breakpoints: ClassVar[bool] = False
    """Whether it caches only where it is told to. Other APIs find any prefix by themselves."""

    def model(self, name: str, key: str, base_url: str | None) -> "Model":
        """An SDK takes a second or more to import, so each is imported only here."""
        raise NotImplementedError

    def settings(self, profile: Mapping[str, Any], effort: str | None, breakpoints: int) -> Json:
        """Its own additions to pydantic-ai's model settings."""
        return {}
