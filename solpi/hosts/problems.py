"""Where problems go when no terminal of ours shows them: the logger `solpi`."""

import logging

from solpi.session.records import Note, Record

logger = logging.getLogger("solpi")


def log_problems(record: Record) -> None:
    if isinstance(record, Note) and (record.problem or record.kind == "unknown_tool"):
        logger.warning("%s: %s", record.stage, record.text)
