"""Word an error for whoever caused it."""

from solpi.core.errors import describe, suggest

__all__ = ["describe", "suggest"]
