"""Take a shell line apart, or run one without the provider keys in its environment."""

from solpi.core.shell_syntax import SimpleCommand, files_printed, only_prints, simple_commands
from solpi.system.keys import environment_without_keys
from solpi.system.permissions import Permissions
from solpi.system.shell import DEFAULT_TIMEOUT, Shell, search_path

__all__ = [
    "DEFAULT_TIMEOUT",
    "Permissions",
    "Shell",
    "SimpleCommand",
    "environment_without_keys",
    "files_printed",
    "only_prints",
    "search_path",
    "simple_commands",
]
