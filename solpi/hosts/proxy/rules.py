"""Which requests the proxy takes, and which headers go with them."""

import re
from collections.abc import Iterable, Mapping

from solpi.agents.product import TARGET_HEADER
from solpi.providers.apis import WIRE_APIS
from solpi.providers.wire import WireApi

SUBSCRIPTION = (
    "this is a subscription login, and the proxy is for API keys only. "
    "`solpi replay` and `solpi mcp` work with a subscription."
)
_OF_BODY = {"content-length", "content-encoding"}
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


def forwarded(headers: Mapping[str, str]) -> dict[str, str]:
    """Without those that describe the body, which may change."""
    dropped = _ONE_HOP | _OF_BODY | {TARGET_HEADER}
    return {name: value for name, value in headers.items() if name not in dropped}


def returned(headers: Iterable[tuple[bytes, bytes]], decoded: bool) -> list[tuple[bytes, bytes]]:
    dropped = _ONE_HOP | (_OF_BODY if decoded else set())
    return [(name, value) for name, value in headers if name.decode().lower() not in dropped]
