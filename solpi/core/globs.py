"""The one meaning of a path pattern."""

import posixpath
import re
from collections.abc import Callable
from functools import cache


@cache
def path_matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """A pattern matches the end of a path, so `*.py` works at any depth. `./` anchors it."""
    from wcmatch import glob

    whole = [p[2:] if p.startswith("./") else f"**/{p.lstrip('/')}" for p in patterns]
    whole = [f"{p}**" if p.endswith("/") else p for p in whole]
    compiled = glob.compile(whole, flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB)
    return lambda path: compiled.match(re.sub(r"^(\.\./|/)+", "", posixpath.normpath(path)))


def check(pattern: str) -> None:
    """Refuse patterns that are legal but cannot be what was meant: they would match nothing."""
    bare = re.sub(r"\\.|\[[^]]+\]", "", pattern)
    if not pattern.strip():
        raise ValueError("it is empty")
    if "[" in bare or bare.count("{") != bare.count("}"):
        raise ValueError("a bracket is not closed")
    if pattern.startswith("^") or pattern.endswith("$") or "\\." in pattern:
        raise ValueError("it looks like a regular expression; write it like *.py")
    if ".." in pattern.split("/"):
        raise ValueError("it leaves the project")
    if "{" in pattern:
        try:
            path_matcher((pattern,))
        except Exception as error:  # wcmatch's own, for braces with too many choices.
            raise ValueError(str(error)) from None
