"""A folder that holds the user's own operators.py and crawler.py. `extract` imports both packages in a worker."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import operators
import flow
job = flow.Flow.load("spec.toml")
job.run()
import crawler
from operators import shout
assert (operators.shout, crawler.MARK) == (shout, "!")
"""


@pytest.mark.parametrize("command", ["flow run spec.toml", "python -m flow run spec.toml", "python script.py"])
def test_the_user_s_modules_and_flow_s_packages_both_work(flows, command):
    flows.write('MARK = "!"', "crawler.py")
    flows.write("def shout(row):\n    import crawler\n    return {'word': row['word'] + crawler.MARK}", "operators.py")
    flows.write(SCRIPT, "script.py")
    flows.write("html\n<b>hi</b>\n", "pages.csv")
    flows.write("""
        flow.dashboard = false
        operators.pages = {type = "read", path = "pages.csv"}
        operators.words = {type = "extract", input = "pages", fields = {word = "b"}}
        operators.loud = {type = "python", input = "words", function = "operators.py:shout"}
        operators.save = {type = "write", input = "loud", path = "out.csv"}
    """)
    program, *arguments = command.split()
    subprocess.run([Path(sys.executable).with_name(program), *arguments], cwd=flows.folder, check=True)
    assert (flows.folder / "out.csv").read_text().split() == ["word", "hi!"]
