"""For a command that runs the agent."""

from solpi.cli.job import Job
from solpi.report.sources import session_page

__all__ = ["Job", "session_page"]
