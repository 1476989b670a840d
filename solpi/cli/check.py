"""`solpi check` and `solpi schema`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from solpi.cli.output import emit_json, json_option, pipeline_option, say
from solpi.core.errors import InputError

if TYPE_CHECKING:
    from solpi.config.problems import Problem


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1)
@pipeline_option
@click.option(
    "--explain", is_flag=True, help="Print the resolved pipeline, and what set each value."
)
@click.option("--trust", is_flag=True, help="Approve the file's code, commands and endpoints.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@json_option
def check(
    files: tuple[str, ...],
    pipeline: str | None,
    explain: bool,
    trust: bool,
    strict: bool,
    as_json: bool,
) -> None:
    """Find every problem in pipeline files, and run their tests."""
    from solpi.config.locate import discover, locate, project_root

    here = Path.cwd()
    named = dict.fromkeys(files, trust) | ({pipeline: True} if pipeline else {})
    reports: list[dict[str, Any]] = []
    for name, consent in named.items() or [(str(discover(project_root(here))), trust)]:
        try:
            report, problems = _checked(locate(name, here), consent, explain)
        except InputError as error:
            if len(named) < 2:
                raise
            say(f"solpi: {error}", err=True)
            reports.append({"ok": False, "file": name, "error": str(error)})
            continue
        report["ok"] = report["ok"] and not (strict and problems)
        reports.append(report)
        if not as_json:
            _print(report, problems)
    ok = all(report["ok"] for report in reports)
    if as_json:
        emit_json(reports[0] if len(reports) == 1 else {"ok": ok, "files": reports})
    sys.exit(0 if ok else 1)


def _checked(path: Path, consent: bool, explain: bool) -> tuple[dict[str, Any], list["Problem"]]:
    from solpi.config.dead_settings import dead_settings
    from solpi.config.file_tests import run_tests
    from solpi.config.loader import always, load_file, never
    from solpi.config.problems import InvalidPipeline
    from solpi.hosts.abilities import HOSTS
    from solpi.hosts.plugins import guarded

    report: dict[str, Any] = {"file": str(path), "stages": [], "tests": None, "hosts": {}}
    try:
        definition = load_file(path, always if consent else never, partly=True)
        problems = list(definition.warnings)
        report["stages"] = [slot.id for slot in sorted(definition.slots, key=lambda s: not s.guard)]
        report["hosts"] = {host.name: host.gaps(definition) for host in HOSTS}
        if definition.complete:
            guarded.record(definition)
            problems += [*dead_settings(definition), *run_tests(definition)]
            report["tests"] = len(definition.settings.tests)
        if explain:
            from solpi.config.explain import origins, resolved

            report["pipeline"] = resolved(definition)
            report["origins"] = origins(report["pipeline"], definition.tree)
    except InvalidPipeline as error:
        problems = error.problems
    ok = report["tests"] is not None and all(p.severity != "error" for p in problems)
    rows = [{**vars(p.place), "severity": p.severity, "message": p.message} for p in problems]
    return {"ok": ok, "problems": rows, **report}, problems


def _print(report: dict[str, Any], problems: list["Problem"]) -> None:
    from solpi.config.locate import name_of

    for problem in problems:
        say(f"{problem}\n")
    if explained := "pipeline" in report:
        from solpi.config.explain import annotated

        say("\n".join(annotated(report["pipeline"], report["origins"])) + "\n")
    gaps = _gap_lines(report["hosts"]) if report["ok"] else ()
    for line in (f"{name_of(Path(report['file']))}: {_verdict(report, problems)}", *gaps):
        say(f"# {line}" if explained else line)


def _gap_lines(hosts: dict[str, list[str]]) -> Iterator[str]:
    for host, gaps in hosts.items():
        for index, gap in enumerate(gaps):
            yield f"  {'' if index else f'in {host}:':17}{gap}"


def _verdict(report: dict[str, Any], problems: list["Problem"]) -> str:
    def counted(count: int, noun: str) -> str:
        return f"{count} {noun}" if count == 1 else f"{count} {noun}s"

    if errors := sum(problem.severity == "error" for problem in problems):
        return counted(errors, "error")
    if report["tests"] is None:
        return "not checked in full, and no test was run; approve it with --trust"
    if not report["ok"]:
        return counted(len(problems), "warning")
    stages = " > ".join(report["stages"]) or "no stages"
    return f"ok ({stages}; {counted(report['tests'], 'test')} passed)"


@click.command()
@json_option
def schema(as_json: bool) -> None:
    """Print the JSON Schema of pipeline files, for editors."""
    from solpi.config.editor_schema import editor_schema

    emit_json(editor_schema(), indent=2)
