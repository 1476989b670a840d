"""What import-linter cannot check of the layout."""

import ast
import re

from helpers import ROOT

PACKAGE = ROOT / "solpi"


def test_the_core_names_no_provider_and_no_other_agent():
    folders = ("core", "session", "history", "pipeline", "stages")
    files = [PACKAGE / "stage.py", *(f for name in folders for f in (PACKAGE / name).rglob("*.py"))]
    # CLAUDE.md is a file name that many agents read.
    names = re.compile(r"anthropic|openai|gemini|claude(?!\.md)|codex|(?<!sol-)\bpi\b", re.I)
    assert [(file.name, name) for file in files for name in names.findall(file.read_text())] == []


def test_the_manual_names_every_public_name():
    manual = (ROOT / "docs" / "python.md").read_text() + (ROOT / "docs" / "stages.md").read_text()
    names = [
        alias.name
        for file in (PACKAGE / "__init__.pyi", *PACKAGE.glob("toolkit/*.py"))
        for node in ast.parse(file.read_text()).body
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    ]
    assert [name for name in names if not re.search(rf"`(solpi\.)?{name}\b", manual)] == []
