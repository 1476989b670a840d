"""solpi: a pipeline of stages over an agent's tool stream. These names are for writing stages."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from solpi.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        """Imported when first used, so that quick commands stay quick."""
        if name[0].isupper() or name in ("doc", "size_in_bytes", "__all__"):
            return getattr(importlib.import_module("solpi.api"), name)
        raise AttributeError(name)
