"""The names that `solpi` itself exports."""

from solpi.errors import InputError, SolpiError
from solpi.schema import Command, Endpoint, Glob, Options, Regex, Script, Size, doc, size_in_bytes
from solpi.stage import Context, Proposal, Stage
from solpi.tool import Tool
from solpi.transcript import Call, Image, Notice, Part, Reply, Result, User
from solpi.view import View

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
