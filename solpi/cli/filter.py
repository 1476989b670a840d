"""The reduce stage outside a session: get a log, and print what a model would be shown."""

import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from solpi.cli.output import emit_json, say
from solpi.cli.signals import passed_on
from solpi.config.locate import discover, presets, project_root
from solpi.core.content import to_bytes, to_text
from solpi.core.errors import InputError, describe
from solpi.core.transcript import Part, dollars
from solpi.pipeline.bound_stage import BoundStage
from solpi.pipeline.pipeline import Pipeline
from solpi.providers.questions import answer
from solpi.session.recall import COMMAND
from solpi.session.records import Note, Record, Spent
from solpi.session.store import Session
from solpi.stage import Services
from solpi.stages.reduce import Reduce
from solpi.system.keys import mask_keys
from solpi.system.shell import Output


class Filter:
    def __init__(self, named: str | None) -> None:
        root, stages = project_root(Path.cwd()), []
        if named or discover(root) not in presets().values():
            from solpi.cli.choose import choose_pipeline

            stages = [slot.bound() for slot in choose_pipeline(named).slots]
        self._stage = next((s.stage for s in stages if isinstance(s.stage, Reduce)), Reduce())
        session = Session.with_stored_blobs("reduce")
        guards, services = [s for s in stages if s.guard], Services(model=answer, recall=COMMAND)
        self._pipeline = Pipeline(guards, session, services=services, listener=_report)
        self._ctx = BoundStage("reduce", self._stage).bind(self._pipeline).ctx

    def show(self, data: bytes | bytearray, run: Part, as_json: bool) -> None:
        if self._pipeline.stages:
            data = to_bytes(
                self._pipeline.guards.result(run.replace(text=to_text(bytes(data))))[0].text
            )
        data = mask_keys(data)
        try:
            text = self._stage.reduce(data, run, self._ctx, is_log=True)
        except OSError as error:
            say(f"solpi: not reduced, since it cannot be archived: {describe(error)}", err=True)
            text = None
        shown = data if text is None else to_bytes(text.removesuffix("\n") + "\n")
        if as_json:
            sizes = {"size": len(data), "receipt_size": len(shown)}
            emit_json(
                {"receipt": shown.decode(errors="replace"), "exit_code": run.exit_code, **sizes}
            )
        elif sys.stdout.isatty():
            say(shown.decode(errors="replace").removesuffix("\n"))
        else:
            click.echo(shown, nl=False)


def _report(record: Record) -> None:
    if isinstance(record, Note) and record.problem:
        say(f"solpi: {record.text}", err=True)
    elif isinstance(record, Spent):
        cost = dollars(record.cost_usd)
        say(f"solpi: the reducer model read {record.usage.prompt:,} tokens ({cost})", err=True)


def read_input(command: str | None, exit_code: int | None) -> tuple[bytes | bytearray, Part]:
    if sys.stdin.isatty():
        raise InputError("pipe a log in, or name a command: solpi reduce -- make test")
    run = Part(
        role="shell", tool="bash", command=command, exit_code=exit_code, failed=bool(exit_code)
    )
    return sys.stdin.buffer.read(), run


def capture(command: Sequence[str]) -> tuple[bytes | bytearray, Part]:
    """Run the user's own command, as their shell would, and pass on the signals that we get."""
    try:
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0
        )
    except OSError as error:
        say(f"solpi: {describe(error)}", err=True)
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)

    output = Output(process, process.kill)
    with passed_on(process):
        process.wait()
    data, run = output.finish(shlex.join(command))
    return data, run.replace(tool="bash")
