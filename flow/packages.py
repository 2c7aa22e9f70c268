"""flow's other packages have names that users give to their own files. This lets both be imported."""

import sys
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

_NAMES = ("crawler", "operators")
_HOME = Path(__file__).parent.parent


def claim_packages() -> None:
    """Make each name mean flow's package, and have the package pass on what it lacks to the user's module.

    A module of the user's that is imported already stays as it is for those who hold it.
    """
    for name in _NAMES:
        ours, imported = PathFinder.find_spec(name, [str(_HOME)]), sys.modules.get(name)
        if ours and not (imported and _is_ours(imported.__spec__)):
            package = sys.modules[name] = _executed(ours)
            _pass_on(package, imported)


def _pass_on(package: ModuleType, imported: ModuleType | None) -> None:
    name, own_path = package.__name__, list(package.__path__)

    @cache
    def theirs() -> ModuleType | None:
        spec = None if imported else _their_spec(name)
        return imported or (_executed(spec) if spec else None)

    def attribute(key: str) -> object:
        # `from operators import tokens` asks here before it looks for a submodule, which must not run the user's file.
        if key.startswith("__") or PathFinder.find_spec(key, own_path) or not theirs():
            raise AttributeError(f"module {name!r} has no attribute {key!r}")
        return getattr(theirs(), key)

    vars(package)["__getattr__"] = attribute
    if spec := _their_spec(name):
        package.__path__ = [*own_path, *(spec.submodule_search_locations or ())]


def _their_spec(name: str) -> ModuleSpec | None:
    specs = (PathFinder.find_spec(name, [folder]) for folder in sys.path)
    return next((spec for spec in specs if spec and not _is_ours(spec)), None)


def _is_ours(spec: ModuleSpec | None) -> bool:
    return bool(spec and spec.origin and Path(spec.origin).resolve().parent.parent == _HOME.resolve())


def _executed(spec: ModuleSpec) -> ModuleType:
    module = module_from_spec(spec)
    if spec.loader:
        spec.loader.exec_module(module)
    return module
