import runpy
import shutil
import subprocess
import sys

import polars as pl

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
