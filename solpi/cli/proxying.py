"""One run of the proxy from the command line, alone or around an agent."""

import dataclasses
import logging
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from solpi.agents import PRODUCTS
from solpi.agents.product import Detour, Launch
from solpi.cli.choose import choose_pipeline
from solpi.cli.output import emit_json, say
from solpi.cli.signals import passed_on
from solpi.config.definition import Definition
from solpi.hosts.abilities import PROXY
from solpi.hosts.conversation.exchange import services_of
from solpi.hosts.conversation.pool import Conversations
from solpi.hosts.plugins.calls import PROXIED
from solpi.hosts.problems import logger
from solpi.hosts.proxy import routes, rules
from solpi.hosts.proxy.server import Proxy, serving
from solpi.providers.apis import WIRE_APIS
from solpi.system.shell import search_path

_UNUSED = (
    "the proxy saw no model request. If the agent did use a model, it went another way, "
    "and no stage or guard applied."
)


def run_proxy(
    agent: Sequence[str],
    port: int,
    upstream: str | None,
    observe: bool,
    pipeline: str | None,
    as_json: bool,
) -> int:
    definition = choose_pipeline(pipeline)
    conversations = Conversations(definition, stored=not observe)
    # An agent that we start would otherwise have used the server that its environment names.
    proxy = Proxy(conversations, routes.upstreams(upstream, from_environment=bool(agent)), observe)
    _say_what_cannot_act(definition, observe)
    if not agent and not shutil.which("solpi"):
        say("solpi: put `solpi` on the agent's PATH, or it cannot recall anything.", err=True)
    # An agent owns the screen, so under one the problems wait for the end.
    with _problems_said(at_once=not agent), serving(proxy, port) as url:
        say(f"solpi: proxy at {url}", err=True)
        detour = partial(Detour, url, proxy.routes.add, has_upstream=bool(upstream))
        code = _around(agent, detour, observe) if agent else _until_stopped(proxy)
    if proxy.subscription_seen.is_set():
        say(f"solpi: {rules.SUBSCRIPTION}", err=True)
    elif not proxy.model_request_seen.is_set():
        say(f"solpi: {_UNUSED}", err=True)
    _say_saving(proxy, observe, as_json)
    return code


def _say_saving(proxy: Proxy, observe: bool, as_json: bool) -> None:
    counts, change = proxy.counts, proxy.conversations.cost_change
    if as_json:
        emit_json(dataclasses.asdict(counts) | {"cost_change": change, "observed": observe})
    elif change is not None:
        verb = "would have changed" if observe else "changed"
        pings = f", and {counts.pings} to keep the cache alive" if counts.pings else ""
        say(
            f"solpi: {counts.requests} requests{pings}; the pipeline {verb} "
            f"their estimated cost by {change:+.1%}, net of rewrites and recalls.",
            err=True,
        )


class _Problems(logging.Handler):
    """Says each logged problem once."""

    def __init__(self, at_once: bool) -> None:
        super().__init__(logging.WARNING)
        self.at_once, self.seen = at_once, dict[str, None]()

    def emit(self, record: logging.LogRecord) -> None:
        if (problem := record.getMessage()) not in self.seen and self.at_once:
            say(f"solpi: {problem}", err=True)
        self.seen[problem] = None


@contextmanager
def _problems_said(at_once: bool) -> Iterator[None]:
    problems = _Problems(at_once)
    logger.addHandler(problems)
    try:
        yield
    finally:
        logger.removeHandler(problems)
        for problem in () if at_once else problems.seen:
            say(f"solpi: {problem}", err=True)


def _say_what_cannot_act(definition: Definition, observe: bool) -> None:
    pipeline = definition.start(services=services_of(None))
    notes = PROXY.gaps(definition)
    if needy := [bound.id for bound in pipeline.stages if "recall" in bound.stage.needs]:
        notes.append(f"{', '.join(needy)} act only if the agent has a shell to recall with")
    if observe:
        notes.append("observing only; guards do not apply")
    for note in notes:
        say(f"solpi: {note}", err=True)


def _around(agent: Sequence[str], detour_in: Callable[[Path], Detour], observe: bool) -> int:
    program, *arguments = agent
    with tempfile.TemporaryDirectory() as scratch:
        product, detour = PRODUCTS.get(Path(program).name), detour_in(Path(scratch))
        launch = product.launch(arguments, detour) if product else Launch(arguments)
        if launch.notice:
            say(f"solpi: {launch.notice}", err=True)
        command = [program, *launch.arguments]
        environment = _environment(detour.url) | launch.environment
        environment |= {} if observe else {PROXIED: "1"}
        with subprocess.Popen(command, env=environment) as process, passed_on(process):
            code = process.wait()
    return code if code >= 0 else 128 - code


def _environment(url: str) -> dict[str, str]:
    urls = {api.url_variable: url + api.url_suffix for api in WIRE_APIS.values()}
    # Or an HTTP proxy that is set for the agent would be sent these requests, keys and all.
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    exempt = exempt if exempt == "*" else ",".join(filter(None, [exempt, "127.0.0.1"]))
    return os.environ | urls | {"PATH": search_path(), "no_proxy": exempt, "NO_PROXY": exempt}


def _until_stopped(proxy: Proxy) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        proxy.subscription_seen.wait()
        return 1
    return 0
