import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer


def demo(
    stay: Annotated[bool, typer.Option("--stay", help="Keep the dashboard up afterwards, until Ctrl-C.")] = False,
    only_serve: Annotated[bool, typer.Option("--serve", help="Only serve the sites, and print their URLs.")] = False,
) -> None:
    """Crawl and mine a small bundled web on loopback, and print what was found."""
    from importlib.resources import files

    from flow.cli.session import run_in_terminal
    from flow.demo.findings import show_findings
    from flow.demo.server import serve
    from flow.demo.sites import build_sites
    from flow.spec.load import load_spec

    if only_serve:
        with serve(build_sites()) as urls, suppress(KeyboardInterrupt):
            print(*urls.values(), sep="\n", flush=True)
            print(f"serving {len(urls)} sites until Ctrl-C", file=sys.stderr)
            while True:
                time.sleep(1)
        return
    with serve(build_sites()) as urls, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "sites.txt").write_text("\n".join(urls.values()))
        (folder / "demo.toml").write_bytes(files("flow.demo").joinpath("demo.toml").read_bytes())
        run_in_terminal(load_spec(folder / "demo.toml"), stay=stay)
        if all(path.stat().st_size for path in (folder / "out").iterdir()):  # not so after an early Ctrl-C
            show_findings(folder / "out")
