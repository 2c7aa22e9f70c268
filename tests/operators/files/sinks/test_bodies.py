import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from operators.files.sinks.bodies import file_name


def save(project, *rows, **options):
    project.write(
        [dict(zip(("url", "content_type", "body"), row, strict=True)) for row in rows], "out", format="files", **options
    )
    return {file.read_bytes(): file.name for file in (project.folder / "out").iterdir()}


@pytest.mark.parametrize(
    ("url", "content_type", "name"),
    [
        ("http://a.org/get?id=7", "application/pdf", "get-0.pdf"),
        ("http://a.org/get.php?file=a.exe", "Application/PDF; q=1", "get-0.pdf"),
        ("http://a.org/Jahres%20bericht-ü.PDF#p", "application/octet-stream", "Jahres-bericht-ü-0.pdf"),
        ("http://a.org/docs/", "text/html", "docs-0.html"),
        ("http://a.org/a.csv", "text/plain", "a-0.csv"),
        ("http://a.org/a.sh", "text/plain", "a-0.txt"),
        ("http://a.org/a-1.2.tar.gz", "application/gzip", "a-1-2-0.tar.gz"),
        ("http://a.org/feed", "application/atom+xml", "feed-0.xml"),
        ("http://a.org/..%2F..%2F.ssh%2Fauthorized_keys", "../../x", "ssh-authorized-keys-0.bin"),
        ("", "", "file-0.bin"),
    ],
)
def test_names(url, content_type, name):
    assert file_name(url, content_type, "0") == name


@given(url=st.text() | st.text("./\\%02Ee").map(lambda text: text * 40), content_type=st.text())
def test_a_name_is_one_short_plain_part_of_a_path(url, content_type):
    name = file_name(url, content_type, "0" * 16)
    assert re.fullmatch(r"\w[\w-]*(\.\w+){1,2}", name)
    assert len(name.encode()) < 150


def test_bodies_are_saved_as_they_are_and_no_two_share_a_name(project):
    urls = ["http://a.org/a.pdf", "http://a.org/A.pdf", "http://b.org/a.pdf", "http://a.org/a.pdf", None]
    rows = [(url, "application/pdf", b"\0\xff\r\n" * n) for n, url in enumerate(urls)]
    files = save(project, *rows, ("http://a.org/none", "text/html", None))
    assert files.keys() == {body for _, _, body in rows}
    assert len({name.lower() for name in files.values()}) == len(urls)


def test_a_new_version_replaces_the_old_unless_all_are_kept_or_the_user_edited_it(project):
    page = "http://a.org/a", "text/plain"
    name = save(project, (*page, b"1"))[b"1"]
    assert save(project, (*page, b"2")) == {b"2": name}
    (project.folder / "out" / name).write_bytes(b"mine")
    assert save(project, (*page, b"3")).keys() == {b"3", b"mine"}
    save(project, (*page, b"4"), keep="all")
    assert save(project, (*page, b"5"), keep="all").keys() == {b"3", b"mine", b"4", b"5"}


def test_a_link_in_a_files_place_is_not_followed(project):
    file = project.folder / "out" / save(project, ("http://a.org/a", "text/plain", b"1"))[b"1"]
    file.unlink()
    (outside := project.folder / "outside").write_bytes(b"mine")
    file.symlink_to(outside)
    assert save(project, ("http://a.org/a", "text/plain", b"2")) == {b"2": file.name}
    assert outside.read_bytes() == b"mine"
