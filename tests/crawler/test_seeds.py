import csv

import openpyxl
import pytest

from crawler.scheduling.seeds import read_seeds
from flow import FlowError, SpecError
from flow.spec.compile import compile_spec

URLS = ["https://example.org/", "http://localhost:8000/a,b?c=d;e"]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("seeds.txt", b"example.org\nlocalhost:8000/a,b?c=d;e"),
        (
            "seeds.txt",
            b"\xef\xbb\xbf# mine\r\n\r\n  https://example.org  # home\r\n<localhost:8000/a,b?c=d;e>\r\nexample.org\r\n",
        ),
        ("seeds", "URL\r\nexample.org\r\nlocalhost:8000/a,b?c=d;e\r\n".encode("utf-16")),
        ("seeds.csv", b'name;url\nCaf\xe9;example.org\n;\nLocal;"localhost:8000/a,b?c=d;e"\n'),
        ("seeds.csv", b'sep=,\nexample.org,first\n"localhost:8000/a,b?c=d;e",second\n'),
        ("seeds.csv", b'My sites\n\nSite,URL\n"two\nlines",example.org\nLocal,"localhost:8000/a,b?c=d;e"'),
        ("seeds.tsv", b"example.org\tfirst\rlocalhost:8000/a,b?c=d;e\tsecond"),
    ],
)
def test_a_seed_file_as_people_save_it(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert read_seeds(name, tmp_path)["url"].unique(maintain_order=True).to_list() == URLS


@pytest.mark.parametrize("name", ["seeds.csv", "seeds.txt", "seeds.xlsx"])
def test_the_other_columns_of_a_seed_table_are_kept_as_text(tmp_path, name):
    rows = [["Our shops"], [], ["Shop code", "Homepage"], ["007", URLS[0]], ["", URLS[1]]]
    if name.endswith(".xlsx"):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(tmp_path / name)
    else:
        with (tmp_path / name).open("w") as file:
            csv.writer(file, delimiter=";").writerows(rows)
    assert read_seeds(name, tmp_path).to_dict(as_series=False) == {"url": URLS, "shop_code": ["007", None]}


def test_one_string_is_a_url_unless_it_names_a_file(tmp_path):
    assert read_seeds("example.org", tmp_path)["url"].to_list() == URLS[:1]
    (tmp_path / "bad.txt").write_text("example.org\n\nftp://example.org\n")
    with pytest.raises(FlowError, match=r'bad.txt:3: "ftp://example.org" is not an http'):
        read_seeds("bad.txt", tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seeds": []}, "it needs seeds"),
        ({"seeds": "sedes.txt"}, "sedes.txt is not a file"),
        ({"seeds": ["http://me:s3cret@example.org"]}, "give the login under"),
        ({"follow": "a["}, "expected a CSS selector"),
        ({"include": "("}, "not a regular expression"),
        ({"proxy": "socks5://me:s3cret@proxy"}, "expected an http or https proxy"),
        ({"hosts": {"a.org": {"headers": {"X-Key": "s3cret\r\nEvil: 1"}}}}, "line break"),
        ({"hosts": {"a.org": {"login": "s3cret"}}}, "login"),
        ({"hosts": {"a.org": {"cookies": "jar.txt"}}}, "does not exist"),
        ({"ca_file": __file__}, "holds no valid certificate"),
    ],
)
def test_a_mistake_is_named_before_the_run_without_its_secret(crawl, options, message):
    with pytest.raises(SpecError, match=message) as caught:
        compile_spec(crawl.spec("example.org", **options))
    assert "s3cret" not in str(caught.value)
