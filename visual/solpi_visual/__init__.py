"""Visual tools for agents, as functions, tools and commands."""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from solpi_visual.comparing.comparison import compare
    from solpi_visual.comparing.magnify import magnify
    from solpi_visual.fitting.fit import fit
    from solpi_visual.renderers.renderer import Renderer, RenderError
    from solpi_visual.renderers.rendering import render
    from solpi_visual.video.frames import frames

__all__ = ["RenderError", "Renderer", "compare", "fit", "frames", "magnify", "render"]
_MODULES = {
    "RenderError": "renderers.renderer",
    "Renderer": "renderers.renderer",
    "compare": "comparing.comparison",
    "fit": "fitting.fit",
    "frames": "video.frames",
    "magnify": "comparing.magnify",
    "render": "renderers.rendering",
}


def __getattr__(name: str) -> Any:
    """Import each function on first use, so that a command loads only what it needs."""
    if name not in _MODULES:
        raise AttributeError(name)
    return pkgutil.resolve_name(f"solpi_visual.{_MODULES[name]}:{name}")
