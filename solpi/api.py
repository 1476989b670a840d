"""The names that `solpi` itself exports."""

from solpi.core.errors import InputError, SolpiError
from solpi.core.options import (
    Command,
    Endpoint,
    Glob,
    Options,
    Regex,
    Script,
    Size,
    doc,
    size_in_bytes,
)
from solpi.core.tool import Tool
from solpi.core.transcript import Call, Image, Notice, Part, Reply, Result, User
from solpi.history.view import View
from solpi.stage import Context, Proposal, Stage

__all__ = [
    "Call",
    "Command",
    "Context",
    "Endpoint",
    "Glob",
    "Image",
    "InputError",
    "Notice",
    "Options",
    "Part",
    "Proposal",
    "Regex",
    "Reply",
    "Result",
    "Script",
    "Size",
    "SolpiError",
    "Stage",
    "Tool",
    "User",
    "View",
    "doc",
    "size_in_bytes",
]
