"""Each API's usage, from an SDK's object and from the bytes of a stream."""

import json

import pytest

from solpi import Usage
from solpi.providers.apis import WIRE_APIS

CASES = {
    "anthropic": {
        "input_tokens": 10,
        "cache_read_input_tokens": 60,
        "cache_creation_input_tokens": 30,
        "cache_creation": {"ephemeral_1h_input_tokens": 30},
        "output_tokens": 7,
    },
    "openai": {
        "input_tokens": 100,
        "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30},
        "output_tokens": 7,
        "output_tokens_details": {"reasoning_tokens": 2},
    },
    "openai-chat": {
        "prompt_tokens": 100,
        "prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30},
        "completion_tokens": 7,
        "completion_tokens_details": None,
    },
}


@pytest.mark.parametrize("api", CASES)
def test_cached_tokens_are_counted_once(api):
    names, expected = WIRE_APIS[api].usage, Usage(100, cache_read=60, cache_write=30, output=7)
    expected = expected.replace(long_write=30 if api == "anthropic" else 0)
    assert names.read(CASES[api]) == names.find(json.dumps(CASES[api]).encode()) == expected
    assert names.read(None) == Usage()
