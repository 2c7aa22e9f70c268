"""The files that a path names, in a stable order, and their format."""

import glob
import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import flow
from flow import suggest
from operators.files.formats import Format, format_of


@dataclass(frozen=True)
class Found:
    format: Format
    files: list[Path]
    root: Path
    """The folder that was named, or the part of a glob before its first wildcard."""


def find_files(path: Path, format: Format | None, folder: Path) -> Found:
    """`folder` is the spec's: wildcards in its own name are not wildcards."""
    if path.is_dir():
        return _in_folder(path, format)
    if path.is_file():
        return Found(format or _one_format(path, [path]), [path], path.parent)
    if path.exists():
        raise flow.FlowError(f"{path} is not an ordinary file, so a run could not resume in it; save it to one")
    base = folder if path.is_relative_to(folder) else Path(path.anchor)
    pattern = path.relative_to(base)
    if not glob.has_magic(str(pattern)):
        near = suggest(path.name, os.listdir(path.parent)) if path.parent.is_dir() else ""
        raise flow.FlowError(f"{path} does not exist (paths are relative to the spec){near * near.endswith('?')}")
    matches = {base / name for name in glob.glob(str(pattern), root_dir=base, recursive=True)}
    if not (files := sorted(filter(Path.is_file, matches))):
        raise flow.FlowError(f"no file matches {path} (paths are relative to the spec)")
    root = next(parent for parent in pattern.parents if not glob.has_magic(str(parent)))
    return Found(format or _one_format(path, files), files, base / root)


def _in_folder(root: Path, format: Format | None) -> Found:
    """Pages win over data, and data over text, since folders hold a README or a list beside what they are for."""
    files = sorted(_visible_files(root))
    by_format = defaultdict(list)
    for file in files:
        by_format[format_of(file)].append(file)
    if not files:
        raise flow.FlowError(f"the folder {root} holds no files")
    if format is None:
        data = [file for kind, group in by_format.items() if kind not in (None, "text") for file in group]
        format = _one_format(root, by_format["html"] or data or by_format["text"] or files)
    return Found(format, by_format[format] or files, root)


def _visible_files(root: Path) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error

    files, seen = [], set()
    for parent, folders, names in os.walk(root, onerror=fail, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += [file for name in names if not name.startswith(".") and (file := Path(parent, name)).is_file()]
    return files


def _one_format(path: Path, files: list[Path]) -> Format:
    formats: set[Format] = set()
    for file in files:
        if (format := format_of(file)) is None:
            choices = ", ".join(get_args(Format))
            mend = "save it as CSV" if file.suffix in (".xlsx", ".xls", ".ods") else f"set `format` to one of {choices}"
            raise flow.FlowError(f"the name of {file} does not tell a format that can be read; {mend}")
        formats.add(format)
    if len(formats) > 1:
        raise flow.FlowError(f"{path} has {' and '.join(sorted(formats))} files; set `format`, or narrow it by a glob")
    return formats.pop()
