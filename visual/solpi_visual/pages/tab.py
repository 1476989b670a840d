"""A page that is open in the browser, loaded and still."""

import asyncio
import base64
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib.resources import files
from typing import TYPE_CHECKING, Any, Self

from solpi import SolpiError
from solpi.toolkit.errors import describe
from solpi_visual.pages.browser import chromium
from solpi_visual.pages.page_map import FAILED, Response, Window

if TYPE_CHECKING:
    from playwright.async_api import BrowserContext, Request, Route

Server = Callable[[str], Response | None]
"""Answers a URL, or leaves it to the network."""
_QUIET, _MAX_WAIT = 0.1, 5
_SCRIPTS = "page.js", "styles.js", "layout.js"


class Tab:
    def __init__(self, window: Window, timeout: float, offline: bool = False) -> None:
        self.window, self._timeout, self._offline = window, timeout, offline
        self.problems: list[str] = []
        self._context: BrowserContext | None = None
        self._pending: set[Request] = set()
        self._finished: list[Request] = []
        self._failed: list[str] = []

    def open(self, url: str, serve: Server) -> str:
        """Return the URL at which the page ended up."""
        self._serve = serve
        return chromium().run(self._open(url), self._timeout)

    def call(self, function: str, *arguments: Any) -> Any:
        """Call a function of our scripts. Playwright passes one string far faster than a list."""
        script = f"async a => JSON.stringify(await __solpi.{function}(...JSON.parse(a)) ?? null)"
        work = self._page.evaluate(script, json.dumps(arguments))
        return json.loads(chromium().run(work, self._timeout))

    def screenshot(self, box: Sequence[float]) -> bytes:
        """A PNG of `box`, which is in CSS pixels and may reach beyond the window."""
        left, top, right, bottom = box
        clip = {"x": left, "y": top, "width": right - left, "height": bottom - top}
        options = {
            "clip": clip | {"scale": 1},
            "captureBeyondViewport": bottom > self.window.height,
            "optimizeForSpeed": True,
        }
        work = self._devtools.send("Page.captureScreenshot", options)
        return base64.b64decode(chromium().run(work, self._timeout)["data"])

    def resize(self, window: Window) -> None:
        self.window = window
        chromium().run(self._emulate(), self._timeout)

    def open_shadow_roots(self) -> None:
        chromium().run(self._open_shadow_roots(), self._timeout)

    def responses(self) -> dict[str, Response]:
        return chromium().run(self._responses(), self._timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._context:
            with suppress(SolpiError):
                chromium().run(self._context.close(), 10)

    async def _open(self, url: str) -> str:
        self._context = context = await (await chromium().browser()).new_context(
            no_viewport=True, offline=self._offline, service_workers="block", accept_downloads=False
        )
        await context.add_init_script(_script())
        await context.route("**/*", self._answer)
        if self._offline:
            await context.route_web_socket("**/*", lambda socket: None)
        self._page = page = await context.new_page()
        self._devtools = await context.new_cdp_session(page)
        await self._emulate()
        page.on("request", lambda request: self._pending.add(request))
        page.on("requestfinished", self._on_end)
        page.on("requestfailed", self._on_end)
        page.on(
            "pageerror", lambda error: self.problems.append(f"a script failed: {error.message}")
        )
        await page.goto(url, timeout=0)
        with suppress(TimeoutError):  # A stream of events never ends.
            await asyncio.wait_for(self._quiet(), _MAX_WAIT)
        await page.evaluate("__solpi.settle()")
        return page.url

    async def _open_shadow_roots(self) -> None:
        send = self._devtools.send

        async def adopt(root: dict[str, Any]) -> None:
            found = await send("DOM.resolveNode", {"backendNodeId": root["backendNodeId"]})
            built_in = json.dumps(root["shadowRootType"] == "user-agent")
            script = f"function () {{ top.__solpi.adopt(this, {built_in}) }}"
            await send(
                "Runtime.callFunctionOn",
                {"objectId": found["object"]["objectId"], "functionDeclaration": script},
            )

        document = await send("DOM.getDocument", {"depth": -1, "pierce": True})
        await send("DOM.disable")  # Else it reports each change of a style.
        await asyncio.gather(*map(adopt, _shadow_roots(document["root"])))

    async def _emulate(self) -> None:
        size = {"width": self.window.width, "height": self.window.height}
        await self._devtools.send(
            "Emulation.setDeviceMetricsOverride",
            size | {"deviceScaleFactor": self.window.ratio, "mobile": False},
        )

    async def _answer(self, route: "Route") -> None:
        try:
            found = self._serve(route.request.url)
        except (SolpiError, OSError) as error:  # Else the request would wait for ever.
            self.problems.append(describe(error))
            return await route.abort()
        if not found:
            return await route.continue_()
        headers = {"content-type": found.media_type, "access-control-allow-origin": "*"}
        return await route.fulfill(status=found.status, headers=headers, body=found.body)

    def _on_end(self, request: "Request") -> None:
        self._pending.discard(request)
        if request.failure:
            self._failed.append(request.url)
            self.problems.append(f"{request.url} did not load ({request.failure})")
        elif not request.redirected_to:
            self._finished.append(request)

    async def _quiet(self) -> None:
        """Wait for what scripts fetch after the load event."""
        ended = -1
        while self._pending or ended != len(self._finished):
            ended = len(self._finished)
            await asyncio.sleep(_QUIET)

    async def _responses(self) -> dict[str, Response]:
        from playwright.async_api import Error

        found = dict.fromkeys(self._failed, FAILED)
        for last in list(self._finished):
            with suppress(Error):  # The browser keeps no body from before a navigation.
                if response := await last.response():
                    kind = response.headers.get("content-type", "")
                    kept = self._serve(last.url) or Response(
                        await response.body(), kind, response.status
                    )
                    request: Request | None = last
                    while request:
                        found[request.url], request = kept, request.redirected_from
        return found


def _shadow_roots(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    nodes = [document]
    while nodes:
        node = nodes.pop()
        if "shadowRootType" in node:
            yield node
        nodes += [*node.get("children", ()), *node.get("shadowRoots", ())]
        nodes += filter(None, [node.get("contentDocument")])


def _script() -> str:
    texts = ((files(__package__) / name).read_text() for name in _SCRIPTS)
    return f"(() => {{{''.join(texts)}}})()"
