"""Visual tools for agents: `magnify`, `compare` and `frames`, as functions, tools and commands."""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from solpi_visual.comparing.comparison import compare
    from solpi_visual.magnifying.crops import magnify
    from solpi_visual.video.frames import frames

__all__ = ["compare", "frames", "magnify"]
_HOMES = {
    "compare": "comparing.comparison",
    "frames": "video.frames",
    "magnify": "magnifying.crops",
}


def __getattr__(name: str) -> Any:
    """Each function is imported when first used, so that no command pays for another's."""
    if name not in _HOMES:
        raise AttributeError(name)
    return pkgutil.resolve_name(f"solpi_visual.{_HOMES[name]}:{name}")
