"""Where a request goes: to the server that its agent would have sent it to."""

import os
import secrets
from collections.abc import Mapping

from starlette.requests import Request

from solpi.agents.product import TARGET_HEADER
from solpi.core.errors import InputError
from solpi.core.options import check_endpoint
from solpi.providers.apis import WIRE_APIS
from solpi.providers.openai import Responses

_VIA = "/via/"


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


class Routes:
    def __init__(self, upstreams: Mapping[str, str]) -> None:
        self._upstreams = upstreams
        self._servers: dict[str, str | None] = {}

    def add(self, server: str | None) -> str:
        """A path that stands for that base URL. With None, each request names its own URL."""
        # It cannot be guessed, or anyone on the machine could have the proxy call anywhere.
        self._servers[name := secrets.token_hex(12)] = server
        return _VIA + name

    def target(self, request: Request) -> str:
        path, query = request.scope["raw_path"].decode(), request.scope["query_string"].decode()
        if not path.startswith(_VIA):
            base = self._of_provider(request).rstrip("/")
            base = base.removesuffix("/v1") if path.startswith("/v1/") else base
        else:
            name, _, path = path.removeprefix(_VIA).partition("/")
            if name not in self._servers:
                raise InputError("this URL belongs to another run of the proxy")
            if (server := self._servers[name]) is None:
                return request.headers[TARGET_HEADER]
            base = server.rstrip("/")
        return f"{base}/{path.lstrip('/')}" + (f"?{query}" if query else "")

    def _of_provider(self, request: Request) -> str:
        apis = (api for api in WIRE_APIS.values() if api.claims(request.url.path, request.headers))
        return self._upstreams[next(apis, Responses).provider]
