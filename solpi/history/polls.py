"""Ask a silent command for its output again, which needs no model."""

import hashlib
from collections.abc import Sequence
from itertools import takewhile

from solpi.core.transcript import POLL_ID, Item, Reply, Result


def repeated(items: Sequence[Item], most: int) -> Reply | None:
    """The model's last poll once more, if that brought nothing, up to `most` times in a row."""
    match items[-2:]:
        case [Reply(calls=[call]), Result(parts=[part])] if part.idle:
            own = takewhile(lambda item: isinstance(item, Reply) and item.is_poll, items[-2::-2])
            if len(list(own)) < most:
                unique = hashlib.sha256(ascii(call.id).encode()).hexdigest()[:16]
                return Reply(calls=(call.replace(id=POLL_ID + unique),))
    return None
