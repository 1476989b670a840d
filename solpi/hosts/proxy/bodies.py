"""Read a request's body, compressed or not, within a limit."""

import gzip
import io
import zlib

import zstandard
from starlette.requests import Request

from solpi.core.errors import InputError
from solpi.hosts.conversation.conversation import Unreadable

MAX_BODY_BYTES = 512 * 2**20
_TOO_LARGE = f"the request is larger than {MAX_BODY_BYTES >> 20} MiB"


async def received(request: Request) -> bytes:
    chunks, size = [], 0
    async for chunk in request.stream():
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_BODY_BYTES:
            raise InputError(_TOO_LARGE)
    return b"".join(chunks)


def decompressed(data: bytes, encoding: str) -> bytes:
    if (encoding := encoding.strip().lower()) in ("", "identity"):
        return data
    if encoding not in ("zstd", "gzip"):
        raise Unreadable(f"its content encoding is {encoding:.40}, and not zstd or gzip")
    opener = zstandard.open if encoding == "zstd" else gzip.open
    try:
        with opener(io.BytesIO(data), "rb") as file:
            data = file.read(MAX_BODY_BYTES + 1)
    except (zstandard.ZstdError, zlib.error, OSError, EOFError) as error:
        raise Unreadable(f"it is not valid {encoding}: {error}") from None
    if len(data) > MAX_BODY_BYTES:
        raise InputError(_TOO_LARGE)
    return data
