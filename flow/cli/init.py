import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from flow.errors import FlowError, Place, Problem, SpecError, explain


def init(
    spec: Annotated[Path, typer.Argument(metavar="[SPEC]", help="The file to write.")] = Path("spec.toml"),
    urls: Annotated[list[str] | None, typer.Option("--url", help="Where the crawl starts. It may repeat.")] = None,
) -> None:
    """Write a starter spec that crawls a site and counts its words. It never replaces a file."""
    from flow.reference.starter import starter_spec

    if str(spec).startswith(("http:", "https:")):
        raise typer.BadParameter("this is the file to write; give a site with --url", param_hint="SPEC")
    path = spec / "spec.toml" if spec.is_dir() else spec if spec.suffix else spec.with_suffix(".toml")
    text = starter_spec(shlex.quote(path.name), urls or ["https://example.org/"])
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise SpecError(
            Problem(Place(str(path)), "it exists already; name another, as in `flow init new.toml`")
        ) from None
    except OSError as error:
        raise FlowError(explain(error)) from None
    advice = "" if urls else "put your site in its `seeds`, and "
    print(f"wrote {path}; {advice}run it with `flow run {shlex.quote(str(path))}`", file=sys.stderr)
