"""Open a stored session, new or resumed, with the model, pipeline and limits that apply to it.

A run's options come first, then a resumed session's choices, then the pipeline file's.
"""

import dataclasses
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from solpi.config.definition import Definition
from solpi.config.language import PipelineFile
from solpi.config.loader import Consent, choose
from solpi.config.locate import presets, project_root
from solpi.core.errors import InputError
from solpi.core.options import check_endpoint
from solpi.core.pricing import Prices
from solpi.core.schema import schema_of, violations, without_nulls
from solpi.core.transcript import Image
from solpi.hosts.loop.agent import Agent, Model
from solpi.hosts.loop.start import Observer, start_agent
from solpi.providers.apis import api_of
from solpi.session import stamps
from solpi.session.records import Added, Record, Started
from solpi.session.store import StoredSession
from solpi.system import disk
from solpi.system.permissions import Ask

if TYPE_CHECKING:
    from solpi.providers.client import Client


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    model: str | Model | None = None
    """`PROVIDER:NAME`, or an object that answers in place of a provider."""
    base_url: str | None = None
    effort: str | None = None
    pipeline: str | Path | None = None
    project: str | Path | None = None
    resume: str | None = None
    yes: bool = False
    handed_off: bool = False
    max_requests: int | None = None
    max_cost: float | None = None
    max_time: float | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.model, str | None) or hasattr(self.model, "reply")):
            raise InputError("the model must be PROVIDER:NAME, or an object with `reply`")
        try:
            if isinstance(self.model, str):
                api_of(self.model)
        except ValueError as error:
            raise InputError(f"the model is not valid: {error}") from None
        try:
            if self.base_url is not None:
                check_endpoint(self.base_url)
        except ValueError as error:
            raise InputError(f"the base URL is not valid: {error}") from None
        settings = without_nulls({"effort": self.effort, "limits": self.limits})
        if wrong := [each.message for each in violations(settings, schema_of(PipelineFile))]:
            raise InputError("; ".join(wrong))

    @property
    def limits(self) -> dict[str, Any]:
        return _given(requests=self.max_requests, cost=self.max_cost, seconds=self.max_time)


@dataclass(frozen=True)
class Opened:
    agent: Agent
    session: StoredSession
    definition: Definition
    root: Path


@contextmanager
def opened(
    options: RunOptions, consent: Consent, ask: Ask | None, observer: Observer
) -> Iterator[Opened]:
    session = StoredSession.open(options.resume) if options.resume else StoredSession.create()
    with ExitStack() as stack:
        stack.callback(session.close)
        stack.callback(_discard_if_unused, session)
        stamps.changed(session.path)  # Settles those of a hand-off that was killed.
        started = _choices(options, session.records)
        root = Path(started.root)
        definition = choose(root, options.pipeline, consent, started.pipeline)
        if options.pipeline:
            named = (
                definition.path.stem if definition.path in presets().values() else definition.path
            )
            started = started.replace(pipeline=str(named))
        definition = _overridden(definition, started, options.limits)
        if isinstance(model := options.model, str | None):
            model = stack.enter_context(closing(_client(definition.settings, observer)))
        agent = start_agent(
            definition,
            model,
            root,
            session,
            yes=options.yes,
            ask=ask,
            handed_off=options.handed_off,
            observer=observer,
        )
        stack.enter_context(agent)
        if options.resume and started.guards != definition.guards_digest:
            agent.pipeline.guard_again()
        agent.pipeline.log(started.replace(pid=os.getpid(), guards=definition.guards_digest))
        yield Opened(agent, session, definition, root)


def read_image(path: str | Path) -> Image:
    from solpi.system.images import decode, identify

    data = disk.read_file(Path(path))
    decode(data, str(path))
    return identify(data)


def _choices(options: RunOptions, records: Sequence[Record]) -> Started:
    root = Path(options.project).absolute() if options.project else project_root(Path.cwd())
    last = next((r for r in reversed(records) if isinstance(r, Started)), Started(str(root)))
    if options.project and Path(last.root).resolve() != root.resolve():
        raise InputError(f"that session works in {last.root}, not in {root}")
    if not Path(last.root).is_dir():
        raise InputError(f"the session's project, {last.root}, is not a folder or no longer exists")
    model = options.model if isinstance(options.model, str) else None
    if _switches_provider(last.model, model):
        last = last.replace(base_url=None)
    return last.replace(**_given(model=model, base_url=options.base_url, effort=options.effort))


def _overridden(definition: Definition, started: Started, limits: dict[str, Any]) -> Definition:
    settings = definition.settings
    changes = _given(model=started.model, base_url=started.base_url, effort=started.effort)
    changes["limits"] = replace(settings.limits, **limits)
    if settings.model and started.model not in (None, settings.model):
        changes["prices"] = Prices()  # Another model's prices would make a cost limit meaningless.
    if _switches_provider(settings.model, started.model):
        changes["base_url"] = started.base_url
    return dataclasses.replace(definition, settings=replace(settings, **changes))


def _switches_provider(old: str | None, new: str | None) -> bool:
    """If so, the old server is dropped: one provider's key must not go to another's."""
    return bool(old and new and old.partition(":")[0] != new.partition(":")[0])


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _client(settings: PipelineFile, observer: Observer) -> "Client":
    if not settings.model:
        raise InputError(
            "choose a model: --model anthropic:claude-sonnet-5-6, or `model:` in solpi.yaml"
        )
    from solpi.providers.client import Client

    return Client(settings.model, settings.base_url, settings.effort, observer.text, observer.retry)


def _discard_if_unused(session: StoredSession) -> None:
    """A run that failed to start must not pass for the last session."""
    if not any(isinstance(record, Added) for record in session.records):
        shutil.rmtree(session.path)
