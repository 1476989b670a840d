"""What a model costs, and how much it can be sent."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

from solpi.core.options import Options, doc
from solpi.core.sight import Sight
from solpi.core.transcript import Extent, Item, Notice, Result, Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


class Prices(Options, frozen=True):
    """Overrides for the model. Prices are US dollars per million tokens."""

    input: Annotated[float, doc("An uncached input token.", ge=0)] | None = None
    output: Annotated[float, doc("An output token.", ge=0)] | None = None
    read: Annotated[float, doc("A token read from the cache; else `input`.", ge=0)] | None = None
    write: Annotated[float, doc("A token written to the cache; else `input`.", ge=0)] | None = None
    ttl: Annotated[float, doc("Seconds that the cache lasts.", gt=0)] | None = None
    window: Annotated[int, doc("Tokens that a request may hold.", ge=1024)] | None = None

    def __post_init__(self) -> None:
        priced = (self.input, self.output, self.read, self.write) != (None,) * 4
        if priced and None in (self.input, self.output):
            raise ValueError("prices need both 'input' and 'output'")


@dataclass(frozen=True)
class Tier:
    """A request of more than `start` tokens pays these multiples of the usual prices on all."""

    start: int
    input: float
    output: float


class Lifetime(NamedTuple):
    """How many seconds a cache entry lasts, and the price of writing it."""

    ttl: float
    write: float


@dataclass(frozen=True)
class Terms:
    """How a provider bills. Prices are multiples of an uncached input token's."""

    write: float = 1.25
    read: float = 0.05
    output: float = 5
    ttl: float = 3600
    """Seconds that the cache lasts."""
    lost_reasoning: float = 0
    """Output tokens of reasoning that the model loses to a rewrite inside a tool round."""
    bytes_per_token: float = 3.4
    lifetimes: tuple[Lifetime, ...] = ()
    """A short and a long one, if each breakpoint may have either in place of `ttl` and `write`."""

    def under(self, lifetime: Lifetime) -> Self:
        return replace(self, ttl=lifetime.ttl, write=lifetime.write)

    def tier(self, tokens: float) -> Tier:
        """The tier of a request of that size."""
        return Tier(0, 1, 1)

    def price(self, usage: Usage) -> float:
        """Of a request whose whole prompt is read from the cache or written to it."""
        short, long = self.lifetimes or (self, self)
        written, tier = usage.prompt - usage.cache_read - usage.long_write, self.tier(usage.prompt)
        prompt = (
            usage.cache_read * self.read + written * short.write + usage.long_write * long.write
        )
        return prompt * tier.input + usage.output * self.output * tier.output

    def usage(self, tokens: float, read: float, prefix: float, lasting: Extent | None) -> Usage:
        """Of a prompt of so many tokens, of which the system prompt and the tools are `prefix`."""
        if lasting is None and self.lifetimes and self.ttl == self.lifetimes[1].ttl:
            lasting = "all"
        long = {None: 0, "prompt": prefix, "all": tokens}[lasting]
        prompt, read = round(tokens), round(read)
        return Usage(prompt, read, prompt - read, long_write=max(0, round(long) - read))

    def ttls(self, lasting: Extent | None) -> tuple[float, float]:
        """How long a request's prompt stays cached, and its items."""
        if not (lasting and self.lifetimes):
            return self.ttl, self.ttl
        return self.lifetimes[1].ttl, self.lifetimes[lasting == "all"].ttl

    def lost_reasoning_price(self, items: Sequence[Item]) -> float:
        """The price, in input tokens, of the reasoning that rewriting `items` would throw away."""
        last = next((item for item in reversed(items) if not isinstance(item, Notice)), None)
        return self.lost_reasoning * self.output if isinstance(last, Result) else 0


@dataclass(frozen=True)
class TieredTerms(Terms):
    """For a model that costs more on long requests."""

    tiers: tuple[Tier, ...] = ()
    """In rising order."""

    def tier(self, tokens: float) -> Tier:
        passed = [tier for tier in self.tiers if tokens > tier.start]
        return passed[-1] if passed else super().tier(tokens)


@dataclass(frozen=True)
class Tariff:
    """The published prices of a model, under the pipeline file's overrides."""

    model: str | None = None
    overrides: Prices = Prices()
    usual_terms: Terms = Terms()
    """The provider's, for whatever the prices do not say."""
    fixed_terms: Terms | None = None
    """Used as they are, whatever the prices say."""
    sight: Sight | None = None
    """The largest image that the provider leaves as it is, if that is known."""
    listings: tuple[str, ...] = ()
    """Each `PROVIDER:NAME` under which to look for prices, in order, if not under `model`."""

    @cached_property
    def terms(self) -> Terms:
        if self.fixed_terms:
            return self.fixed_terms
        own, terms = self.overrides, self.usual_terms
        if own.ttl or own.input is not None:  # The user's figures say nothing of another lifetime.
            terms = replace(terms, ttl=own.ttl or terms.ttl, lifetimes=())
        if not (unit := self.cost(Usage(1000))):
            return terms
        probes = Usage(1000, cache_write=1000), Usage(1000, cache_read=1000), Usage(output=1000)
        write, read, output = ((self.cost(usage) or 0) / unit for usage in probes)
        return self.with_tiers(replace(terms, write=write, read=read, output=output))

    def with_tiers(self, terms: Terms) -> Terms:
        return TieredTerms(**asdict(terms), tiers=tiers) if (tiers := self._tiers()) else terms

    @cached_property
    def window(self) -> int | None:
        if self.overrides.window:
            return self.overrides.window
        published = self._published(Usage())
        return published.model.context_window if published else None

    def cost(self, usage: Usage) -> float | None:
        """US dollars, or None if the model has no known price."""
        own = self.overrides
        if own.input is None or own.output is None:
            published = self._published(usage)
            return float(published.total_price) + self._long_premium(usage) if published else None
        return (
            (usage.prompt - usage.cache_read - usage.cache_write) * own.input
            + usage.cache_read * (own.input if own.read is None else own.read)
            + usage.cache_write * (own.input if own.write is None else own.write)
            + usage.output * own.output
        ) / 1e6

    def _long_premium(self, usage: Usage) -> float:
        """The published price of a write is that of the short lifetime."""
        if not (usage.long_write and self.usual_terms.lifetimes):
            return 0
        short, long = self.usual_terms.lifetimes
        unit = (self.cost(Usage(usage.prompt)) or 0) / usage.prompt
        return usage.long_write * (long.write - short.write) * unit

    def is_listed(self) -> bool:
        """Prices are found by a name's start, so a slip at its end would pass for the model."""
        if not (published := self._published(Usage())):
            return False
        listed, name = published.model.id, str(self.model).partition(":")[2]
        return not name.startswith(listed) or bool(
            re.fullmatch(r"([-@.:].+)?", name[len(listed) :])
        )

    def _tiers(self) -> tuple[Tier, ...]:
        if self.overrides.input is not None or not (published := self._published(Usage())):
            return ()
        prices = published.model_price
        starts = [tier.start for tier in getattr(prices.input_mtok, "tiers", ())]
        return tuple(
            Tier(start, _rise(prices.input_mtok, start), _rise(prices.output_mtok, start))
            for start in starts
        )

    def _published(self, usage: Usage) -> "PriceCalculation | None":
        if self.model is None:
            return None
        import genai_prices

        counts = genai_prices.Usage(
            input_tokens=usage.prompt,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
            output_tokens=usage.output,
        )
        for listing in self.listings or [self.model]:
            api, _, name = listing.partition(":")
            provider = api.partition("-")[0]  # A provider's second API is named PROVIDER-API.
            with suppress(LookupError):
                return genai_prices.calc_price(counts, name, provider_id=provider)
        return None


def _rise(price: Any, start: int) -> float:
    """How many times its base a published price is, just above `start` tokens."""
    reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= start]
    return float(reached[-1] / price.base) if reached and price.base else 1
