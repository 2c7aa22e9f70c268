"""A user's function, loaded from "file.py:name"."""

import hashlib
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from flow import explain, suggest


def split_reference(reference: str, folder: Path) -> tuple[Path, str]:
    file, _, name = (part.strip() for part in reference.rpartition(":"))
    if not file.lower().endswith(".py") or not name.isidentifier():
        raise ValueError('expected a file and a function in it, such as "clean.py:fix_price"')
    path = folder / Path(file).expanduser()
    if not path.is_file():
        raise ValueError(f"{path} does not exist (paths are relative to the spec)")
    return path, name


def load_function(path: Path, name: str) -> Callable[[Any], Any]:
    """Raises ValueError. The file may be called anything, json.py or operators.py, as its module's name is private."""
    functions = {key: value for key, value in vars(_module(path)).items() if callable(value)}
    if name not in functions:
        raise ValueError(f'{path.name} has no function "{name}"{suggest(name, functions)}')
    function: Callable[[Any], Any] = functions[name]
    return function


def located(error: BaseException, file: str | None) -> str:
    """The cause of a failure, with the last line of the user's file that it passed through."""
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == file]
    cause = explain(error).partition("\n\n")[0][:1000]
    return f"{cause} ({Path(file).name}:{lines[-1]})" if file and lines else cause


def _module(path: Path) -> ModuleType:
    """Operators that name one file share its module, until the file is edited."""
    source = path.read_bytes()
    name = f"_flow_user_{hashlib.sha256(bytes(path.resolve()) + source).hexdigest()[:12]}"
    if name not in sys.modules:
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # last, so that its neighbours can be imported but hide no library
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            del sys.modules[name]
            raise ValueError(f"{path.name} cannot be loaded: {located(error, str(path))}") from None
    return sys.modules[name]
