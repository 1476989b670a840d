"""`solpi check` and `solpi schema`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from solpi.cli.output import emit_json, json_option, pipeline_option, say


@click.command()
@click.argument("file", required=False)
@pipeline_option
@click.option("--explain", is_flag=True, help="Print the resolved pipeline.")
@click.option("--trust", is_flag=True, help="Approve the file's code, commands and endpoints.")
@json_option
def check(
    file: str | None, pipeline: str | None, explain: bool, trust: bool, as_json: bool
) -> None:
    """Find every problem in a pipeline file, and run its tests."""
    from solpi.config import checks, loader
    from solpi.config.locate import discover, locate, name_of, project_root
    from solpi.config.problems import InvalidPipeline
    from solpi.hosts.abilities import HOSTS

    named, here = pipeline or file, Path.cwd()
    path = locate(named, here) if named else discover(project_root(here))
    report: dict[str, Any] = {"file": str(path), "stages": [], "tests": 0, "hosts": {}}
    try:
        definition = loader.load_file(path, lambda *_: trust or bool(pipeline), partly=True)
        problems = list(definition.warnings)
        report["stages"] = [slot.id for slot in definition.slots]
        report["hosts"] = {host.name: host.gaps(definition) for host in HOSTS}
        if definition.complete:
            problems += checks.run_tests(definition)
            report["tests"] = len(definition.settings.tests)
        elif definition.tree.get("tests"):
            report["tests"] = None
        if explain:
            report["pipeline"] = checks.resolved(definition)
    except InvalidPipeline as error:
        problems = error.problems
    errors = sum(problem.severity == "error" for problem in problems)
    if as_json:
        rows = [{**vars(p.place), "severity": p.severity, "message": p.message} for p in problems]
        emit_json({"ok": not errors, "problems": rows, **report})
    else:
        for problem in problems:
            say(f"{problem}\n")
        if "pipeline" in report:
            say(checks.as_yaml(report["pipeline"]))
        gaps = () if errors else _gap_lines(report["hosts"])
        for line in (f"{name_of(path)}: {_verdict(errors, report)}", *gaps):
            say(f"# {line}" if explain else line)
    sys.exit(1 if errors else 0)


def _gap_lines(hosts: dict[str, list[str]]) -> Iterator[str]:
    for host, gaps in hosts.items():
        for index, gap in enumerate(gaps):
            yield f"  {'' if index else f'in {host}:':17}{gap}"


def _verdict(errors: int, report: dict[str, Any]) -> str:
    if errors:
        return f"{errors} error{'s' * (errors > 1)}"
    count = report["tests"]
    tests = (
        "tests not run without approval"
        if count is None
        else f"{count} test{'s' * (count != 1)} passed"
    )
    return f"ok ({' > '.join(report['stages']) or 'no stages'}; {tests})"


@click.command()
@json_option
def schema(as_json: bool) -> None:
    """Print the JSON Schema of pipeline files, for editors."""
    from solpi.config.registry import editor_schema

    emit_json(editor_schema(), indent=2)
