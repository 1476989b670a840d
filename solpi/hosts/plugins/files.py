"""The files of each agent's plugin, as `solpi connect` writes them."""

import json
import os
from pathlib import Path

from solpi.agents.product import Product
from solpi.hosts.plugins import guarded
from solpi.system.shell import SOLPI

_HERE = Path(__file__).parent
_NAME = "solpi-pipeline"
"""Its tool would clash with an MCP server of the same name."""


def plugin_files(product: Product) -> dict[Path, str]:
    """Each agent loads what lies at these paths, with no change to its settings."""
    if product.command == "pi":
        return {product.home / "extensions" / "solpi.js": _script("pi")}
    if product.command != "claude":
        return {}
    folder = product.home / "skills" / _NAME
    manifest = {"name": _NAME, "description": "Applies the project's solpi.yaml."}
    return {
        folder / ".claude-plugin" / "plugin.json": json.dumps(manifest) + "\n",
        folder / "hooks" / "hooks.json": json.dumps({"modules": ["./solpi.js"]}) + "\n",
        folder / "hooks" / "solpi.js": _script("claude"),
    }


def _script(agent: str) -> str:
    state = {name: os.environ[name] for name in ["SOLPI_HOME"] if name in os.environ}
    own = {"argv": [*SOLPI, "plugin", agent], "env": state, "guarded": str(guarded.list_file())}
    sources = ((_HERE / f"{name}.js").read_text() for name in ("link", agent))
    return "".join(
        [f"// Written by `solpi connect`.\nconst SOLPI = {json.dumps(own)};\n\n", *sources]
    )
