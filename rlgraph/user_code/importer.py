"""Imports a user's files, keeping one folder's modules apart from another's of the same name.

Modules keep their plain names, which pickles and Gymnasium's entry points rely on. Each folder
remembers its own, and puts them into `sys.modules` whenever its code imports one of them.
"""

import builtins
import importlib
import importlib.util
import os
import sys
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import gymnasium

from rlgraph.errors import UsageError
from rlgraph.user_code.dependencies import module_files, with_dependencies
from rlgraph.user_code.generators import GlobalGenerators
from rlgraph.user_code.references import file_of, location_of
from rlgraph.user_code.tracebacks import is_library

_lock = threading.RLock()
_folders: dict[Path, "Folder"] = {}  # the one used last comes last
_importing: list["Folder"] = []  # those whose code is importing now, the innermost last
_appended: set[str] = set()  # to `sys.path`, by this module


def import_file(path: str | os.PathLike) -> ModuleType:
    """Run a file once, and again after it or a module that it imports from its folder is edited."""
    file = Path(os.path.realpath(path))
    if not file.is_file():
        raise UsageError(f"{path}: no such file")
    with _lock:
        folder = _folder(file.parent)
        if file.stem in folder.names and module_files(file.stem, folder.path) == [file]:
            return folder.load(file.stem)
        return folder.load(f"rlgraph_user_{zlib.crc32(os.fsencode(file)):x}", file)


def import_reference(reference: str) -> ModuleType:
    """The module of `file.py` or `package.module`. The current folder is searched last."""
    if file := file_of(reference):
        return import_file(file)
    folder, name = os.path.split(location_of(reference))
    with _lock:
        if folder:
            return _folder(Path(folder).resolve()).load(name)
        here = _folder(Path.cwd().resolve())
        if _top(name) in here.names and _root_of(_top(name)) == here.path:
            return here.load(name)
        with GlobalGenerators(0):
            return importlib.import_module(name)


def sources(reference: str) -> list[Path]:
    """The user's source files behind a reference; none for an installed package. Nothing runs."""
    root, files = _entry_files(reference)
    return with_dependencies(files, root) if root else []


def loaded_sources(reference: str) -> list[Path]:
    """`sources`, and what else this process has imported from there, as by a computed name."""
    root = folder_of(reference)
    loaded = _folders[root].texts if root in _folders else {}
    return list(dict.fromkeys([*sources(reference), *filter(Path.is_file, loaded)]))


def folder_of(reference: str) -> Path | None:
    """The folder that a reference is imported from; None for an installed package."""
    return _entry_files(reference)[0]


def _entry_files(reference: str) -> tuple[Path | None, list[Path]]:
    if file := file_of(reference):
        file = Path(os.path.realpath(file))
        return file.parent, [file]
    folder, name = os.path.split(location_of(reference))
    if os.path.isabs(folder):
        return Path(folder).resolve(), module_files(name, Path(folder).resolve())
    root = _root_of(_top(name)) if _top(name).isidentifier() and not folder else None
    return root, module_files(name, root) if root else []


class Folder:
    """The modules that were imported from one folder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.names: set[str] = set()  # of the modules and packages that it offers
        self.modules: dict[str, ModuleType] = {}
        self.texts: dict[Path, bytes | None] = {}  # the source of each, as it was run
        self.registered: dict[str, Any] = {}  # what they gave to `gymnasium.register`
        self.builtins = {**vars(builtins), "__import__": self._import}

    def load(self, name: str, file: Path | None = None) -> ModuleType:
        """`file` is for a module whose own name is taken, or is not a name."""
        self._adopt()
        self._forget_edited(name)
        # A fixed seed, so that a table drawn at import is the same in training and in evaluation.
        with self._in_front(), self._own_registrations(), GlobalGenerators(0):
            if file is None or name in sys.modules:
                return importlib.import_module(name)
            loader = _Loader(name, str(file), self)
            spec: Any = importlib.util.spec_from_file_location(name, file, loader=loader)
            module = sys.modules[name] = importlib.util.module_from_spec(spec)
            try:
                loader.exec_module(module)
            except BaseException:
                del sys.modules[name]
                raise
            return module

    def scan(self) -> None:
        entries = {x.removesuffix(".py") for x in _listing(self.path)}
        self.names = {x for x in entries if x.isidentifier() and self._offers(x)}

    def _offers(self, name: str) -> bool:
        if module_files(name, self.path):
            return not _is_installed(name)
        # A folder without `__init__.py` is a package only if nothing else has its name.
        return (self.path / name).is_dir() and not getattr(_programs_spec(name), "origin", None)

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        """What an `import` statement in this folder's code calls, even long after loading."""
        top = _top((globals or {}).get("__package__") or "" if level else name)
        if top not in self.names or sys.modules.get(top, self) is self.modules.get(top):
            return builtins.__import__(name, globals, locals, fromlist, level)
        with _lock, self._in_front():
            return builtins.__import__(name, globals, locals, fromlist, level)

    @contextmanager
    def _in_front(self) -> Iterator[None]:
        """Give this folder's modules their names. The calling program gets its own back after."""
        rivals = {x for x in self.names if x in sys.modules and _home(sys.modules[x]) != self.path}
        programs = {x for x in rivals if not hasattr(sys.modules[x], "__rlgraph_folder__")}
        displaced = _remove(sys.modules, rivals)
        sys.modules.update({k: v for k, v in self.modules.items() if k not in sys.modules})
        _importing.append(self)
        try:
            yield
        finally:
            _importing.pop()
            self._adopt()
            _remove(sys.modules, programs)
            sys.modules.update({k: v for k, v in displaced.items() if _top(k) in programs})

    @contextmanager
    def _own_registrations(self) -> Iterator[None]:
        """Take back the ids that another folder has registered since, and note any new ones."""
        registry = gymnasium.registry
        for env_id, spec in self.registered.items():
            if any(x.registered.get(env_id) is registry.get(env_id) for x in _folders.values()):
                registry[env_id] = spec
        before = dict(registry)
        yield
        self.registered |= {k: v for k, v in registry.items() if before.get(k) is not v}

    def _adopt(self) -> None:
        """Take in what the calling program has imported from here, so that it is not run twice."""
        tops = {x for x in self.names if x in sys.modules and _home(sys.modules[x]) == self.path}
        for name in [x for x in list(sys.modules) if _top(x) in tops] if tops else ():
            module = self.modules[name] = sys.modules[name]
            if (file := _file(module)) and file not in self.texts:
                self.texts[file] = None if _is_outdated(module) else _read(file)

    def _forget_edited(self, wanted: str) -> None:
        edited = {file for file, text in self.texts.items() if text is None or _read(file) != text}
        if not edited:
            return
        stale = {_top(wanted)} | {
            _top(name)
            for name, module in self.modules.items()
            if (file := _file(module)) and file.is_relative_to(self.path)
            if edited.intersection(with_dependencies([file], self.path))
        }
        for name, module in _remove(self.modules, stale).items():
            if sys.modules.get(name) is module:
                del sys.modules[name]
        self.texts = {file: text for file, text in self.texts.items() if file not in edited}


class _Loader(SourceFileLoader):
    """It always reads the source: a .pyc misses an edit within a second that keeps the size."""

    def __init__(self, name: str, path: str, folder: Folder) -> None:
        super().__init__(name, path)
        self.folder = folder

    def get_code(self, fullname: str) -> CodeType:
        text = self.folder.texts[Path(self.path)] = self.get_data(self.path)
        return self.source_to_code(text, self.path)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(__builtins__=self.folder.builtins, __rlgraph_folder__=self.folder.path)
        self.folder.modules[self.name] = module
        try:
            super().exec_module(module)
        except BaseException:
            del self.folder.modules[self.name]
            raise


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        top = _top(name)
        offers = [x for x in (*_folders.values(), *_importing[-1:]) if top in x.names]
        if path is not None:
            offers = [x for x in offers if _home(sys.modules.get(top)) == x.path]
        elif offers and offers[-1] not in _importing and _programs_spec(name):
            return None
        if not offers:
            return None
        folder = offers[-1]
        spec = PathFinder.find_spec(name, path or [str(folder.path)])
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.origin, folder)
        elif spec and spec.origin is None:  # Left alone, it would follow `sys.path` elsewhere.
            spec.submodule_search_locations = [str(folder.path.joinpath(*name.split(".")))]
            spec.loader = _NamespaceLoader(name, "", folder)
        return spec


class _NamespaceLoader(_Loader):
    def get_code(self, fullname: str) -> CodeType:
        return compile("", fullname, "exec")


def _folder(path: Path) -> Folder:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    if str(path) not in sys.path:  # for processes that the user's code starts
        sys.path.append(str(path))
        _appended.add(str(path))
    sys.path_importer_cache.pop(str(path), None)  # It may not list a file that was just written.
    folder = _folders[path] = _folders.pop(path) if path in _folders else Folder(path)
    folder.scan()
    return folder


def _programs_spec(name: str) -> ModuleSpec | None:
    """Where the calling program would find a top-level module, had rlgraph imported nothing."""
    module = sys.modules.get(name)
    if module and not hasattr(module, "__rlgraph_folder__"):
        return getattr(module, "__spec__", None) or ModuleSpec(name, None, origin="built-in")
    path = [x for x in sys.path if x not in _appended]
    finders = (x for x in sys.meta_path if x is not _Finder)
    specs = (x.find_spec(name, path if x is PathFinder else None) for x in finders)
    return next(filter(None, specs), None)


def _root_of(name: str) -> Path | None:
    """The folder that a top-level module comes from, if it is the user's own."""
    if _is_installed(name):
        return None
    spec, here = _programs_spec(name), Path.cwd().resolve()
    is_here = module_files(name, here) or (spec is None and (here / name).is_dir())
    return here if is_here and not (spec and spec.origin) else _spec_home(spec)


def _is_installed(name: str) -> bool:
    if name in sys.stdlib_module_names or name == "rlgraph":
        return True
    if (spec := _programs_spec(name)) is None:
        return False
    home = _spec_home(spec)
    return home is None or is_library(home)


def _home(module: ModuleType | None) -> Path | None:
    """The folder that a top-level module or package was found in."""
    return _spec_home(getattr(module, "__spec__", None))


def _spec_home(spec: ModuleSpec | None) -> Path | None:
    if spec and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations))).parent.resolve()
    return (
        Path(spec.origin).parent.resolve() if spec and spec.origin and spec.has_location else None
    )


def _file(module: ModuleType) -> Path | None:
    file = getattr(module, "__file__", None)
    return Path(file).parent.resolve() / Path(file).name if file else None


def _is_outdated(module: Any) -> bool:
    """Whether the file was written after Python compiled it."""
    try:
        return os.path.getmtime(module.__file__) > os.path.getmtime(module.__spec__.cached)
    except (AttributeError, OSError, TypeError):
        return False


def _read(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def _listing(folder: Path) -> list[str]:
    return os.listdir(folder) if os.access(folder, os.R_OK) else []


def _remove(modules: dict[str, ModuleType], tops: set[str]) -> dict[str, ModuleType]:
    """Take these modules and their submodules out, and return them."""
    return {name: modules.pop(name) for name in list(modules) if _top(name) in tops} if tops else {}


def _top(name: str) -> str:
    return name.partition(".")[0]
