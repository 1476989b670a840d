"""One file for each other agent, with all that solpi knows of it."""

import functools
import operator
import re

from solpi.agents.claude_code import ClaudeCode
from solpi.agents.codex import Codex
from solpi.agents.pi import Pi
from solpi.agents.product import Product
from solpi.core.roles import COMMON

PRODUCTS: dict[str, Product] = {each.command: each for each in (Codex(), Pi(), ClaudeCode())}

VOCABULARY = functools.reduce(operator.or_, (p.vocabulary for p in PRODUCTS.values()), COMMON)
"""All of them at once, since a request need not say which agent sent it."""


def name_of_sender(user_agent: str) -> str:
    """Empty if it is none of these."""
    return next((p.name for p in PRODUCTS.values() if re.match(p.user_agent, user_agent)), "")
