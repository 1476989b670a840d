"""Take a shell line apart, far enough to tell which programs it runs on which words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

_HEREDOC = re.compile(
    r"<<-?\s*(['\"]?)([A-Za-z_]\w*+)\1([^\n]*)\n(?P<body>.*?\n)??[ \t]*\2[ \t]*(?=\n|$)", re.DOTALL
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
# These are compiled when first used: most commands of solpi never need them.
_MAY_WRAP = (
    r"sudo|doas|su|time|nice|ionice|nohup|setsid|stdbuf|exec|eval|env|command|builtin|xargs|find"
    r"|timeout|watch|npx|bunx|uvx?|poetry|pipenv|hatch|bundle|pnpm|ssh|docker|kubectl|(ba|z|da)?sh"
    r"|python[\d.]*|node|perl|ruby"
    r"|do|then|else|elif|if|while|until|!|\{"
)
_SAVES_TEXT = r"\b(cat|tee)\b[^;&|\n]*\Z"
_LOOKERS = r"(ls|stat|file|diff|cmp|du|sha\d+sum|git (add|blame|diff|log|show|status))\b"
_HARMLESS_REDIRECT = r"(?<= )(?:2>&1|[12]?> ?/dev/null)(?=[ ;&|\n]|$)"
_PLAIN_LINE = r"""(?:'[^']*'|"[^"$`\\]*"|[\w@%+=:,./*?~^\[\] \t;&|\n-])*"""
_FILTERS = ("grep", "rg", "wc", "sort", "uniq", "cut", "tr", "jq")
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
def possible_commands(line: str) -> frozenset[str]:
    """Every text that a pattern for a command should be tried on.

    A guard must not miss one, so this errs towards more: each command as it is written, past each
    wrapper and past its first options, and those in quotes that another shell might run.
    """
    texts = {line.strip()}
    for source, command in _anywhere(line):
        words = tuple(map(_unquoted, command.words))
        # A wrapper's options cannot be told from its command, so any later word may start one.
        starts = range(min(len(words), 16) if _may_wrap(words) else 1)
        for program, *rest in (each for at in starts for each in _without_wrappers(words[at:])):
            skips = range(5 if rest and rest[0].startswith("-") else 1)
            texts |= {
                " ".join([program, *rest[skip:]]) for skip in skips if rest[skip:] or not skip
            }
        texts.add(source)
    return frozenset(texts - {""})


def _anywhere(line: str, depth: int = 4) -> Iterator[tuple[str, SimpleCommand]]:
    """The line's commands, and those of each text in it that might be run as a script."""
    scripts = [
        found["body"] or ""
        for found in _HEREDOC.finditer(line)
        if "|" in found[3]
        or not re.search(_SAVES_TEXT, line[max(0, found.start() - 200) : found.start()])
    ]
    for source, command in _split(line):
        yield source, command
        marks = r"[;&|\s(`]" if _may_wrap(command.words) else r"\$\(|`"
        scripts += [
            _unquoted(word) if "=" in word else word
            for word in command.words
            if re.search(marks, word)
        ]
    for script in scripts if depth else ():
        yield from _anywhere(script, depth - 1)


def _may_wrap(words: tuple[str, ...]) -> bool:
    return bool(words and ("=" in words[0] or re.fullmatch(_MAY_WRAP, words[0].rpartition("/")[2])))


def _unquoted(word: str) -> str:
    return re.sub(r"""['"\\]""", "", word)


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
        if simple.words[0] in _PRINTERS and _only_reads(simple)
        for word in simple.words[1:]
        if re.fullmatch(r"[^\s*]*\w\.[A-Za-z]\w*|.*[Mm]akefile", word)
    )


def only_prints(line: str) -> bool:
    """Whether `line` does nothing but print files, perhaps through filters."""
    commands = simple_commands(line) if files_printed(line) else ()
    harmless = (c.words[0] in (*_PRINTERS, *_FILTERS) and _only_reads(c) for c in commands)
    return bool(commands) and all(harmless) and all(each.piped for each in commands[1:])


def _only_reads(command: SimpleCommand) -> bool:
    return not (command.redirected or _edits_in_place(command))


def _edits_in_place(command: SimpleCommand) -> bool:
    options = command.words if command.words[0] in ("sed", "awk") else ()
    return any(re.match(r"-[A-Za-z]*i|--in-place", word) for word in options)


def plain_commands(line: str) -> list[str] | None:
    """Each command of a chain as it is written, or None if the shell might do more than run those.

    A rule that allows commands must not be misled, so this gives up at any substitution,
    expansion of a variable, subshell, escape, comment or redirection to a file.
    """
    line = re.sub(_HARMLESS_REDIRECT, "", line)
    if not re.fullmatch(_PLAIN_LINE, line) or "<<" in line or "\\\n" in line:
        return None
    return [source for source, _ in _split(line) if source]


def files_named(line: str) -> list[str]:
    """Every word of `line` that might be a path."""
    commands = (command for _, command in _anywhere(line))
    return [*(path for c in commands for path in _paths(c)), *_redirected("[<>]", line)]


def files_changed(line: str) -> list[str]:
    """The paths that `line` might write to: all that it names, except to a known reader."""

    def reads(command: SimpleCommand) -> bool:
        printer = command.words[0] in (*_PRINTERS, *_FILTERS) and not _edits_in_place(command)
        return printer or bool(re.match(_LOOKERS, " ".join(command.words)))

    commands = (command for _, command in _anywhere(line) if command.words and not reads(command))
    return [*(path for c in commands for path in _paths(c)), *_redirected(">", line)]


def _paths(command: SimpleCommand) -> Iterator[str]:
    """Also those in `--file=PATH`, `@PATH` and `HEAD:PATH`."""
    for word in () if command.words[:1] in (("echo",), ("printf",)) else command.words:
        yield from filter(None, dict.fromkeys([word := _unquoted(word), *re.split("[=:@]", word)]))


def _redirected(signs: str, line: str) -> list[str]:
    return re.findall(rf"""{signs}\|?\s*["']?([^\s;&|<>()'"`]+)""", _HEREDOC.sub(r"\3", line))
