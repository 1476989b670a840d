import pytest

from mocks import Chat
from solpi import Usage
from solpi.core.pricing import Prices, Tier, TieredTerms
from solpi.providers.apis import api_of
from solpi.providers.tariffs import tariff_of


def tariff(model, **prices):
    return tariff_of(api_of(model), model.partition(":")[2], Prices(**prices))


@pytest.mark.parametrize(
    ("model", "dollars"),
    [
        ("anthropic:claude-sonnet-4-5", 3),
        ("anthropic:us.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.3),
        ("anthropic:global.anthropic.claude-sonnet-4-5-20250929-v1:0", 3),
        ("anthropic:arn:aws:bedrock:r:1:profile/eu.anthropic.claude-sonnet-4-5-20250929-v1:0", 3.3),
        ("anthropic:claude-sonnet-4-5@20250929", 3),
        ("anthropic:publishers/anthropic/models/claude-sonnet-4-5", 3),
        ("anthropic:anthropic/claude-sonnet-4.5", 3),
        ("openai:anthropic/claude-sonnet-4.5", 3),
        ("openai-chat:anthropic/claude-sonnet-4.5:nitro", 3),
        ("openai-chat:vertex_ai/claude-sonnet-4-5@20250929", 3),
        ("openai-chat:claude-sonnet-4-5", 3),
    ],
)
def test_claude_has_its_price_window_cache_and_sight_under_any_name(model, dollars):
    found, own = tariff(model), tariff("anthropic:claude-sonnet-4-5")
    assert found.cost(Usage(1000)) == pytest.approx(dollars / 1000)
    assert (found.terms.ttl, found.terms.bytes_per_token, found.sight) == (300, 2.6, own.sight)
    assert found.window >= 200_000


@pytest.mark.parametrize(
    "name", ["openai/gpt-5.6-sol", "azure/gpt-5.6", "deepseek/deepseek-chat", "gemini-2.5-pro"]
)
def test_other_models_are_priced_through_a_gateway(name):
    assert tariff(f"openai-chat:{name}").cost(Usage(1000))


@pytest.mark.parametrize("name", ["mine", "models/mine.gguf", "qwen-claude-sonnet-4-5-distill"])
def test_a_local_model_gets_no_other_models_price(name):
    assert tariff(f"openai-chat:{name}").cost(Usage(1000)) is None


def test_a_run_is_priced_under_a_gateways_name(solpi):
    with Chat("Done.") as api:
        model = "openai-chat:us.anthropic.claude-sonnet-4-5-20250929-v1:0"
        ran = solpi("run", "Go.", "--model", model, "--base-url", api.url, "--json")
    assert ran.json["cost_usd"] > 0


def test_tiers_are_read_unless_the_user_gives_prices():
    assert tariff("anthropic:claude-haiku-5-5").terms.tiers == (Tier(100_000, 5, 5),)
    assert tariff("openai:gpt-5.6").terms.tiers == (Tier(272_000, 2, 1.5),)
    assert tariff("openai:gpt-5.6", input=1, output=2).terms.tier(300_000).input == 1


def test_a_tier_raises_the_price_of_the_whole_request_and_its_reply():
    terms = TieredTerms(write=1, read=0.5, output=5, tiers=(Tier(100, 2, 3),))
    assert [terms.price(Usage(tokens, 100)) for tokens in (100, 101)] == [50, 102]
    assert [terms.price(Usage(tokens, 100, output=1)) for tokens in (100, 101)] == [55, 117]


HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}


@pytest.mark.parametrize(
    ("model", "asked", "ttl", "write"),
    [
        ("openai-chat:gpt-5.6", {}, 1800, 1.25),
        ("openai:gpt-5.6", {"prompt_cache_options": {"ttl": "12h"}}, 12 * 3600, 2.5),
        ("openai:gpt-5.6", {"prompt_cache_retention": "24h"}, 1800, 1.25),
        ("openai-chat:gpt-5.5", {"prompt_cache_retention": "24h"}, 24 * 3600, 1),
        ("openai-chat:anthropic/claude-sonnet-4.5", {}, 300, 1.25),
        ("openai-chat:anthropic/claude-sonnet-4.5", HOUR, 3600, 2),
    ],
)
def test_the_cache_lasts_as_long_as_the_request_asks(model, asked, ttl, write):
    body = {"model": model.partition(":")[2], "input": [], "messages": [], **asked}
    terms = api_of(model).tariff_for(body, tariff(model)).terms
    assert (terms.ttl, terms.write) == (ttl, pytest.approx(write))
