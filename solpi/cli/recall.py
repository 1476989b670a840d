"""`solpi recall`."""

import base64
import sys

import click

from solpi.cli.output import emit_json, json_option, say
from solpi.core.errors import InputError


@click.command()
@click.argument("handle")
@click.option("--query", metavar="TEXT", help="Only lines that contain this, with their numbers.")
@click.option("--lines", metavar="A:B", help="Only these lines, counted from 1.")
@click.option("--page", type=click.IntRange(1), default=1, help="Which page of a long answer.")
@click.option("--all", "whole", is_flag=True, help="Everything at once, instead of a page.")
@json_option
def recall(
    handle: str, query: str | None, lines: str | None, page: int, whole: bool, as_json: bool
) -> None:
    """Print the exact original behind an obs_ handle."""
    from solpi.session.blobs import find
    from solpi.session.excerpts import Page, as_image, paginate, select

    data = find(handle)
    if image := as_image(data):
        if as_json:
            return emit_json(
                {"media_type": image.media_type, "base64": base64.b64encode(data).decode()}
            )
        if sys.stdout.isatty():
            raise InputError(f"{handle} is an {image.media_type}; redirect the output to a file")
        return click.echo(data, nl=False)
    data = select(data, query, lines)
    shown = Page(data, 1, 1) if whole else paginate(data, page)
    text = shown.data.decode(errors="replace")
    if as_json:
        return emit_json({"text": text, "page": shown.number, "pages": shown.count})
    if sys.stdout.isatty():
        say(text.removesuffix("\n"))
    else:
        click.echo(shown.data, nl=False)
    if shown.count > 1:
        say(f"[page {shown.number} of {shown.count}; use --page N, or --all]", err=True)
    return None
