"""Match paths, read and write files safely, and find the folder for caches."""

from solpi.core.globs import path_matcher
from solpi.system.disk import (
    MAX_FILE_BYTES,
    digest,
    home,
    read_file,
    require_file,
    state_folder,
    write_file,
)

__all__ = [
    "MAX_FILE_BYTES",
    "digest",
    "home",
    "path_matcher",
    "read_file",
    "require_file",
    "state_folder",
    "write_file",
]
