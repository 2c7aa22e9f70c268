"""A crawl of testweb through both miners, `diff` and PostgreSQL, killed 100 times, against an unbroken one."""

import random
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.measure import FLOW, measure, megabytes, print_table
from benchmarks.testweb import serve
from tests.servers import Database, PostgresServer
from tests.whole_flow import checked_results, whole_spec

KILLS = 100
RUN = [*FLOW, "run", "spec.toml"]
EXAMPLES = [
    {"code": "22012", "condition": "division_by_zero"},
    {"code": "23505", "condition": "unique_violation"},
    {"code": "42P01", "condition": "undefined_table"},
]


def write_spec(folder: Path, seeds: list[str], database: Database) -> None:
    spec = whole_spec(seeds, EXAMPLES, flow='checkpoint = "300ms"', crawl='delay = "0s"\nconnections = 8')
    (folder / "spec.toml").write_text(f"""{spec}
[operators.changes]
type = "diff"
input = "web"
key = "url"
watch = "title"

[operators.deliver]
type = "write"
input = "changes"
path = "{database.url}"
table = "changes"
columns = ["change", "url", "title"]
keep = "all"
""")


def results(folder: Path, database: Database) -> dict[str, list[object]]:
    delivered = database.sql("SELECT change, url, title FROM changes ORDER BY url")
    return {**vars(checked_results(folder)), "changes in PostgreSQL": delivered}


def kill_repeatedly(folder: Path, moments: random.Random, longest: float, most: int) -> int:
    """Runs until one gets to the end, and returns how many were killed.

    Some steps, such as a round's answer, start over after a kill, so now and then a run is given much longer.
    """
    for kills in range(most):
        with subprocess.Popen(RUN, cwd=folder, stderr=subprocess.DEVNULL) as process:
            try:
                if process.wait(moments.uniform(0.5, longest * (4 if kills % 10 == 9 else 1))):
                    raise SystemExit(f"a resumed run exited with {process.returncode}")
                return kills
            except subprocess.TimeoutExpired:
                process.kill()
    measure(RUN, folder)
    return most


def main() -> None:
    moments, kills, rows = random.Random(0), 0, []
    with serve() as sites, closing(PostgresServer()) as server, tempfile.TemporaryDirectory() as scratch:

        def prepare(name: str) -> tuple[Path, Database]:
            folder, database = Path(scratch, name), Database(server)
            folder.mkdir()
            write_spec(folder, list(sites.values()), database)
            return folder, database

        folder, database = prepare("unbroken")
        run, unbroken = measure(RUN, folder), results(folder, database)
        rows.append(["Unbroken", *(f"{len(found):,}" for found in unbroken.values()), ""])
        while kills < KILLS:
            folder, database = prepare(f"after-{kills}")
            kills += (more := kill_repeatedly(folder, moments, 2 + run.wall / 15, KILLS - kills))
            killed = results(folder, database)
            verdict = "yes" if killed == unbroken else "NO"
            rows.append([f"Killed {more} times", *(f"{len(found):,}" for found in killed.values()), verdict])
    print(f"The unbroken run took {run.wall:.0f} s and {megabytes(run.memory)}. DICE's counts are exact in each.\n")
    print_table(["", *unbroken, "The same"], rows)
    if any(row[-1] == "NO" for row in rows):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
