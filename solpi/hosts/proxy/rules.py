"""Which requests the proxy takes, where they go, and which headers go with them."""

import re
from collections.abc import Iterable, Mapping

from starlette.requests import Request

PROVIDERS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com"}
SUBSCRIPTION = (
    "this is a subscription login, and the proxy is for API keys only. "
    "`solpi replay` and `solpi mcp` work with a subscription."
)
_APIS = {
    "anthropic": re.compile(r"/v1/messages(/count_tokens)?/?$"),
    "openai": re.compile(r"/responses(/compact|/input_tokens)?/?$"),
    "openai-chat": re.compile(r"/chat/completions/?$"),
}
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
    token = headers.get("authorization", "") + headers.get("x-api-key", "")
    return SUBSCRIPTION if "sk-ant-oat" in token or "chatgpt-account-id" in headers else None


def api_of(method: str, path: str) -> str | None:
    """The API of a request that carries a history. Counting its tokens sends it out too."""
    return next((api for api, end in _APIS.items() if method == "POST" and end.search(path)), None)


def is_billed(path: str) -> bool:
    return not path.rstrip("/").endswith(("_tokens", "/compact"))


def target(request: Request, upstreams: Mapping[str, str]) -> str:
    anthropic = "anthropic-version" in request.headers or request.url.path.startswith(
        ("/v1/messages", "/api/")
    )
    base = upstreams["anthropic" if anthropic else "openai"].rstrip("/")
    path, query = request.scope["raw_path"].decode(), request.scope["query_string"].decode()
    base = base.removesuffix("/v1") if path.startswith("/v1/") else base
    return f"{base}/{path.lstrip('/')}" + f"?{query}" * bool(query)


def forwarded(headers: Mapping[str, str]) -> dict[str, str]:
    return {k: v for k, v in headers.items() if k not in _ONE_HOP and k != "content-length"}


def returned(headers: Iterable[tuple[bytes, bytes]], decoded: bool) -> list[tuple[bytes, bytes]]:
    dropped = _ONE_HOP | ({"content-length", "content-encoding"} if decoded else set())
    return [(name, value) for name, value in headers if name.decode().lower() not in dropped]
