import polars as pl
import pytest

import flow
from tests.operators.files.opening import FORMATS, open_rows
from tests.operators.files.running import write


def pages(*texts):
    return pl.DataFrame({"url": "http://a.org/", "text": texts})


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_is_replaced_or_added_to(s3, tmp_path, format):
    for keep, expected in [("latest", ["c"]), ("all", ["a", "b", "c"])]:
        write(f"{s3.url}/a b/{keep}.{format}", [pages("a", "b"), pages("c")], keep=keep)
        (file := tmp_path / f"{keep}.{format}").write_bytes(s3.get(f"a b/{file.name}"))
        assert [row["text"] for row in open_rows(file)] == expected
    assert len(s3.keys()) == 2


def test_what_is_not_this_writes_own_is_copied_or_refused(project, s3):
    s3.put("1.csv", b"mine")
    for text, fresh in [("a", False), ("b", True)]:
        project.write({"text": [text]}, f"{s3.url}/{{round}}.csv", fresh=fresh)
    assert sorted(map(s3.get, s3.keys())) == [b"mine", b"text\na\n", b"text\nb\n"]
    project.write({"text": ["a"]}, f"{s3.url}/all.csv", keep="all")
    with pytest.raises(flow.FlowError, match='holds the history of "save" in another flow'):
        project.write({"text": ["b"]}, f"{s3.url}/all.csv", spec="other")
    project.write({"other": ["c"]}, f"{s3.url}/all.csv", keep="all")
    histories = [s3.get(key) for key in s3.keys() if key.startswith("all")]  # noqa: SIM118
    assert histories == [b"round,text,other\n2,a,\n3,,c\n"]


def test_a_round_waits_for_its_bucket(project, s3):
    url = f"{s3.url}-later/{{round}}.csv"
    with pytest.raises(flow.FlowError, match="does not exist"):
        project.write({"n": [1]}, url)
    s3.client.create_bucket(Bucket=f"{s3.name}-later")
    s3.name += "-later"
    project.write({"n": [2]}, url)
    assert (s3.get("1.csv"), s3.get("2.csv")) == (b"n\n1\n", b"n\n2\n")


def test_bodies_become_objects(project, s3):
    for body in (b"old", b"\0new"):
        rows = {"url": ["http://a.org/get?id=7"], "content_type": ["application/pdf"], "body": [body]}
        project.write(rows, f"{s3.url}/documents/", format="files")
    [key] = s3.keys()
    assert (key[:14], key[-4:], s3.get(key)) == ("documents/get-", ".pdf", b"\0new")


def test_a_flow_does_not_read_its_own_objects_back(s3, tmp_path):
    s3.put("data/a.csv", b"n\n1\n")
    job = flow.Flow("spec", tmp_path, dashboard=False).add("rows", "read", path=f"{s3.url}/data/*.csv")
    job.add("save", "write", input="rows", path=f"{s3.url}/data/all-{{round}}.csv")
    job.run()
    job.run()
    assert s3.get("data/all-2.csv") == b"n\n1\n"


def test_a_url_that_has_passed_through_a_path_is_still_a_url(s3, tmp_path):
    write_to = tmp_path / f"{s3.url}/a.csv"
    flow.run_operator("write", {"path": write_to}, pl.DataFrame({"n": [1]}), outputs=["errors"])
    assert (s3.get("a.csv"), list(tmp_path.iterdir())) == (b"n\n1\n", [])
