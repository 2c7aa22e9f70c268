import sys

import polars as pl
import pytest

import flow
from tests.operators.files.running import write

# Fails while the file "down" exists. Otherwise it notes the name and the last line of the file that it is given.
SCRIPT = """
test -e down && exit 3
echo "$(basename "$1") $(tail -n 1 "$1")" >> seen
"""


@pytest.fixture
def command(project):
    return ["sh", "-c", SCRIPT, "sh"]


def test_a_command_that_fails_gets_each_round_later_while_the_file_stays_current(project, command):
    (project.folder / "down").touch()
    for n, waiting in [(1, "1 round waits"), (2, "2 rounds wait")]:
        with pytest.raises(flow.FlowError, match=f"failed with status 3 \\({waiting}"):
            project.write({"n": [n]}, "out/a.csv", command=command)
        assert (project.folder / "out/a.csv").read_text() == f"n\n{n}\n"
    (project.folder / "down").unlink()
    project.write({"n": [3]}, "out/a.csv", command=command)
    assert (project.folder / "seen").read_text() == "a.csv 1\na.csv 2\na.csv 3\n"
    assert [file.name for file in (project.folder / "out").iterdir()] == ["a.csv"]


def test_a_slow_command_finds_its_own_round_in_a_table(tmp_path):
    script = (
        "import sqlite3, sys, time; time.sleep(0.1); "
        "print(*sqlite3.connect(sys.argv[2]).execute('SELECT n FROM a').fetchone(), file=open(sys.argv[1], 'a'))"
    )
    rounds = [pl.DataFrame({"n": [n]}) for n in (1, 2, 3)]
    write(tmp_path / "a.db", rounds, command=[sys.executable, "-Sc", script, str(tmp_path / "seen")])
    assert (tmp_path / "seen").read_text() == "1\n2\n3\n"


def test_a_command_that_hangs_is_a_failure(project):
    with pytest.raises(flow.FlowError, match="outlasted command_timeout"):
        project.write({"n": [1]}, "a.csv", command=["sh", "-c", "exec sleep 60"], command_timeout="50ms")
