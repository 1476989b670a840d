"""A pipeline of stages over an agent's tool stream. `__init__.pyi` lists the public names."""

import lazy_loader

__version__ = "0.1.0"

# Each name is imported when first used, so that quick commands stay quick.
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
