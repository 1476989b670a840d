"""Where solpi keeps its state, and reads and writes that cannot hang or tear."""

import os
import stat
from pathlib import Path

from solpi.errors import InputError

MAX_FILE_BYTES = 256 * 2**20


def home() -> Path:
    """The folder for sessions, approvals and caches."""
    if folder := os.environ.get("SOLPI_HOME"):
        return Path(folder).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("solpi")


def config_home() -> Path:
    """The folder for the user's own `solpi.yaml`."""
    import platformdirs

    return home() if os.environ.get("SOLPI_HOME") else platformdirs.user_config_path("solpi")


def state_folder(*names: str) -> Path:
    """A folder under `home()`, made on demand, that only its owner can enter."""
    folder = home()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in names:
        folder /= name
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def read_file(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """The bytes of a regular file. Pipes and devices are refused: they may never end."""
    try:
        info = path.stat()
        if not stat.S_ISREG(info.st_mode):
            kind = "a folder" if stat.S_ISDIR(info.st_mode) else "a pipe or device"
            raise InputError(f"{path} is {kind}, not a file")
        if info.st_size > limit:
            raise InputError(f"{path} has {info.st_size:,} bytes; the limit is {limit:,}")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def write_file(path: Path, data: bytes | bytearray, mode: int | None = None) -> None:
    """Replace `path` durably and in one step. Without `mode`, the umask decides."""
    draft = path.with_name(f".solpi-{os.urandom(6).hex()}")
    try:
        with draft.open("xb") as file:
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Make the names in `folder` survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
