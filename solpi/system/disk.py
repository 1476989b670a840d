"""Where solpi keeps its state, and reads and writes that cannot hang or tear."""

import hashlib
import math
import os
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

from solpi.core.errors import InputError

MAX_FILE_BYTES = 256 * 2**20
_digests: dict[tuple[int, int], tuple[tuple[int, ...], str]] = {}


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


def _unreadable(path: Path | str, error: Exception) -> InputError:
    return InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}")


def require_file(path: Path | str, limit: float = math.inf) -> os.stat_result:
    """Pipes and devices are refused: they may never end."""
    try:
        info = os.stat(path)  # noqa: PTH116 - a Path costs more than the call, over many files
    except (OSError, ValueError) as error:
        raise _unreadable(path, error) from None
    if not stat.S_ISREG(info.st_mode):
        kind = "a folder" if stat.S_ISDIR(info.st_mode) else "a pipe or device"
        raise InputError(f"{path} is {kind}, not a file")
    if info.st_size > limit:
        raise InputError(f"{path} has {info.st_size:,} bytes; the limit is {limit:,}")
    return info


def read_file(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    require_file(path, limit)
    try:
        return path.read_bytes()
    except OSError as error:
        raise _unreadable(path, error) from None


def digest(path: Path | str, limit: float = math.inf) -> str:
    """A file's SHA-256, which is computed again only if the file may have changed."""
    info = require_file(path, limit)
    inode, stamp = (info.st_dev, info.st_ino), (info.st_size, info.st_mtime_ns, info.st_ctime_ns)
    if (known := _digests.get(inode)) and known[0] == stamp:
        return known[1]
    # Within a tick of the file system's clock, a file can change again and keep its stamp.
    tick = 2 * 10**9 if info.st_ctime_ns % 10**7 == 0 else 5 * 10**7
    settled = time.time_ns() - info.st_ctime_ns > tick
    try:
        with Path(path).open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise _unreadable(path, error) from None
    if settled:
        _digests[inode] = stamp, found
    return found


def write_file(path: Path, data: bytes | bytearray, mode: int | None = None) -> None:
    """Replace `path` durably and in one step. Without `mode`, the umask decides."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a file")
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


def overwrite(path: Path, data: bytes) -> None:
    """Change a file's content, and keep its mode, owner, hard links and extended attributes."""
    info = path.stat()
    own = (info.st_nlink, info.st_uid, info.st_gid) == (1, os.geteuid(), os.getegid())
    if own and sys.platform == "linux" and not _has_attributes(path):
        write_file(path, data, stat.S_IMODE(info.st_mode))
        return
    # A new file would lose those, so this one is changed in place, and put back if that fails.
    old = path.read_bytes()
    try:
        _write_in_place(path, data)
    except BaseException:
        _write_in_place(path, old)
        raise


def _has_attributes(path: Path) -> bool:
    with suppress(OSError):  # Some file systems have none.
        return bool(os.listxattr(path))
    return False


def _write_in_place(path: Path, data: bytes) -> None:
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Make the names in `folder` survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
