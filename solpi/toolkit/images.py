"""Decode image files as a viewer shows them, and encode them for a model."""

from solpi.system.images import (
    MAX_PIXELS,
    NotAnImage,
    decode,
    encode_png,
    flatten,
    identify,
    in_srgb,
)

__all__ = ["MAX_PIXELS", "NotAnImage", "decode", "encode_png", "flatten", "identify", "in_srgb"]
