"""Which flow wrote a file. Its signature is an extended attribute, so it follows the file and is never in the way."""

import os
import re
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import flow
from operators.files.locations import url_in

_ATTRIBUTE = "user.flow.signature"
_PLACEHOLDERS = {r"\{round\}": r"\d+", r"\{date\}": r"\d{4}-\d\d-\d\d"}


def signature_of(file: Path) -> flow.Signature | None:
    try:
        return flow.Signature.loads(os.getxattr(file, _ATTRIBUTE))
    except (OSError, AttributeError):
        return None


def sign(file: Path, signature: flow.Signature) -> None:
    """Where the system has no extended attributes, only the flow's own state knows the file."""
    with suppress(OSError, AttributeError):
        os.setxattr(file, _ATTRIBUTE, replace(signature, stamp=stamp_of(file)).dumps().encode())


def stamp_of(file: Path) -> str:
    status = file.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def claim_file(file: Path, writer: flow.Signature, remembered: flow.Signature | None = None) -> flow.Claim:
    """What may be done with a file. `remembered` stands in for a signature that a copy or an editor has dropped."""
    if not file.exists() or not file.stat().st_size:
        return "replace"
    found = signature_of(file) or remembered
    return writer.claim(found, str(file), is_edited=found is not None and found.stamp != stamp_of(file))


def keep_copy(file: Path) -> str:
    """Keep what a file holds under another name, before a new one is renamed over it. Returns what to tell the user."""
    seconds, nanoseconds = divmod(file.stat().st_mtime_ns, 10**9)
    copy = file.with_name(f"{file.name}.{time.strftime('%Y%m%dT%H%M%S', time.gmtime(seconds))}-{nanoseconds}.bak")
    if not (copy.exists() and copy.samefile(file)):
        while copy.exists():
            copy = copy.with_suffix(".1.bak")
        duplicate(file, copy)
    return f"{file} is not what this write last left there; what it held is kept as {copy.name}"


def duplicate(file: Path, copy: Path) -> None:
    """For a file that is about to be replaced, not changed: a second link will do, and takes no room."""
    try:
        os.link(file, copy)
    except OSError:
        shutil.copy2(file, copy)


def own_outputs(plan: flow.Plan) -> Callable[[Path], bool]:
    """Tells whether a file in a folder that is read is an output of this same flow, and so must be left out.

    The function raises `FlowError` for a file that this flow did not write, but that one of its writes would replace.
    """
    writes = {
        name: (_pattern(plan.folder / Path(str(options["path"])).expanduser()), options.get("format") == "files")
        for name, options in plan.declared.items()
        if options.get("type") == "write" and "path" in options and not url_in(options["path"])
    }

    def is_own(file: Path) -> bool:
        for name, (pattern, is_folder) in writes.items():
            if match := pattern.fullmatch(os.path.abspath(file)) or pattern.fullmatch(os.path.realpath(file)):
                found = signature_of(file)
                if match["beside"] or (found and found.flow == plan.flow):
                    return True
                if not is_folder and file.suffix.lower() not in (".db", ".sqlite", ".sqlite3"):
                    raise flow.FlowError(f'{file} is also written by "{name}"; give that another `path`')
        return False

    return is_own


def _pattern(path: Path) -> re.Pattern[str]:
    """Matches the files of a write, those in its folder, and the copies and journals beside them."""
    pattern = re.escape(os.path.realpath(path))
    for placeholder, filled in _PLACEHOLDERS.items():
        pattern = pattern.replace(placeholder, filled)
    return re.compile(rf"{pattern}(?:/[^/]+?)?(?P<beside>\.\d+T[\d.-]+\.bak|-journal|-wal|-shm)?")
