"""Render a model's Markdown as it streams in, a finished block at a time."""

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, TableElement

from solpi.cli.output import inert

# Text stays text: a tag is not dropped, and an entity cannot turn into a control character.
_PARSER = (
    MarkdownIt().enable(["strikethrough", "table"]).disable(["html_block", "html_inline", "entity"])
)


class _WholeTable(TableElement):
    """In a narrow window a cell wraps, instead of losing its end."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in getattr(table, "columns", ()):
                column.overflow = "fold"
            yield table


def rendered(text: str) -> Markdown:
    markdown = Markdown("", hyperlinks=False)  # Or a link could hide where it leads.
    markdown.parsed = _PARSER.parse(inert(text))
    markdown.elements = Markdown.elements | {"table_open": _WholeTable}  # type: ignore[misc]
    return markdown


def finished_part(text: str) -> int:
    """The length of the blocks that more text can no longer change."""
    lines = text.split("\n")
    tokens = _PARSER.parse("\n".join(lines[:-1]))
    starts = [token.map[0] for token in tokens if token.level == 0 and token.map]
    return sum(len(line) + 1 for line in lines[: starts[-1]]) if starts else 0
