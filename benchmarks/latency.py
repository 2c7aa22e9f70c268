"""The time from a page's arrival to its row in a file, and the driver's share of the CPU in a crawl at full speed."""

import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from benchmarks.measure import FLOW, measure, print_table
from benchmarks.testweb import MINERS, crawl_table, serve, write_table

SAVE = write_table("web", "pages.jsonl", ["url", "title", "text"])


def delays(folder: Path, miners: str) -> list[float]:
    """From the server's own log of each reply, to the moment that another process can read the row."""
    log = folder / "access.log"
    with serve(access_log=log) as sites, ThreadPoolExecutor() as threads:
        crawl = crawl_table(list(sites.values()), delay="200ms", connections=1, max_time="20s")
        (folder / "spec.toml").write_text(crawl + SAVE + miners)
        run, seen, unread = threads.submit(measure, [*FLOW, "run", "spec.toml"], folder), {}, b""
        while not (folder / "pages.jsonl").exists() and not run.done():
            time.sleep(0.002)
        with open(folder / "pages.jsonl", "rb") as file:
            while not run.done():
                *lines, unread = (unread + file.read()).split(b"\n")
                seen.update(dict.fromkeys((json.loads(line)["url"] for line in lines), time.time()))
                time.sleep(0.002)
        run.result()
    sent = {(host, path): float(at) for at, host, _, path in map(str.split, log.read_text().splitlines())}
    arrivals = {url: sent.get((urlsplit(url).hostname or "", "/" + url.split("/", 3)[3])) for url in seen}
    return [seen[url] - arrived for url, arrived in arrivals.items() if arrived]


def driver_share(folder: Path, miners: str) -> str:
    with serve() as sites:
        (folder / "spec.toml").write_text(crawl_table(list(sites.values())) + SAVE + miners)
        run = measure([*FLOW, "run", "spec.toml"], folder)
    return f"{run.driver_cpu:.1f} of {run.cpu:.1f} s, {run.driver_cpu / run.cpu:.0%}"


def main() -> None:
    rows = []
    for name, miners in (("a crawl", ""), ("a crawl that also feeds both miners", MINERS)):
        with tempfile.TemporaryDirectory() as folder:
            measured = delays(Path(folder), miners)
        median, p99 = np.percentile(measured, [50, 99]) * 1000
        figures = f"median {median:.0f} ms, 99th percentile {p99:.0f} ms, of {len(measured)} pages"
        rows.append([f"From arrival to file, in {name}", figures])
        with tempfile.TemporaryDirectory() as folder:
            rows.append([f"The driver's CPU time at full speed, in {name}", driver_share(Path(folder), miners)])
    print_table(["What", "Measured"], rows)


if __name__ == "__main__":
    main()
