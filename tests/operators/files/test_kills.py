"""Files to files in real processes, which are killed and stopped."""

import json
import subprocess
import sys

import pytest

from tests.operators.files.opening import FORMATS, open_rows
from tests.processes import wait_for

FILES, ROWS = 30, 20

# Each file is a batch. While the file "limit" exists, the rows from the number that it holds come only slowly.
BRAKE = """
import pathlib, time

def brake(batch):
    limit = pathlib.Path(__file__).with_name("limit")
    pathlib.Path(__file__).with_name(f"reached-{batch['n'].max()}").touch()
    if limit.exists() and batch["n"].max() >= int(limit.read_text()):
        time.sleep(0.5)
    return batch
"""

SPEC = """
[flow]
dashboard = false
workers = 1
checkpoint = "100ms"
capacity = "1B"

[operators.rows]
type = "read"
path = "in"

[operators.brake]
type = "python"
input = "rows"
function = "brake.py:brake"
batch = true
"""

WRITE = """
[operators.{keep}-{number}]
type = "write"
input = "brake"
path = "out/{keep}.{format}"
keep = "{keep}"
"""


def set_input(flows, word):
    rows = [{"n": n, "url": f"http://a.org/{n}", "text": f'{word} "{n}",\né'} for n in range(FILES * ROWS)]
    for number in range(FILES):
        flows.write("\n".join(map(json.dumps, rows[number * ROWS : (number + 1) * ROWS])), f"in/{number:02}.jsonl")
    return [row["text"] for row in rows]


def interrupt(flows, file, signal):
    """Run until about that file has gone by."""
    for mark in flows.folder.glob("reached-*"):
        mark.unlink()
    limit = flows.write(str((file - 1) * ROWS), "limit")
    process = flows.start("run", "spec.toml")
    wait_for(lambda: any(int(mark.name[8:]) > (file + 1) * ROWS for mark in flows.folder.glob("reached-*")))
    getattr(process, signal)()
    process.wait()
    limit.unlink()


def written(flows, keep):
    return {format: [row["text"] for row in open_rows(flows.folder / f"out/{keep}.{format}")] for format in FORMATS}


def test_every_format_has_each_row_once_after_kills_and_is_valid_after_a_stop(flows):
    writes = [WRITE.format(keep=k, number=n, format=f) for k in ("latest", "all") for n, f in enumerate(FORMATS)]
    flows.write(SPEC + "".join(writes))
    flows.write(BRAKE, "brake.py")

    first = set_input(flows, "first")
    interrupt(flows, 3, "kill")
    assert (flows.folder / "out/latest.csv").read_text().count("first") >= ROWS
    interrupt(flows, 12, "terminate")
    for texts in written(flows, "latest").values():
        assert ROWS < len(texts) < len(first)
        assert texts == first[: len(texts)]
    flows.run("run", "spec.toml")
    assert written(flows, "latest") == written(flows, "all") == dict.fromkeys(FORMATS, first)

    second = set_input(flows, "second")
    interrupt(flows, 3, "kill")
    interrupt(flows, 12, "terminate")
    assert written(flows, "latest") == written(flows, "all") == dict.fromkeys(FORMATS, first)
    flows.run("run", "spec.toml")
    assert written(flows, "latest") == dict.fromkeys(FORMATS, second)
    assert written(flows, "all") == dict.fromkeys(FORMATS, first + second)
    assert list(flows.folder.glob("out/.*")) == []
    check = "from warcio.cli import main; main()"
    subprocess.run([sys.executable, "-c", check, "check", flows.folder / "out/all.warc.gz"], check=True)


def with_late_columns(flows, names):
    """From every tenth file on, the rows have one more column."""
    late = f"batch.with_columns(**{{name: batch['n'] for name in {names!r}[: batch['n'][0] // {10 * ROWS}]}})"
    flows.write(BRAKE.replace("return batch", f"return {late}"), "brake.py")


def test_late_columns_widen_a_file_and_a_history_through_kills(flows):
    outputs = [("latest", "csv"), ("all", "csv"), ("all", "tsv.gz")]
    flows.write(SPEC + "".join(WRITE.format(keep=k, number=n, format=f) for n, (k, f) in enumerate(outputs)))

    def column(name, keep="latest", format="csv"):
        return [row[name] or None for row in open_rows(flows.folder / f"out/{keep}.{format}")]

    def from_file(number):
        return [str(n) if n >= number * ROWS else None for n in range(FILES * ROWS)]

    with_late_columns(flows, ["a", "b"])
    first = set_input(flows, "first")
    interrupt(flows, 10, "kill")
    interrupt(flows, 14, "terminate")
    assert 11 * ROWS < len(column("a")) < len(first)
    assert column("a") == from_file(10)[: len(column("a"))]
    flows.run("run", "spec.toml")
    assert (column("text"), column("a"), column("b")) == (first, from_file(10), from_file(20))

    with_late_columns(flows, ["b", "c"])
    second = set_input(flows, "second")
    interrupt(flows, 21, "kill")
    assert column("text") == column("text", "all") == first
    flows.run("run", "spec.toml")
    assert (column("text"), column("c")) == (second, from_file(20))
    for format in ("csv", "tsv.gz"):
        assert column("text", "all", format) == first + second
        assert column("b", "all", format) == from_file(20) + from_file(10)
        assert column("c", "all", format) == [None] * len(first) + from_file(20)
    assert sorted(file.name for file in (flows.folder / "out").iterdir()) == ["all.csv", "all.tsv.gz", "latest.csv"]


@pytest.mark.parametrize(("format", "status"), [("csv", 1), ("jsonl", 0)])
def test_a_late_column_cannot_be_printed_under_a_header(flows, format, status):
    flows.write(SPEC + f'[operators.save]\ntype = "write"\ninput = "brake"\npath = "-"\nformat = "{format}"')
    with_late_columns(flows, ["a"])
    set_input(flows, "first")
    done = subprocess.run([sys.executable, "-m", "flow", "run", "spec.toml"], cwd=flows.folder, capture_output=True)
    assert done.returncode == status
    assert (b'"a" came after the header was printed' in done.stderr) == bool(status)
