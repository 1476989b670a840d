"""One warm Chromium for the whole process, behind blocking calls that any thread can make."""

import asyncio
import atexit
import os
import threading
from collections.abc import Coroutine
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar

from solpi import SolpiError
from solpi.toolkit.shell import environment_without_keys
from solpi_visual.renderers.renderer import RenderError, cause_in, program

if TYPE_CHECKING:
    from playwright.async_api import Browser, Playwright

T = TypeVar("T")
_NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_FLAGS = ["--disable-gpu", "--disable-lcd-text", "--force-color-profile=srgb"]


class Chromium:
    def __init__(self) -> None:
        self._loop, self._starting = asyncio.new_event_loop(), asyncio.Lock()
        self._driver: Playwright | None = None
        self._browser: Browser | None = None
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        atexit.register(self._stop)

    def run(self, work: Coroutine[Any, Any, T], timeout: float) -> T:
        from playwright.async_api import Error

        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result(timeout)
        except TimeoutError:
            raise RenderError(f"the page did not answer within {timeout:g} s") from None
        except Error as error:
            raise RenderError(f"Chromium failed: {cause_in(error.message)}") from None
        finally:
            future.cancel()

    async def browser(self) -> "Browser":
        from playwright.async_api import async_playwright

        async with self._starting:
            self._driver = self._driver or await async_playwright().start()
            if not (self._browser and self._browser.is_connected()):
                self._browser = await self._driver.chromium.launch(
                    executable_path=executable(),
                    args=_FLAGS,
                    env=dict(environment_without_keys()),
                    chromium_sandbox=os.geteuid() != 0,  # It refuses to start so as root.
                    handle_sigint=False,
                )
            return self._browser

    def _stop(self) -> None:
        if self._driver:
            with suppress(SolpiError):
                self.run(self._driver.stop(), 5)


def executable() -> str:
    """The user's browser. Raises if it or Playwright is missing, and says what mends that."""
    if not find_spec("playwright") or not find_spec("tinycss2"):
        raise SolpiError("web pages need the extra `web`: pip install playwright tinycss2")
    try:
        return program(*_NAMES)
    except SolpiError as error:
        mend = "`sudo apt install chromium`, or `brew install --cask google-chrome`"
        raise SolpiError(f"{error}. To install it: {mend}") from None


@cache
def chromium() -> Chromium:
    executable()
    return Chromium()
