"""For a command in the entry point group `solpi.commands`."""

from solpi.cli.output import emit_json, json_option, say
from solpi.cli.run import agent_options

__all__ = ["agent_options", "emit_json", "json_option", "say"]
