"""Take a shell line apart, far enough to tell which programs it runs on which words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

_HEREDOC = re.compile(
    r"<<-?\s*(['\"]?)(\w+)\1([^\n]*)\n(?P<body>.*?\n)??[ \t]*\2[ \t]*(?=\n|$)", re.DOTALL
)
_TOKEN = re.compile(
    r"""\#[^\n]*
    | (?P<redirect>[\d&]?[<>]+(?:&[\d-]|\s*[^\s;&|()]*))
    | (?P<end>&&|\|[|&]?|[;&\n()`])
    | (?P<word>(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()<>`])+)""",
    re.VERBOSE | re.DOTALL,
)
_WRAPPER = re.compile(
    r"(\w+=\S*|sudo|time|nice|nohup|exec|env|command|xargs|timeout \S+"
    r"|npx|bunx|uvx|do|then|else|if|!|\{"
    r"|(uv|poetry|pipenv|hatch) run|(bundle|pnpm) exec|python[\d.]* -m) (-\S+ )*(?=\S)"
)
_PRINTERS = ("cat", "sed", "head", "tail", "nl", "bat", "awk", "less")
_SHELLS = ("bash", "sh", "zsh")
_KEYWORDS = ("done", "fi", "}", "for", "esac")


@dataclass(frozen=True)
class SimpleCommand:
    """One program with its arguments, past wrappers such as `sudo` and `uv run`."""

    words: tuple[str, ...]
    piped: bool
    """Whether it reads the output of the one before."""
    redirected: bool
    """Whether its output goes to a file."""


@lru_cache(256)
def simple_commands(line: str) -> tuple[SimpleCommand, ...]:
    """The commands that `line` certainly holds, also inside `bash -c`."""
    found: list[SimpleCommand] = []
    for _, command in _split(line):
        *_, words = (), *_without_wrappers(command.words)
        if not words or words[0] in _KEYWORDS or "=" in words[0]:
            continue
        if words[0] in _SHELLS and len(words) > 2 and re.fullmatch("-l?c", words[1]):
            found += simple_commands(words[2])
        else:
            found.append(SimpleCommand(words, command.piped, command.redirected))
    return tuple(found)


@lru_cache(256)
def possible_commands(line: str, depth: int = 4) -> frozenset[str]:
    """Every text that a pattern for a command should be tried on.

    A guard must not miss one, so this errs towards more: each command as it is written and past
    each wrapper, and those in quotes and here-documents, which another shell might run.
    """
    texts = {line.strip()}
    scripts = [found["body"] or "" for found in _HEREDOC.finditer(line)]
    for source, command in _split(line):
        texts |= {source, *map(" ".join, _without_wrappers(command.words))}
        scripts += [word for word in command.words if re.search(r"[;&|\n(`]", word)]
    texts |= {" ".join(command.words) for command in simple_commands(line)}
    inner = (possible_commands(script, depth - 1) for script in scripts if depth)
    return frozenset(texts.union(*inner) - {""})


def _split(line: str) -> Iterator[tuple[str, SimpleCommand]]:
    """Each command of a chain as it is written, and as words."""
    line = _HEREDOC.sub(r"\3", line).replace("\\\n", " ") + "\n"
    words: list[str] = []
    start, piped, redirected = 0, False, False
    for token in _TOKEN.finditer(line):
        if token["word"]:
            words.append(re.sub(r"""^(['"])(.*)\1$""", r"\2", token["word"], flags=re.DOTALL))
        elif token["redirect"]:
            redirected |= bool(re.match(r"[1&]?>+[^&]", token["redirect"]))
        elif token["end"]:
            source = line[start : token.start()].strip()
            yield source, SimpleCommand(tuple(words), piped, redirected)
            words, start, piped, redirected = [], token.end(), token["end"] in ("|", "|&"), False


def _without_wrappers(words: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """`words` without its program's folder, and then past one more wrapper each time."""
    while words:
        words = (words[0] if "=" in words[0] else words[0].rpartition("/")[2], *words[1:])
        yield words
        wrapper = _WRAPPER.match(" ".join(word.replace(" ", "_") for word in words[:8]))
        words = words[wrapper[0].count(" ") :] if wrapper else ()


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
