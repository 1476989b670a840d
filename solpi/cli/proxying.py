"""One run of the proxy from the command line, alone or around an agent."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from solpi.cli.choose import choose_pipeline
from solpi.cli.output import emit_json, say
from solpi.cli.signals import passed_on
from solpi.config.definition import Definition
from solpi.config.locate import project_root
from solpi.core.errors import InputError
from solpi.core.options import check_endpoint
from solpi.hosts.conversation.pool import Conversations
from solpi.hosts.proxy import rules
from solpi.hosts.proxy.exchange import services
from solpi.hosts.proxy.launch import launch
from solpi.hosts.proxy.server import Proxy, serving
from solpi.session.records import Note, Record
from solpi.system.keys import mask_keys


def run_proxy(
    agent: Sequence[str],
    port: int,
    upstream: str | None,
    observe: bool,
    pipeline: str | None,
    as_json: bool,
) -> int:
    definition = choose_pipeline(project_root(Path.cwd()), pipeline, trust=False)
    problems: dict[str, None] = {}

    def report(problem: str) -> None:
        """An agent owns the screen, so under one they wait for the end."""
        if (problem := mask_keys(problem)) not in problems and not agent:
            say(f"solpi: {problem}", err=True)
        problems[problem] = None

    def heard(record: Record) -> None:
        if isinstance(record, Note) and record.problem:
            report(f"{record.stage}: {record.text}")

    conversations = Conversations(definition, stored=not observe, listener=heard)
    proxy = Proxy(conversations, _upstreams(upstream, bool(agent)), observe, report)
    _say_what_cannot_act(definition, observe)
    if not agent and not shutil.which("solpi"):
        say("solpi: put `solpi` on the agent's PATH, or it cannot recall anything.", err=True)
    with serving(proxy, port) as url:
        say(f"solpi: proxy at {url}", err=True)
        code = _around(agent, url) if agent else _until_stopped(proxy)
    for problem in [*problems] * bool(agent) + [
        rules.SUBSCRIPTION
    ] * proxy.subscription_seen.is_set():
        say(f"solpi: {problem}", err=True)
    change = conversations.cost_change
    if as_json:
        emit_json({"requests": proxy.requests, "cost_change": change, "observed": observe})
    elif change is not None:
        verb = "would have changed" if observe else "changed"
        say(
            f"solpi: {proxy.requests} requests; the pipeline {verb} "
            f"their estimated cost by {change:+.1%}, net of rewrites and recalls.",
            err=True,
        )
    return code


def _upstreams(upstream: str | None, inherit: bool) -> dict[str, str]:
    """An agent that we start would otherwise have used the server that its environment names."""
    if upstream:
        try:
            check_endpoint(upstream)
        except ValueError as error:
            raise InputError(f"--upstream is not valid: {error}") from None
    named = {api: inherit and os.environ.get(f"{api.upper()}_BASE_URL") for api in rules.PROVIDERS}
    return {api: upstream or named[api] or url for api, url in rules.PROVIDERS.items()}


def _say_what_cannot_act(definition: Definition, observe: bool) -> None:
    pipeline = definition.start(services=services(has_shell=True))
    for stage, reason in pipeline.off.items():
        say(f"solpi: {stage} is off: {reason}", err=True)
    if needy := [step.id for step in pipeline.steps if "recall" in step.stage.needs]:
        say(
            f"solpi: {', '.join(needy)} act only if the agent has a shell to recall with.", err=True
        )
    say(
        "solpi: observing only; guards do not apply."
        if observe
        else "solpi: no tool or prompt text is added.",
        err=True,
    )


def _around(agent: Sequence[str], url: str) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        started = launch(agent, url, Path(scratch))
        if started.notice:
            say(f"solpi: {started.notice}", err=True)
        with (
            subprocess.Popen(started.command, env=started.environment) as process,
            passed_on(process),
        ):
            code = process.wait()
    return code if code >= 0 else 128 - code


def _until_stopped(proxy: Proxy) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        proxy.subscription_seen.wait()
        return 1
    return 0
