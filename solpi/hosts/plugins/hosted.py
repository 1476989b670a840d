"""One session of another agent. From `setup` on, each method answers the event of its name."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any

from solpi.agents import VOCABULARY
from solpi.config.definition import Definition
from solpi.core.content import shown_text
from solpi.core.transcript import Call, Notice, Part, Usage
from solpi.hosts.conversation.storage import open_session
from solpi.hosts.conversation.tree import Branch, Tree
from solpi.hosts.plugins.calls import Calls, flattened, is_proxied
from solpi.hosts.plugins.following import Following
from solpi.hosts.plugins.formats import Format
from solpi.hosts.problems import log_problems
from solpi.hosts.replay.ways import WAYS
from solpi.pipeline.pipeline import Pipeline
from solpi.providers.anthropic import Messages
from solpi.providers.api import Json
from solpi.providers.claude_cache import for_an_hour
from solpi.providers.content import call_of
from solpi.providers.questions import answer
from solpi.providers.tariffs import tariff_by_name
from solpi.session import recall
from solpi.session.records import Added, Measured, Pinged, Started
from solpi.session.store import WIRE_PREFIX, Session
from solpi.stage import Services
from solpi.system.files import Files
from solpi.system.shell import Shell


class Hosted:
    def __init__(
        self, definition: Definition, root: Path, format: Format, session: str, model: str
    ) -> None:
        self._definition, self._format, self._model = definition, format, model
        self._vocabulary = VOCABULARY.with_roles(definition.settings.roles)
        permissions = definition.permissions(ask=self._is_approved)
        self._shell = Shell(root, permissions)
        self._services = Services(self._shell, Files(root, permissions, definition.files), answer)
        self._branch = _newest_branch(f"{format.agent} {session}")
        self.pipeline = self._start(self._branch, self._services)
        self.pipeline.ahead = {}
        guards = definition.guards_digest
        self._take_up(Started(str(root), model=model, guards=guards, agent=format.agent))
        self.save()
        self._following = Following(self.pipeline, self._branch, format, self._vocabulary)
        self._calls = {False: Calls(self.pipeline, self._vocabulary)}
        self._messages: list[Json] = []
        self._guarded: set[int] = set()
        self._approved: list[str] = []
        self._wanted: str | None = None

    def _start(self, session: Session, services: Services) -> Pipeline:
        settings = self._definition.settings
        return self._definition.start(
            session,
            services=services,
            tariff=tariff_by_name(self._model, settings.prices),
            policy=WAYS["plugin"].policy(settings.planner),
            plan_tools=False,
            anchors=False,
            sizes=False,
            listener=log_problems,
        )

    def _take_up(self, started: Started) -> None:
        records = self.pipeline.session.records
        earlier = next((r for r in reversed(records) if isinstance(r, Started)), None)
        if earlier and earlier.guards != started.guards:
            self.pipeline.guard_again()
        if not earlier or earlier.replace(at="", time=0) != started:
            self.pipeline.log(started)

    def _calls_of(self, sub_agent: bool) -> Calls:
        """A sub-agent has a history of its own, and may have no way to recall."""
        if sub_agent not in self._calls:
            services = dataclasses.replace(self._services, recall=None)
            self._calls[True] = Calls(self._start(Session(), services), self._vocabulary)
        return self._calls[sub_agent]

    def _is_approved(self, action: str) -> bool:
        if action not in self._approved:
            self._wanted = action
        return action in self._approved

    def save(self) -> None:
        self._branch.save(durable=False)

    def close(self) -> None:
        self._shell.close()
        self._branch.tree.session.close()

    def setup(self) -> Json:
        """The prompt, and the one tool. Any other comes through MCP, which the agent controls."""
        tool = self.pipeline.tools.get(recall.TOOL_NAME)
        hides = any("recall" in bound.stage.needs for bound in self.pipeline.stages)
        return {
            "prompt": self.pipeline.setup.system,
            "tool": tool.spec if tool and hides and not is_proxied() else None,
        }

    def call(self, call: Json, sub_agent: bool = False, approved: list[str] | None = None) -> Json:
        """With a refusal comes any question whose answer could lift it."""
        self._approved, self._wanted = approved or [], None
        return {"deny": self._calls_of(sub_agent).refusal(_call(call)), "ask": self._wanted}

    def result(
        self, call: Json, content: Any, failed: bool, last: bool, sub_agent: bool = False
    ) -> Json:
        result = self._calls_of(sub_agent).result(_call(call), content, failed, last)
        return {"content": self._format.blocks(result, content)}

    def recall(self, args: Json) -> Json:
        parts = tuple(self.pipeline.run(Call("", recall.TOOL_NAME, args)))
        shown = Notice("", tuple(part.replace(text=part.shown) for part in parts))
        failure = shown_text(parts) if any(part.failed for part in parts) else None
        return {"content": self._format.blocks(shown, []), "failure": failure}

    def guard(self, text: str, from_user: bool) -> Json:
        """For a text that is no tool's result."""
        if is_proxied() or hash(text) in self._guarded:  # An agent may hand one over twice.
            return {"text": text}
        guards = self.pipeline.guards
        text = (
            guards.text(text, "user")
            if from_user
            else guards.result(Part(text, unclassified=True))[0].text
        )
        self._guarded.add(hash(text))
        return {"text": text}

    def message(self) -> Json:
        """What the stages add to the user's message."""
        added = Notice("", tuple(self.pipeline.additions("after_message")))
        return {"content": self._format.blocks(flattened(added), [])}

    def history(
        self, same: int, rest: list[Json], then: str = "", asides: Json | None = None
    ) -> Json:
        """The first `same` messages are those of the last call."""
        self._messages = self._messages[:same] + rest
        if is_proxied():
            return {"messages": list(range(len(self._messages)))}
        self._following.follow(self._messages)
        if then == "rewrite":
            self._following.take_in(asides or {})
            return {"messages": self._following.rewritten()}
        due = then == "ask" and self._following.rewrite_is_due()
        return {"due": due, "cold_after": self.pipeline.tariff.terms.ttl}

    def settings(self, body: Json) -> Json:
        """Those of a request to Anthropic, with what it must carry once its history is edited."""
        if not self.pipeline.history.last_edit:
            return {}
        body, headers = Messages().after_edits(body, {})
        betas = headers.get("anthropic-beta")
        return {"thinking": body["thinking"], "betas": betas.split(",")} if betas else {}

    def usage(self, usage: Json) -> Json:
        """Of the request that the last history was for."""
        used, tariff = self._format.usage.read(usage), self.pipeline.tariff
        if used.long_write and tariff.terms.lifetimes:
            self.pipeline.tariff = for_an_hour(tariff)
        if used.prompt and not is_proxied():
            self.pipeline.log(Measured(used))
        return {}

    def ping(self) -> Json:
        """The agent keeps its cache warm, as it would with no pipeline."""
        self.pipeline.log(Pinged(Usage(), None, ours=False))
        return {}


def _call(given: Json) -> Call:
    return call_of(given["id"], given["name"], given["input"])


def _newest_branch(key: str) -> Branch:
    session = open_session(WIRE_PREFIX + hashlib.sha256(key.encode()).hexdigest()[:20])
    branch = Branch(Tree(session))
    branch.move_to(next((r.key for r in reversed(session.records) if isinstance(r, Added)), ""))
    return branch
