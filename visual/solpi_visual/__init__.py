"""Visual tools for agents: `magnify` and `compare`, as functions, tools and commands."""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from solpi_visual.comparison import compare
    from solpi_visual.crops import magnify

__all__ = ["compare", "magnify"]
_HOMES = {"compare": "comparison", "magnify": "crops"}


def __getattr__(name: str) -> Any:
    """Each function is imported when first used, so that no command pays for another's."""
    if name not in _HOMES:
        raise AttributeError(name)
    return pkgutil.resolve_name(f"solpi_visual.{_HOMES[name]}:{name}")
