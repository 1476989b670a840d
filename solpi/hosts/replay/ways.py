"""The ways of using solpi, by how much of each request they control."""

from dataclasses import dataclass

from msgspec.structs import replace

from solpi.core.pricing import Terms
from solpi.core.transcript import Item, User
from solpi.pipeline.planner import Policy


@dataclass(frozen=True)
class Way:
    short_cache: bool = False
    """Whether the agent itself asks for the short lifetime, whatever the transcript had."""
    sees_requests: bool = True
    """If not, it places no breakpoint, and neither sends nor answers a request of its own."""
    between_turns: tuple[str, ...] = ()
    """The agents whose history it can rewrite only when the user has spoken."""
    powerless: tuple[str, ...] = ()
    """The agents in which it can change no result."""

    def terms(self, recorded: Terms) -> Terms:
        short = self.short_cache and recorded.lifetimes
        return recorded.under(short[0]) if short else recorded

    def policy(self, asked: Policy) -> Policy:
        return (
            asked if self.sees_requests else replace(asked, lifetimes=False, keep_alive=0, polls=0)
        )

    def may_rewrite(self, agent: str, newest: Item) -> bool:
        return agent not in self.between_turns or isinstance(newest, User)


USUAL = Way()
"""The proxy, under the transcript's own cache."""
WAYS = {
    "api-key": Way(short_cache=True),
    "plugin": Way(sees_requests=False, between_turns=("claude-code",), powerless=("codex",)),
}
