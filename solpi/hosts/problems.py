"""Where problems go when no terminal of ours shows them: the logger `solpi`."""

import logging
from functools import lru_cache

from solpi.session.records import Note, Record

logger = logging.getLogger("solpi")


def log_problems(record: Record) -> None:
    if isinstance(record, Note) and record.problem:
        logger.warning("%s: %s", record.stage, record.text)
    elif isinstance(record, Note) and record.kind == "unknown_tool":
        _log_once(record.text)


@lru_cache(1024)
def _log_once(text: str) -> None:
    logger.warning("%s", text)
