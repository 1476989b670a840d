"""Load a stage from a project's own files. The bytes that were approved are the bytes that run."""

import ast
import builtins
import hashlib
import importlib
import importlib.abc
import importlib.util
import os
import sys
import threading
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from itertools import accumulate
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from solpi.core.errors import InputError, describe, suggest
from solpi.stage import Stage
from solpi.system import disk

_installing = threading.Lock()
_Sources = dict[str, tuple[Path, bytes]]
"""By module name, relative to the stage's folder."""


@dataclass(frozen=True)
class LocalStage:
    """A class in a file, with the modules in that file's folder that it imports."""

    path: Path
    name: str
    sources: _Sources

    @classmethod
    def read(cls, use: str, folder: Path) -> Self:
        file, _, name = use.rpartition(":")
        if not file or not name.isidentifier():
            raise InputError(f"{use!r} must name a file and a class, as in ./stages/mine.py:Mine")
        path = folder / os.path.expanduser(file)  # noqa: PTH111 - Path raises for an unknown user
        return cls(path, name, _with_neighbours(path))

    @property
    def neighbours(self) -> list[str]:
        files = (file for file, _ in self.sources.values() if file != self.path)
        return sorted(str(file.relative_to(self.path.parent)) for file in files)

    @property
    def digest(self) -> str:
        own, *others = (hashlib.sha256(data).hexdigest() for _, data in self.sources.values())
        return hashlib.sha256(" ".join([own, *others]).encode()).hexdigest() if others else own

    def load(self) -> Any:
        names = vars(self._module())
        if self.name not in names:
            stages = (k for k, v in names.items() if isinstance(v, type(Stage)) and v is not Stage)
            hint = suggest(self.name, stages)
            raise InputError(f"{self.path.name} has no class {self.name!r}; {hint}")
        return names[self.name]

    def _module(self) -> ModuleType:
        version = hashlib.sha256(os.fsencode(f"{self.digest} {self.path.resolve()}")).hexdigest()
        package = _Package(f"solpi_local_{version[:12]}", self.sources)
        try:
            return package.load(_module_name(self.path))
        except (Exception, SystemExit) as error:
            files = {str(file) for file, _ in self.sources.values()}
            frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in files]
            places = [self.path.name, *(f"{Path(f.filename).name}:{f.lineno}" for f in frames)]
            raise InputError(f"{places[-1]} failed to load: {describe(error)}") from None


def _module_name(path: Path) -> str:
    return path.stem.replace(".", "_")


def _with_neighbours(path: Path) -> _Sources:
    """Found by reading the code, since none of it may run before it is approved."""
    sources = {_module_name(path): (path, disk.read_file(path))}
    waiting = list(sources)
    while waiting:
        name = waiting.pop()
        file, data = sources[name]
        package = name if file.name == "__init__.py" and file != path else name.rpartition(".")[0]
        for imported in sorted(set(_imports(data, package, path.parent)) - sources.keys()):
            base = path.parent.joinpath(*imported.split("."))
            if found := next(
                filter(Path.is_file, [base / "__init__.py", Path(f"{base}.py")]), None
            ):
                sources[imported] = found, disk.read_file(found)
                waiting.append(imported)
    return sources


def _imports(source: bytes, package: str, folder: Path) -> Iterator[str]:
    """The names in `folder` that the source may import, each with its parent packages."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return  # Loading it will say where.
    for node in (node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)):
        module, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
        start = package.split(".")[: package.count(".") + 2 - level] if level else []
        for alias in node.names:
            parts = [part for part in (*start, *module.split("."), *alias.name.split(".")) if part]
            if level or _is_local(parts[0], folder):
                yield from accumulate(parts, lambda parent, child: f"{parent}.{child}")


def _is_local(name: str, folder: Path) -> bool:
    """A module elsewhere wins, so that a project's `json.py` cannot stand in for Python's.

    Whether `folder` itself is on Python's path, as it is for a script there, must not matter.
    """
    if name in (*sys.stdlib_module_names, "solpi", "solpi_visual"):
        return False
    if not ((folder / name).is_dir() or (folder / f"{name}.py").is_file()):
        return False
    elsewhere = [entry for entry in sys.path if Path(entry).resolve() != folder.resolve()]
    spec = PathFinder.find_spec(name, elsewhere)
    return not (spec and spec.origin)


class _Package(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Serves the sources as a package of their own, so two projects' modules never collide."""

    def __init__(self, name: str, sources: _Sources) -> None:
        self._name, self._sources = name, sources
        self._packages = {
            ".".join(m.split(".")[:n]) for m in sources for n in range(m.count(".") + 1)
        }
        folder = next(iter(sources.values()))[0].parent
        tops = {module.partition(".")[0] for module in sources}
        self._absolute = {top for top in tops if _is_local(top, folder)}

    def load(self, module: str) -> ModuleType:
        with _installing:
            if self._name not in sys.modules:
                sys.meta_path.insert(0, self)  # It stays, for imports inside functions.
                importlib.import_module(self._name)
        return importlib.import_module(f"{self._name}.{module}")

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        top, _, module = fullname.partition(".")
        if top == self._name and (module in self._sources or module in self._packages):
            file = self._sources.get(module, (Path(), b""))[0]
            is_package = module in self._packages or file.name == "__init__.py"
            return ModuleSpec(fullname, self, is_package=is_package)
        return None

    def exec_module(self, module: ModuleType) -> None:
        if held := self._sources.get(module.__name__.partition(".")[2]):
            imports = vars(builtins) | {"__import__": self._import}
            vars(module).update(__file__=str(held[0]), __builtins__=imports)
            exec(compile(held[1], held[0], "exec", dont_inherit=True), vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        """Lets `import helper` mean the neighbour, as `from . import helper` does."""
        top = name.partition(".")[0]
        if level or top not in self._absolute:
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self._name}.{name}", fromlist=fromlist)
        return module if fromlist else sys.modules[f"{self._name}.{top}"]
