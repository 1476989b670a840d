"""Which requests the proxy takes, where they go, and which headers go with them."""

import os
import re
from collections.abc import Iterable, Mapping

from starlette.requests import Request

from solpi.core.errors import InputError
from solpi.core.options import check_endpoint
from solpi.providers.apis import WIRE_APIS
from solpi.providers.openai import Responses
from solpi.providers.wire import WireApi

SUBSCRIPTION = (
    "this is a subscription login, and the proxy is for API keys only. "
    "`solpi replay` and `solpi mcp` work with a subscription."
)
_ONE_HOP = {
    "host",
    "connection",
    "keep-alive",
    "transfer-encoding",
    "te",
    "upgrade",
    "expect",
    "proxy-authorization",
}


def refusal(headers: Mapping[str, str]) -> str | None:
    # Any web page can post to loopback, or point a name of its own at it.
    if "origin" in headers or "sec-fetch-site" in headers:
        return "requests from a browser are refused"
    if not re.fullmatch(r"(127\.0\.0\.1|localhost)(:\d+)?", headers.get("host", "")):
        return "the Host header must be 127.0.0.1 or localhost"
    return SUBSCRIPTION if any(api.is_subscription(headers) for api in WIRE_APIS.values()) else None


def api_at(method: str, path: str) -> WireApi | None:
    """The API of a request that carries a history. Counting its tokens sends it out too."""
    for api in WIRE_APIS.values():
        if method == "POST" and path.rstrip("/").endswith((api.billed_path, *api.unbilled_paths)):
            return api
    return None


def upstreams(named: str | None, *, from_environment: bool) -> dict[str, str]:
    """Each provider's server: the named one, else the one its SDK would use, else its own."""
    if named:
        try:
            check_endpoint(named)
        except ValueError as error:
            raise InputError(f"the upstream is not valid: {error}") from None
    environment = os.environ if from_environment else {}
    return {
        api.provider: named or environment.get(api.url_variable) or api.origin
        for api in WIRE_APIS.values()
    }


def target(request: Request, upstreams: Mapping[str, str]) -> str:
    claiming = (api for api in WIRE_APIS.values() if api.claims(request.url.path, request.headers))
    base = upstreams[next(claiming, Responses).provider].rstrip("/")
    path, query = request.scope["raw_path"].decode(), request.scope["query_string"].decode()
    base = base.removesuffix("/v1") if path.startswith("/v1/") else base
    return f"{base}/{path.lstrip('/')}" + (f"?{query}" if query else "")


def forwarded(headers: Mapping[str, str]) -> dict[str, str]:
    return {k: v for k, v in headers.items() if k not in _ONE_HOP and k != "content-length"}


def returned(headers: Iterable[tuple[bytes, bytes]], decoded: bool) -> list[tuple[bytes, bytes]]:
    dropped = _ONE_HOP | ({"content-length", "content-encoding"} if decoded else set())
    return [(name, value) for name, value in headers if name.decode().lower() not in dropped]
