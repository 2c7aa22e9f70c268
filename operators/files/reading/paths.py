"""The files that a path or a URL names, in a stable order, each with its format."""

import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import get_args

import flow
from flow import suggest
from operators.files.formats import Format, format_of

PAGE_FORMATS = frozenset({"html", "pdf"})


@dataclass(frozen=True)
class FileListing:
    """What a path names, before any file is left out."""

    path: str
    files: list[flow.SourceFile]
    root: str
    """The folder that was named, or the part of a glob before its first wildcard."""
    is_folder: bool = False


@dataclass(frozen=True)
class Inputs:
    files: list[tuple[flow.SourceFile, Format]]
    root: str
    doubts: list[str] = field(default_factory=list)

    @property
    def formats(self) -> set[Format]:
        return {format for _, format in self.files}

    def relative(self, file: flow.SourceFile) -> str:
        return os.path.relpath(file.name, self.root)


def local_file(path: Path) -> flow.SourceFile:
    status = path.stat()
    return flow.SourceFile(str(path), status.st_size, status.st_mtime, lambda: path.open("rb"), path)


def list_path(path: Path, folder: Path, is_own: Callable[[Path], bool]) -> FileListing:
    """`folder` is the spec's: wildcards in its name are not wildcards. The flow's own outputs are left out."""
    if path.is_file():
        return FileListing(str(path), [local_file(path)], str(path.parent))
    if path.is_dir():
        files, root = _visible_files(path), path
    elif path.exists():
        raise flow.FlowError(f"{path} is not an ordinary file, so a run could not resume in it; save it to one")
    else:
        base = folder if path.is_relative_to(folder) else Path(path.anchor)
        if not glob.has_magic(str(pattern := path.relative_to(base))):
            near = suggest(path.name, os.listdir(path.parent)) if path.parent.is_dir() else ""
            raise flow.FlowError(f"{path} does not exist (paths are relative to the spec){near * near.endswith('?')}")
        files = list({base / name for name in glob.glob(str(pattern), root_dir=base, recursive=True)})
        root = base / next(parent for parent in pattern.parents if not glob.has_magic(str(parent)))
    kept = [file for file in sorted(files) if file.is_file() and not file.name.startswith("~$") and not is_own(file)]
    return FileListing(str(path), list(map(local_file, kept)), str(root), path.is_dir())


def list_url(url: str, source: flow.FileSource, is_own: Callable[[str], bool]) -> FileListing:
    has_wildcards = glob.has_magic(url)
    root = re.split(r"[*?[]", url)[0].rpartition("/")[0] + "/" if has_wildcards else url
    found = sorted(source.find(root), key=lambda file: file.name.split("/"))
    if named := [file for file in found if file.name == url]:
        return FileListing(url, named, url.rpartition("/")[0])
    pattern = url.removeprefix(root).split("/") if has_wildcards else ["**"]
    files = [file for file in found if _matches(file.name.removeprefix(root).strip("/").split("/"), pattern)]
    return FileListing(url, [file for file in files if not is_own(file.name)], root, not has_wildcards)


def choose_files(listing: FileListing, format: Format | None) -> Inputs:
    """A folder may hold a README or a list beside what it is for. Whatever is left out of one is named."""
    if not listing.files:
        place = "" if "://" in listing.path else " (paths are relative to the spec)"
        problem = f"there are no files in {listing.path}" if listing.is_folder else f"no file matches {listing.path}"
        raise flow.FlowError(problem + place)
    named = [(file, format_of(PurePath(file.name))) for file in listing.files]
    wanted = ({format} if format else _main_formats(Counter(kind for _, kind in named))) if listing.is_folder else set()
    chosen = [(file, kind) for file, kind in named if kind in wanted] or named
    files = [(file, format or kind or _refuse_unknown(file)) for file, kind in chosen]
    _check_mixture(listing.path, files)
    if format or len(chosen) == len(named):
        return Inputs(files, listing.root)
    others = {PurePath(file.name).suffix: file for file, kind in reversed(named) if kind not in wanted}
    examples = ", ".join(sorted(os.path.relpath(file.name, listing.root) for file in others.values())[:10])
    count = f"{len(named) - len(chosen):,} of the {len(named):,} files in {listing.path}"
    return Inputs(files, listing.root, [f"{count} are left out, such as {examples}; `format` chooses which to read"])


def _main_formats(counts: "Counter[Format | None]") -> set[Format]:
    """Pages win over tables unless those are more, and either over text. Documents may explain tables too."""
    data: set[Format] = {format for format in counts if format and format not in ("text", *PAGE_FORMATS)}
    if counts["html"] and counts["html"] >= sum(counts[format] for format in data - {"json"}):
        return {"html", "pdf"}
    if data:
        return data | ({"html"} if counts["html"] else set())
    return {"pdf"} if counts["pdf"] > counts["text"] else {"text"}


def _check_mixture(path: str, files: Sequence[tuple[flow.SourceFile, Format]]) -> None:
    """Tables of several formats can be read together, unless some are the same table saved twice."""
    formats = {format for _, format in files}
    if len(formats) == 1 or formats == PAGE_FORMATS:
        return
    stems = {(re.sub(r"(\.[a-zA-Z]\w*){1,2}$", "", file.name), format) for file, format in files}
    if formats & {"warc", "text", *PAGE_FORMATS} or len(stems) > len(dict(stems)):
        raise flow.FlowError(f"{path} has {' and '.join(sorted(formats))} files; set `format`, or narrow it by a glob")


def _refuse_unknown(file: flow.SourceFile) -> Format:
    choices = ", ".join(get_args(Format))
    raise flow.FlowError(f"the name of {file.name} does not tell its format; set `format` to one of {choices}")


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """As `glob` would: "**" stands for any folders, and a wildcard matches no hidden name."""
    if not (parts and pattern):
        return not parts and set(pattern) <= {"**"}
    is_visible = not parts[0].startswith(".") or pattern[0].startswith(".")
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or (is_visible and _matches(parts[1:], pattern))
    return is_visible and fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _visible_files(root: Path) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error

    files, seen = [], set()
    for parent, folders, names in os.walk(root, onerror=fail, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return files
