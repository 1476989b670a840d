"""Save the request between an edit and its check: `then_run`, and `after` rules."""

import dataclasses
from collections.abc import Iterator
from typing import Annotated, Any

from solpi import (
    Call,
    Command,
    Context,
    Options,
    Part,
    ProjectFiles,
    Refused,
    Stage,
    Tool,
    doc,
    listed,
)
from solpi.toolkit.disk import path_matcher
from solpi.toolkit.shell import DEFAULT_TIMEOUT
from solpi.toolkit.text import strings


class Rule(Options, frozen=True):
    """Run a command whenever files change."""

    changed: Annotated[ProjectFiles | tuple[ProjectFiles, ...], doc("The files to watch.")]
    run: Annotated[Command, doc("The command, run in the project's folder.")]
    timeout: Annotated[float, doc("Seconds that it may take.", gt=0)] = 600

    def __post_init__(self) -> None:
        if not self.changed or any(p.startswith(("/", "~")) for p in listed(self.changed)):
            raise ValueError("'changed' needs patterns relative to the project, such as ./src/*.py")


class ThenRun(Options, frozen=True):
    """A shell command to run once the change is saved, such as its test."""

    command: str
    timeout: Annotated[float, doc("Seconds.", gt=0)] = DEFAULT_TIMEOUT


class Fuse(Stage):
    """Let an edit carry its own check or render, which saves a model request."""

    then_run: Annotated[bool, doc("Offer `then_run` on the write and edit tools.")] = True
    after: Annotated[
        tuple[Rule, ...], doc("Rules that fire, in order, after a reply's last call.")
    ] = ()

    needs = ("shell", "files")
    idle = "the model never used then_run, and no file of an `after` rule changed"

    def prompt(self, ctx: Context) -> str:
        lines = [
            f"Whenever your calls change {' or '.join(listed(rule.changed))}, `{rule.run}` runs by "
            "itself and its output joins the last result, so do not run it yourself."
            for rule in self.after
        ]
        if any("then_run" in tool.schema.get("properties", ()) for tool in ctx.tools.values()):
            lines.append("If a command would follow a write or edit, pass it as then_run.")
        return "\n".join(lines)

    def tools(self, tools: list[Tool], ctx: Context) -> list[Tool]:
        for rule in self.after:
            if _key(rule) not in ctx.state:
                _mark_current(rule, ctx)
        fusable = ("edit", "write") if self.then_run else ()
        return [self._fused(tool, ctx) if tool.role in fusable else tool for tool in tools]

    def _fused(self, tool: Tool, ctx: Context) -> Tool:
        def run(args: dict[str, Any]) -> Iterator[Part]:
            own = {name: value for name, value in args.items() if name != "then_run"}
            parts = list(tool.parts(own))
            yield from parts
            if args.get("then_run", {}).get("command") and not any(part.failed for part in parts):
                yield self._then_run(ThenRun(**args["then_run"]), ctx)

        return dataclasses.replace(tool.with_argument("then_run", ThenRun), run=run)

    def _then_run(self, then: ThenRun, ctx: Context) -> Part:
        rules = [rule for rule in self.after if rule.run == then.command]
        timeout = max([then.timeout, *(rule.timeout for rule in rules)])
        part = _run("then_run", then.command, timeout, ctx)
        for rule in rules:  # The model did the rule's work, so it need not be done again.
            _mark_current(rule, ctx)
        return part

    def before_call(self, call: Call, ctx: Context) -> Iterator[Part]:
        """A call that looks at what a rule makes, such as a render, must not find it stale."""
        if self.after and call.role in ("read", "other"):
            files = {ctx.files.name(text) for _, text in strings(call.args) if "." in text[-6:-1]}
            for rule in self.after:
                outputs = (name for name in files if not path_matcher(listed(rule.changed))(name))
                if any(name in rule.run for name in outputs):
                    yield from _fire(rule, ctx)

    def after_calls(self, ctx: Context) -> Iterator[Part]:
        if unfinished := ctx.state.get("running"):
            text = f"`{unfinished}` was interrupted. Its outcome is unknown; it was not run again."
            yield Part(text, failed=True)
            ctx.remember({"running": None})
        for rule in self.after:
            yield from _fire(rule, ctx)


def _fire(rule: Rule, ctx: Context) -> Iterator[Part]:
    current = ctx.files.fingerprint(listed(rule.changed))
    if current != ctx.state.get(_key(rule)):
        # Logged first: after a crash the command must not start a second time.
        ctx.remember({_key(rule): current, "running": rule.run})
        yield _run("after", rule.run, rule.timeout, ctx)
        ctx.remember({"running": None})
        _mark_current(rule, ctx)


def _key(rule: Rule) -> str:
    return f"{listed(rule.changed)} {rule.run}"


def _mark_current(rule: Rule, ctx: Context) -> None:
    """Take the files as they now are, so that a formatter does not trigger itself."""
    current = ctx.files.fingerprint(listed(rule.changed))
    if current != ctx.state.get(_key(rule)):
        ctx.remember({_key(rule): current})


def _run(source: str, command: str, timeout: float, ctx: Context) -> Part:
    try:
        part = ctx.shell.run(command, timeout)
    except Refused as refusal:
        ctx.note(f"{source} was refused")
        return Part.of_error(refusal).replace(heading=f"[{source}:skipped]")
    ctx.note("ran an `after` rule" if source == "after" else "ran a then_run command")
    heading = f"[{source}:{'failed' if part.failed else 'succeeded'}] {command}"
    return part.replace(heading=heading, saves_request=True)
