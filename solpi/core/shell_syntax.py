"""Take a shell line apart, far enough to tell which programs it runs on which words."""

import re
from dataclasses import dataclass
from functools import lru_cache

_HEREDOC = re.compile(
    r"<<-?\s*(['\"]?)(\w+)\1([^\n]*)\n(?:.*?\n)??[ \t]*\2[ \t]*(?=\n|$)", re.DOTALL
)
_TOKEN = re.compile(
    r"""\#[^\n]*
    | (?P<redirect>[\d&]?[<>]+(?:&[\d-]|\s*[^\s;&|()]*))
    | (?P<end>&&|\|[|&]?|[;&\n()`])
    | (?P<word>(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()<>`])+)""",
    re.VERBOSE | re.DOTALL,
)
_PREFIX = re.compile(
    r"(\w+=\S*|sudo|time|nice|nohup|exec|env|command|xargs|timeout \S+"
    r"|npx|bunx|uvx|do|then|else|if|!|\{"
    r"|(uv|poetry|pipenv|hatch) run|(bundle|pnpm) exec|python[\d.]* -m) (-\S+ )*(?=\S)"
)
_PRINTERS = ("cat", "sed", "head", "tail", "nl", "bat", "awk", "less")
_KEYWORDS = ("done", "fi", "}", "for", "esac")


@dataclass(frozen=True)
class Simple:
    """One program with its arguments, past wrappers such as `sudo` and `uv run`."""

    words: tuple[str, ...]
    piped: bool
    """Whether it reads the output of the one before."""
    redirected: bool
    """Whether its output goes to a file."""


@lru_cache(256)
def simple_commands(line: str) -> tuple[Simple, ...]:
    found: list[Simple] = []
    words: list[str] = []
    piped = redirected = False
    for token in _TOKEN.finditer(_HEREDOC.sub(r"\3", line).replace("\\\n", " ") + "\n"):
        if token["word"]:
            words.append(re.sub(r"""^(['"])(.*)\1$""", r"\2", token["word"], flags=re.DOTALL))
        elif token["redirect"]:
            redirected |= bool(re.match(r"[1&]?>+[^&]", token["redirect"]))
        elif token["end"]:
            found += _unwrapped(words, piped, redirected)
            words, piped, redirected = [], token["end"] in ("|", "|&"), False
    return tuple(found)


def _unwrapped(words: list[str], piped: bool, redirected: bool) -> tuple[Simple, ...]:
    while words:
        words[0] = words[0] if "=" in words[0] else words[0].rpartition("/")[2]
        if not (prefix := _PREFIX.match(" ".join(w.replace(" ", "_") for w in words[:8]))):
            break
        words = words[prefix[0].count(" ") :]
    if not words or words[0] in _KEYWORDS or "=" in words[0]:
        return ()
    if words[0] in ("bash", "sh", "zsh") and len(words) > 2 and re.fullmatch("-l?c", words[1]):
        return simple_commands(words[2])
    return (Simple(tuple(words), piped, redirected),)


@lru_cache(4096)
def files_printed(line: str) -> tuple[str, ...]:
    """The files that `line` reads out, as `cat` and `sed -n` do."""
    return tuple(
        word
        for simple in simple_commands(line)
        if simple.words[0] in _PRINTERS and not simple.redirected and "-i" not in simple.words
        for word in simple.words[1:]
        if re.fullmatch(r"[^\s*]*\w\.[A-Za-z]\w*|.*[Mm]akefile", word)
    )
