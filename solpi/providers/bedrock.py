"""Amazon Bedrock's names for models."""

import re


def listing(name: str) -> str | None:
    """Where a name such as `us.MAKER.MODEL-v1:0`, or an ARN that ends in one, has its prices."""
    found = re.search(r"(?:^|/)(([a-z-]+\.){1,2}[a-z][^/]*)$", name)
    return f"aws:{found[1]}" if found else None
