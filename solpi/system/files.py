"""The `files` service: a project's files, with a permission check for all others."""

import hashlib
import os
import threading
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from solpi.core import globs, lookalikes
from solpi.core.errors import InputError
from solpi.system import disk
from solpi.system.permissions import Permissions
from solpi.system.rules import Access

_NOT_SOURCE = ("node_modules", "__pycache__", "site-packages")


class Files:
    def __init__(
        self, root: Path, permissions: Permissions | None = None, settings: Collection[Path] = ()
    ) -> None:
        """`settings` are pipeline files: whoever can change them can take out a guard."""
        self.root, self._settings = root.resolve(), {path.resolve() for path in settings}
        self.permissions = permissions or Permissions()
        self.on_change: Callable[[str, bytes, bytes], None] = lambda name, old, new: None
        self._writing = threading.RLock()
        self._readable: set[Path] = set()
        self._runnable = {self.resolve(name) for name in self.permissions.scripts}

    def resolve(self, path: str) -> Path:
        """The real path, after links. It checks no permission."""
        return (self.root / Path(path).expanduser()).resolve()

    def name(self, path: str) -> str:
        """The real path, relative to the project if it is inside."""
        try:
            real = self._meant(path)
        except (ValueError, RuntimeError, OSError):
            return path
        return str(real.relative_to(self.root) if real.is_relative_to(self.root) else real)

    def _meant(self, path: str) -> Path:
        """A model types a space for the narrow one in a screenshot's name, and the like."""
        real = self.resolve(path)
        if real.exists() or not real.parent.is_dir():
            return real
        name = lookalikes.plain(real.name)
        alike = [other for other in real.parent.iterdir() if lookalikes.plain(other.name) == name]
        return alike[0].resolve() if len(alike) == 1 else real

    def refuse_denied(self, access: Access, path: str) -> None:
        """By the name given, and by the name behind any link."""
        for name in dict.fromkeys([path, self.name(path)]):
            self.permissions.refuse_denied_file(access, name, self.root)

    def readable(self, path: str) -> Path:
        """The real path of a file that may be read. The user is asked once for each."""
        self.refuse_denied("read", path)
        real = self._meant(path)
        free = real.is_relative_to(self.root) or real in self._readable
        if not (free or self.permissions.rules.allows_file("read", real, self.root)):
            self.permissions.require(f"read outside the project: {real}")
            self._readable.add(real)
        return real

    def runnable(self, path: str) -> Path:
        """The real path of a file that may be run as code. The user is asked once for each."""
        if (real := self.readable(path)) not in self._runnable:
            self.permissions.require(f"run the code in {self.name(path)}")
            self._runnable.add(real)
        return real

    def read(self, path: str) -> bytes:
        return disk.read_file(self.readable(path))

    def write(self, path: str, data: bytes) -> None:
        self.update(path, lambda old: data, create=True)

    def update(self, path: str, change: Callable[[bytes], bytes], *, create: bool = False) -> bytes:
        """Read, change and write as one step, so that parallel edits all land."""
        real = self.writable(path, create=create)
        with self._writing:
            old = b"" if create and not real.exists() else disk.read_file(real)
            self._store(real, new := change(old))
        self.on_change(self.name(path), old, new)
        return new

    def writable(self, path: str, *, create: bool = True) -> Path:
        self.refuse_denied("write", path)
        real = self.resolve(path) if create else self._meant(path)
        inside = real.is_relative_to(self.root)
        if self._grants_commands(real):
            self.permissions.require(f"change settings that control what runs: {real}")
        elif not (inside or self.permissions.rules.allows_file("write", real, self.root)):
            self.permissions.require(f"write outside the project: {real}")
        return real

    def _grants_commands(self, real: Path) -> bool:
        if real.name == "solpi.yaml" or real in self._settings:
            return True
        ours = (disk.home().resolve(), disk.config_home().resolve())
        named = real.relative_to(self.root) if real.is_relative_to(self.root) else real
        return ".git" in named.parts or any(
            real.is_relative_to(folder) for folder in ours if folder not in self.root.parents
        )

    def _store(self, real: Path, data: bytes) -> None:
        if not real.exists():
            real.parent.mkdir(parents=True, exist_ok=True)
            disk.write_file(real, data)
        elif os.access(real, os.W_OK):
            disk.overwrite(real, data)
        else:
            raise PermissionError(0, "not a file that can be written", str(real))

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
