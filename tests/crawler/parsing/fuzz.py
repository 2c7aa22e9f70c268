"""`make fuzz`: feed random and mutated pages to the native code under AddressSanitizer, and compare it with Python.

Arguments: the seconds to run, and folders of real pages. Each of their pages is first read by both readers.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

ROOT = Path(__file__).resolve().parents[3]


def main():
    """Runs this file again, on a copy of the package whose native modules are built with the sanitizers."""
    from hatch_build import MODULES, compile_module

    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(ROOT / "crawler", Path(scratch, "crawler"), ignore=shutil.ignore_patterns("*.so"))
        for module, sources in MODULES.items():
            if module.startswith("crawler/"):
                flags = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
                compile_module(ROOT.glob(sources), Path(scratch, module), *flags)
        sanitized = {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0", "PYTHONMALLOC": "malloc"}
        environment = os.environ | sanitized | {"PYTHONPATH": f"{scratch}{os.pathsep}{ROOT}", "FUZZED": scratch}
        sys.exit(subprocess.run([sys.executable, "-P", __file__, *sys.argv[1:]], env=environment).returncode)


def fuzz(seconds="60", *folders):
    from crawler.parsing import Source, Unreadable, Wanted, parse
    from crawler.parsing.encoding import html_in_utf8
    from crawler.parsing.html import native, walk
    from tests.crawler.parsing.markup import random_markup

    def compare(markup):
        assert native.read_page(native.build_tree(markup), True) == walk.read_page(walk.build_tree(markup), True), (
            markup
        )

    assert native.__file__.startswith(os.environ["FUZZED"])
    paths = [path for folder in folders for path in Path(folder).rglob("*.html") if path.is_file()]
    for path in paths:
        compare(html_in_utf8(path.read_bytes(), None).decode(errors="replace").encode())
    print(f"{len(paths):,} real pages read alike; the seed is {(seed := time.time_ns())}", flush=True)
    random, count, deadline = Random(seed), 0, time.monotonic() + float(seconds)
    while time.monotonic() < deadline:
        compare(markup := random_markup(random))
        if paths and random.random() < 0.05:
            markup = random.choice(paths).read_bytes()[:100_000]
        content_type = random.choice(["text/html; charset=utf-8", "application/xhtml+xml"])
        try:
            parse(Source(mutated(markup, random), content_type, "http://example.org/a/b", Wanted(follow="p")))
        except Unreadable as error:
            assert error.__cause__ is None, error
        count += 2
    print(f"{count:,} random pages, no fault")


def mutated(markup, random):
    changed = bytearray(markup)
    for _ in range(random.randrange(12)):
        at, start = random.randint(0, len(changed)), random.randint(0, len(markup))
        piece = markup[start : start + random.randrange(40)] * random.choice([1, 1, 1, 300])
        changed[at : at + random.randrange(4)] = random.choice([piece, random.randbytes(random.randrange(4))])
    return bytes(changed)


if __name__ == "__main__":
    fuzz(*sys.argv[1:]) if "FUZZED" in os.environ else main()
