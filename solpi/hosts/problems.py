"""Where problems go when no terminal of ours shows them: the logger `solpi`."""

import logging

from solpi.session.records import Note, Record
from solpi.system.keys import mask_keys

logger = logging.getLogger("solpi")


def log_problems(record: Record) -> None:
    if isinstance(record, Note) and record.problem:
        logger.warning("%s: %s", record.stage, mask_keys(record.text))
