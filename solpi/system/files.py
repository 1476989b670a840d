"""The `files` service: a project's files, with a permission check for all others."""

import hashlib
import os
import stat
import threading
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from solpi.core import globs
from solpi.core.errors import InputError
from solpi.system import disk
from solpi.system.permissions import Permissions

_NOT_SOURCE = ("node_modules", "__pycache__", "site-packages")


class Files:
    def __init__(
        self, root: Path, permissions: Permissions | None = None, settings: Collection[Path] = ()
    ) -> None:
        """`settings` are pipeline files: whoever can change them can take out a guard."""
        self.root, self._settings = root.resolve(), {path.resolve() for path in settings}
        self._permissions = permissions or Permissions()
        self._writing = threading.RLock()
        self._readable: set[Path] = set()
        self._runnable: set[Path] = set()

    def resolve(self, path: str) -> Path:
        """The real path, after links. It checks no permission."""
        return (self.root / Path(path).expanduser()).resolve()

    def name(self, path: str) -> str:
        """The real path, relative to the project if it is inside."""
        try:
            real = self.resolve(path)
        except (ValueError, RuntimeError, OSError):
            return path
        return str(real.relative_to(self.root) if real.is_relative_to(self.root) else real)

    def readable(self, path: str) -> Path:
        """The real path of a file that may be read. The user is asked once for each."""
        real = self.resolve(path)
        if not real.is_relative_to(self.root) and real not in self._readable:
            self._permissions.require(f"read outside the project: {real}")
            self._readable.add(real)
        return real

    def runnable(self, path: str) -> Path:
        """The real path of a file that may be run as code. The user is asked once for each."""
        if (real := self.readable(path)) not in self._runnable:
            self._permissions.require(f"run the code in {self.name(path)}")
            self._runnable.add(real)
        return real

    def read(self, path: str) -> bytes:
        return disk.read_file(self.readable(path))

    def write(self, path: str, data: bytes) -> None:
        self._store(self._writable(path), data)

    def update(self, path: str, change: Callable[[bytes], bytes]) -> None:
        """Read, change and write as one step, so that parallel edits all land."""
        real = self._writable(path)
        with self._writing:
            self._store(real, change(disk.read_file(real)))

    def _writable(self, path: str) -> Path:
        real = self.resolve(path)
        if not real.is_relative_to(self.root):
            self._permissions.require(f"write outside the project: {real}")
        elif self._grants_commands(real):
            self._permissions.require(f"change settings that control what runs: {real}")
        return real

    def _grants_commands(self, real: Path) -> bool:
        if real.name == "solpi.yaml" or real in self._settings:
            return True
        ours = (disk.home().resolve(), disk.config_home().resolve())
        inside = [folder for folder in ours if folder.is_relative_to(self.root)]
        return ".git" in real.relative_to(self.root).parts or any(map(real.is_relative_to, inside))

    def _store(self, real: Path, data: bytes) -> None:
        with self._writing:
            mode = real.stat().st_mode if real.exists() else None
            if mode is not None and not (stat.S_ISREG(mode) and os.access(real, os.W_OK)):
                raise PermissionError(0, "not a file that can be written", str(real))
            real.parent.mkdir(parents=True, exist_ok=True)
            disk.write_file(real, data, mode and stat.S_IMODE(mode))

    def fingerprint(self, patterns: tuple[str, ...]) -> str:
        """A hash of the names and contents of the project's files that match."""
        total = hashlib.sha256()
        for name in sorted(self.matching(patterns)):
            try:
                total.update(os.fsencode(name + disk.digest(f"{self.root}/{name}")))
            except InputError:  # Such as a dangling link, or a file that was just removed.
                continue
        return total.hexdigest()[:32]

    def matching(self, patterns: tuple[str, ...]) -> Iterator[str]:
        """Hidden and dependency folders are entered only if a pattern names them."""
        matches = globs.path_matcher(patterns)
        named = {piece for pattern in patterns for piece in pattern.split("/")}
        for folder, folders, names in os.walk(self.root):
            folders[:] = [f for f in folders if f in named or not (f[0] == "." or f in _NOT_SOURCE)]
            prefix = f"{Path(folder).relative_to(self.root)}/".removeprefix("./")
            yield from filter(matches, (prefix + name for name in names))
