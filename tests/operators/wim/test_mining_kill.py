import polars as pl

import flow
from tests.operators.wim.naive_text import nodes, random_texts
from tests.processes import wait_for

SPEC = """
[flow]
dashboard = false
checkpoint = "10ms"

[operators]
pages = {type = "read", path = "pages/*.csv"}
alike = {type = "compare", input = "pages", method = "shingles", min_similarity = 0.6, max_links = 10}
cited = {type = "relink", input = "alike", method = "cocitation"}
save = {type = "write", input = "cited", path = "cited.csv"}
"""


def test_a_refused_round_resumes_with_a_higher_limit_and_survives_a_kill(flows):
    pages = nodes(random_texts(0, 2000))
    for number, part in enumerate(pages.iter_slices(100)):
        flows.write(part.write_csv(), f"pages/{number:02}.csv")
    flows.write(SPEC)
    assert "more than 10 links" in flows.run("run", "spec.toml", status=1).stderr

    raised, output = ["run", "spec.toml", "--set", "alike.max_links=1000000"], flows.folder / "cited.csv"
    process = flows.start(*raised)
    wait_for(lambda: output.exists() and output.stat().st_size > 2000)
    process.kill()
    process.wait()
    flows.run(*raised)

    alike = flow.run_operator("compare", {"method": "shingles", "min_similarity": 0.6}, pages)["main"]
    expected = flow.run_operator("relink", {"method": "cocitation"}, alike)["main"].drop_nulls("end")
    assert pl.read_csv(output).equals(expected)
