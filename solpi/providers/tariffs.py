"""A model's prices, window and cache, under whichever name and API it is reached."""

import re
from dataclasses import replace

from solpi.core.pricing import Prices, Tariff, Terms
from solpi.providers import bedrock, openrouter
from solpi.providers.anthropic import Messages, is_claude
from solpi.providers.api import Api
from solpi.providers.apis import APIS
from solpi.providers.openai import Responses


def tariff_of(api: Api, name: str, prices: Prices, fixed_terms: Terms | None = None) -> Tariff:
    """A reseller's own prices count first. If it lists none, those of the model's maker do."""
    maker, plain_name = (named := _maker_of(name)) or (api, name)
    model, at_maker = f"{api.name}:{name}", f"{maker.name}:{plain_name}"
    listings = filter(None, [bedrock.listing(name), openrouter.listing(name), at_maker])
    # Only the maker's own API is known to take a lifetime on each breakpoint.
    terms = maker.terms if named and api.name == maker.name else replace(maker.terms, lifetimes=())
    return Tariff(model, prices, terms, fixed_terms, maker.sight(at_maker), tuple(listings))


def tariff_by_name(name: str, prices: Prices) -> Tariff:
    """For a model that another agent called, through an API that is not known."""
    return tariff_of(Messages() if is_claude(name) else Responses(), name, prices)


def _maker_of(name: str) -> tuple[Api, str] | None:
    """The maker's API, and the name without a gateway's prefix or a suffix such as `@DATE`."""
    for api in APIS.values():
        if found := re.search(rf"(?:^|[/.])({api.family}[\w.-]*)", name):
            return api, found[1]
    return None
