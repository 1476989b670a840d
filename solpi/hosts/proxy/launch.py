"""Start Claude Code, Codex or Pi so that it talks to the proxy, without changing its settings."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from solpi.core.errors import InputError
from solpi.session import recall
from solpi.system.shell import search_path


@dataclass(frozen=True)
class Launch:
    command: list[str]
    environment: dict[str, str]
    notice: str = ""


def launch(command: Sequence[str], url: str, scratch: Path) -> Launch:
    program, *arguments = command
    variables = {"ANTHROPIC_BASE_URL": url, "OPENAI_BASE_URL": f"{url}/v1", "PATH": search_path()}
    environment, name = dict(os.environ) | variables, Path(program).name
    if name == "claude":
        allowed = f"--allowedTools=Bash({recall.COMMAND} *)"
        return Launch(
            [program, allowed, *arguments],
            environment,
            f"`{recall.COMMAND}` is allowed for this run.",
        )
    if name == "codex":
        if not os.environ.get("OPENAI_API_KEY"):
            raise InputError(
                "the proxy is for API keys: set OPENAI_API_KEY, or use `solpi replay` or `mcp`"
            )
        provider = f'name="solpi",base_url="{url}/v1",wire_api="responses",env_key="OPENAI_API_KEY"'
        options = ["-c", 'model_provider="solpi"', "-c", f"model_providers.solpi={{{provider}}}"]
        # Codex runs commands in a login shell, which may reset the PATH that leads to solpi.
        options += ["-c", f"shell_environment_policy.set.PATH={json.dumps(search_path())}"]
        return Launch(
            [program, *options, *arguments],
            environment,
            f"`{recall.COMMAND}` only reads, so the sandbox allows it.",
        )
    if name == "pi":
        routes = {"anthropic": url, "openai": f"{url}/v1"}
        lines = (
            f"pi.registerProvider({json.dumps(k)}, {json.dumps({'baseUrl': v})});"
            for k, v in routes.items()
        )
        (extension := scratch / "solpi-proxy.js").write_text(
            f"export default pi => {{ {' '.join(lines)} }};\n"
        )
        return Launch([program, "--extension", str(extension), *arguments], environment)
    return Launch(list(command), environment)
