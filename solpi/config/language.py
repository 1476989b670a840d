"""The keys of a pipeline file. Validation, the editor schema and the docs all come from here."""

from typing import Annotated, Any, Literal

from msgspec import field

from solpi.core.match import When
from solpi.core.options import Endpoint, ModelName, Options, Regex, Size, doc
from solpi.core.pricing import Prices
from solpi.core.transcript import Role
from solpi.pipeline.limits import Limits
from solpi.pipeline.planner import Policy
from solpi.system.rules import Rules

Effort = Literal["none", "low", "medium", "high", "xhigh"]


class Entry(Options, frozen=True):
    """One stage in the pipeline."""

    use: Annotated[str, doc("An installed stage, or `./file.py:Class`.", min_length=1)]
    id: Annotated[str, doc("Its name; with a parent's id, it merges into that.")] | None = None
    options: Annotated[dict[str, Any], doc("The stage's options.")] = field(name="with", default={})
    when: Annotated[When, doc("Only results that match.")] = When()
    before: Annotated[str, doc("The id of the stage to go in front of.")] | None = None
    enabled: Annotated[bool, doc("False switches the stage off.")] = True
    guard: Annotated[bool, doc("Run first, before storage; fail closed.")] | None = None


class Given(Options, frozen=True):
    """A call and its result. In a list it may instead be a `user` message or a `reply`."""

    role: Annotated[Role, doc("The kind of call; `shell` if there is a command.")] | None = None
    tool: Annotated[str, doc("The tool's name.")] | None = None
    command: Annotated[str, doc("The command. It is not run.")] | None = None
    path: Annotated[str, doc("The file that the call names.")] | None = None
    args: Annotated[
        dict[str, Any], doc("The call's arguments; by default `command` and `path`.")
    ] = {}
    exit_code: Annotated[int, doc("The command's exit code.")] | None = None
    output: Annotated[str, doc("The result's text.")] | None = None
    output_file: Annotated[str, doc("A file with the text, relative to this one.")] | None = None
    user: Annotated[str, doc("A message from the user.")] | None = None
    reply: Annotated[str, doc("A reply that ends the model's turn.")] | None = None
    repeat: Annotated[int, doc("How many times it happens.", ge=1, le=1000)] = 1

    def __post_init__(self) -> None:
        if [self.output, self.output_file, self.user, self.reply].count(None) < 3:
            raise ValueError("give only one of 'output', 'output_file', 'user' and 'reply'")


class Expect(Options, frozen=True):
    """What must hold of the text that the model is sent."""

    contains: Annotated[str | tuple[str, ...], doc("Texts that are there.")] = ()
    not_contains: Annotated[str | tuple[str, ...], doc("Texts that are not.")] = ()
    matches: Annotated[Regex | tuple[Regex, ...], doc("Regular expressions that match.")] = ()
    max_size: Annotated[Size | None, doc("Its greatest size.")] = None
    unchanged: Annotated[bool, doc("Whether it is just as it was given.")] | None = None
    refused: Annotated[bool, doc("Whether a rule or a stage refuses a call.")] | None = None
    asks: Annotated[bool, doc("Whether the user is asked before a call.")] | None = None
    runs: Annotated[
        str | tuple[str, ...] | None, doc("All the commands that stages run after the calls.")
    ] = None

    def __post_init__(self) -> None:
        texts = (self.contains, self.not_contains, self.matches)
        others = (self.max_size, self.unchanged, self.refused, self.asks, self.runs)
        if not any(texts) and all(other is None for other in others):
            raise ValueError("this test expects nothing")


class Test(Options, frozen=True):
    """An example that `solpi check` runs through the pipeline."""

    name: Annotated[str, doc("What the test shows.")]
    given: Annotated[Given | tuple[Given, ...], doc("One result, or a whole transcript.")]
    expect: Annotated[Expect, doc("What the model must then be sent.")]


class PipelineFile(Options, frozen=True):
    """A solpi pipeline."""

    version: Annotated[int, doc("The version of this language.", ge=1, le=1)] = 1
    extends: Annotated[
        str | tuple[str, ...], doc("Presets, or paths relative to this file; a later one wins.")
    ] = ()
    model: Annotated[ModelName, doc("The model, as `PROVIDER:NAME`.")] | None = None
    base_url: Annotated[Endpoint, doc("A server other than the provider's own.")] | None = None
    effort: Annotated[Effort, doc("How hard the model thinks.")] | None = None
    stages: Annotated[tuple[str | Entry, ...], doc("The stages, in order.")] = ()
    keep: Annotated[tuple[When, ...], doc("Results that stay whole in the history.")] = ()
    roles: Annotated[dict[str, Role], doc("The role of each tool that solpi does not know.")] = {}
    permissions: Annotated[Rules, doc("What the agent may do without asking, and never.")] = Rules()
    planner: Annotated[Policy, doc("How old history is rewritten.")] = Policy()
    limits: Annotated[Limits, doc("When a run stops, and how much a request holds.")] = Limits()
    prices: Annotated[Prices, doc("For a model without published prices.")] = Prices()
    tests: Annotated[tuple[Test, ...], doc("Examples for `solpi check`; a parent's run too.")] = ()
