"""What a later round costs when one page in a hundred has changed."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil

from benchmarks.measure import FLOW, print_table
from benchmarks.testweb import MINERS, crawl_table, serve, sites_folder, write_table
from tests.processes import wait_for

DAEMON = [*FLOW, "run", "spec.toml", "--set", "web.revisit=75s"]
"""The first round must be over by then."""
STEPS = """
[operators.articles]
type = "content"
input = "web"

[operators.headings]
type = "extract"
input = "web"
rows = "h2"
fields = {link = "a::attr(href)"}
""" + (write_table("articles", "articles.jsonl", ["url", "content"]) + write_table("headings", "headings.jsonl"))


def figures(scale: float) -> None:
    """`content` takes a twentieth of a second a page, so the rounds are of PostgreSQL's manual alone."""
    with tempfile.TemporaryDirectory() as scratch:
        sites, folder = Path(scratch, "sites"), Path(scratch, "flow")
        Path(scratch).chmod(0o755)
        [site] = sites_folder().glob("postgres*")
        shutil.copytree(site, sites / site.name)
        folder.mkdir()
        with serve(sites) as seeds:
            (folder / "spec.toml").write_text(crawl_table(list(seeds.values())) + MINERS + STEPS)
            pages = sorted(sites.rglob("*.html"))
            with (folder / "log").open("w") as log, subprocess.Popen(DAEMON, cwd=folder, stderr=log) as process:
                try:
                    first = _cpu_after(1, process, folder)
                    for page in pages[::100]:
                        page.write_text(page.read_text().replace("</body>", "<p>It has been revised.</p></body>"))
                    second = _cpu_after(2, process, folder) - first
                finally:
                    process.terminate()
    work = f"{len(pages[::100])} of {len(pages):,} pages changed, through `content`, `extract`, DICE and DIPRE"
    row = [work, f"{first:.1f} s", f"{second:.1f} s", f"{second / first:.0%}"]
    print_table(["Work", "CPU of the first round", "Of the rest and the second round", "Share"], [row])


def _cpu_after(round: int, process: subprocess.Popen[bytes], folder: Path) -> float:
    """Of the driver and its workers, since the start."""
    wait_for(lambda: f"round {round} is done" in (folder / "log").read_text(), seconds=600)
    if round == 1:
        wait_for(lambda: "resting" in (folder / "log").read_text(), seconds=5)
    driver = psutil.Process(process.pid)
    return sum(sum(each.cpu_times()[:4]) for each in [driver, *driver.children(recursive=True)])
