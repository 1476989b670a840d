"""`solpi report`."""

from pathlib import Path

import click

from solpi.cli.output import emit_json, json_option, say


@click.command()
@click.argument("subject", metavar="ID_OR_TRANSCRIPT")
@click.option("-o", "--output", type=Path, metavar="FILE", help="By default, NAME.html here.")
@click.option("--pipeline", metavar="P", help="For a transcript: the pipeline to replay it under.")
@json_option
def report(subject: str, output: Path | None, pipeline: str | None, as_json: bool) -> None:
    """Write one HTML page on a session, or on the replay of a transcript."""
    from solpi.cli.choose import choose_pipeline
    from solpi.report import sources
    from solpi.report.page import is_replaceable
    from solpi.session.store import path_of
    from solpi.system import disk

    if (path := Path(subject)).is_file():
        page = sources.replay_page(path, choose_pipeline(pipeline))
    else:
        page = sources.session_page(path := path_of(subject))
    output = output or Path(f"{path.stem}.html")
    if output.exists() and not is_replaceable(disk.read_file(output)):
        raise click.UsageError(
            f"{output} exists and is not a solpi report; name another file with -o"
        )
    disk.write_file(output, page.encode(errors="replace"), 0o600)
    if as_json:
        emit_json({"ok": True, "path": output.absolute()})
    else:
        say(str(output))
