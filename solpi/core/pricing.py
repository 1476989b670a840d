"""What a model costs, and how much it can be sent."""

from dataclasses import astuple, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

from solpi.core.options import Options, doc
from solpi.core.transcript import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation


_LIFETIMES = {"anthropic": 300, "openai": 1800}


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
class Terms:
    """Prices as multiples of an input token's."""

    write: float = 1.25
    read: float = 0.05
    output: float = 5
    ttl: float = 3600
    lost_thinking: float = 0
    """Output tokens of reasoning that a rewrite inside a tool round throws away."""


@dataclass(frozen=True)
class Tariff:
    """The published terms of a model, under the pipeline file's overrides."""

    model: str | None = None
    overrides: Prices = Prices()
    fixed_terms: Terms | None = None

    @cached_property
    def terms(self) -> Terms:
        if self.fixed_terms:
            return self.fixed_terms
        provider = (self.model or "").partition(":")[0]
        ttl = self.overrides.ttl or _LIFETIMES.get(provider, Terms.ttl)
        lost = 500 if provider == "anthropic" else 0
        probes = Usage(1000), Usage(1000, cache_write=1000), Usage(1000, 1000), Usage(output=1000)
        unit, *others = (self.cost(usage) or 0 for usage in probes)
        write, read, output = (cost / unit for cost in others) if unit else astuple(Terms())[:3]
        return Terms(write, read, output, ttl, lost)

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
            return float(published.total_price) if published else None
        return (
            (usage.prompt - usage.cache_read - usage.cache_write) * own.input
            + usage.cache_read * (own.input if own.read is None else own.read)
            + usage.cache_write * (own.input if own.write is None else own.write)
            + usage.output * own.output
        ) / 1e6

    def _published(self, usage: Usage) -> "PriceCalculation | None":
        if self.model is None:
            return None
        import genai_prices

        provider, _, name = self.model.partition(":")
        counts = genai_prices.Usage(
            input_tokens=usage.prompt,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
            output_tokens=usage.output,
        )
        try:
            return genai_prices.calc_price(counts, name, provider_id=provider.removesuffix("-chat"))
        except LookupError:
            return None
