"""A crawl of testweb through both miners, killed at 20 random moments, against an unbroken one."""

import random
import subprocess
import tempfile
from pathlib import Path

from benchmarks.measure import FLOW, measure, megabytes, print_table
from benchmarks.testweb import serve
from tests.whole_flow import checked_results, whole_spec

KILLS = 20
RUN = [*FLOW, "run", "spec.toml"]
EXAMPLES = [
    {"code": "22012", "condition": "division_by_zero"},
    {"code": "23505", "condition": "unique_violation"},
    {"code": "42P01", "condition": "undefined_table"},
]


def kill_repeatedly(folder: Path, longest: float) -> int:
    """Runs until one gets to the end, and returns how many were killed."""
    moments = random.Random(0)
    for kills in range(KILLS):
        with subprocess.Popen(RUN, cwd=folder, stderr=subprocess.DEVNULL) as process:
            try:
                if process.wait(moments.uniform(0.5, longest)):
                    raise SystemExit(f"a resumed run exited with {process.returncode}")
                return kills
            except subprocess.TimeoutExpired:
                process.kill()
    measure(RUN, folder)
    return KILLS


def main() -> None:
    with serve() as sites, tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        fast = 'delay = "0s"\nconnections = 8'
        for folder in (first, second):
            spec = whole_spec(list(sites.values()), EXAMPLES, flow='checkpoint = "1s"', crawl=fast)
            Path(folder, "spec.toml").write_text(spec)
        run = measure(RUN, Path(first))
        kills = kill_repeatedly(Path(second), longest=2.5 + 2 * run.wall / KILLS)
        unbroken, killed = checked_results(Path(first)), checked_results(Path(second))
    print(f"The unbroken run took {run.wall:.0f} s and {megabytes(run.memory)}. DICE's counts are exact in both.\n")
    pairs = {name: (rows, getattr(killed, name)) for name, rows in vars(unbroken).items()}
    print_table(
        ["", "Unbroken", f"Killed {kills} times", "The same"],
        ([name, f"{len(a):,}", f"{len(b):,}", "yes" if a == b else "NO"] for name, (a, b) in pairs.items()),
    )
    if unbroken != killed:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
