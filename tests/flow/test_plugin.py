import runpy
import shutil
import subprocess
import sys

import polars as pl
import pytest

import flow
from tests.conformance import check_conformance
from tests.processes import ROOT

EXAMPLE = ROOT / "examples" / "plugin"


def test_the_installed_example_adds_its_operator(flows):
    shutil.copytree(EXAMPLE, flows.folder, dirs_exist_ok=True)
    site = flows.folder / "site"
    install = ["install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", site, flows.folder]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    env = {"PYTHONPATH": f"{ROOT}:{site}"}
    assert "How many rows to give." in flows.run("operators", "longest", env=env).stdout
    flows.run("run", "spec.toml", "--set", "flow.dashboard=false", env=env)
    lengths = sorted(map(len, (EXAMPLE / "flow_longest.py").read_text().splitlines()), reverse=True)
    assert pl.read_csv(flows.folder / "out" / "longest.csv")["length"].to_list() == lengths[:3]


def test_the_example_conforms():
    longest = runpy.run_path(str(EXAMPLE / "flow_longest.py"))["Longest"]
    outcome = check_conformance(longest, {"top": 2}, pl.DataFrame({"text": ["ab", None, "abc", "xy", "a"]}))
    assert outcome["main"].rows() == [("abc", 3), ("ab", 2)]


SHOUT = """
import dataclasses, os
import polars as pl
import flow

@dataclasses.dataclass
class Cry:
    text: str
    pid: int

def shout(text):
    return Cry(text.upper() + "{mark}", os.getpid())

class Shout(flow.Operator):
    def plan(self, plan):
        plan.need("text")
        plan.output("main", {{"text": pl.String}})

    def take(self, port, batch):
        cries = self.map_each(shout, batch["text"].to_list())
        self.emit(pl.DataFrame({{"text": [cry.text for cry in cries if cry.pid != os.getpid()]}}))
"""


def test_a_spec_names_a_class_in_a_file_beside_it(tmp_path):
    (tmp_path / "words.csv").write_text("text\nhello\n")
    (tmp_path / "spec.toml").write_text(
        '[flow]\ndashboard = false\n[operators.words]\ntype = "read"\npath = "words.csv"\n'
        '[operators.loud]\ntype = "json.py:Shout"\ninput = "words"\n'
    )
    for mark in "!?":
        (tmp_path / "json.py").write_text(SHOUT.format(mark=mark))
        assert flow.Flow.load(tmp_path / "spec.toml").run("loud")["loud"].rows() == [(f"HELLO{mark}",)]


@pytest.mark.parametrize(
    ("type", "message"),
    [
        ("own.py:Shoot", 'has no class "Shoot"; did you mean "(S|s)hout"'),
        ("own.py:shout", "no subclass of flow.Operator"),
        ("own.py", "such as .chunk.py:Chunk"),
        ("other.py:Shout", "does not exist"),
    ],
)
def test_a_class_that_cannot_be_loaded_is_a_mistake_in_the_spec(tmp_path, type, message):
    (tmp_path / "own.py").write_text(SHOUT.format(mark=""))
    (tmp_path / "spec.toml").write_text(f'[operators.loud]\ntype = "{type}"\n')
    with pytest.raises(flow.SpecError, match=f"spec.toml:2: .*{message}"):
        flow.Flow.load(tmp_path / "spec.toml").check()
