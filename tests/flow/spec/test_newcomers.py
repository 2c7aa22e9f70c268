"""Mistakes that people make in their first specs."""

import pytest

import flow

WEB = '[operators.web]\ntype = "crawl"\nseeds = ["http://127.0.0.1/"]\n'
SAVE = WEB + '[operators.save]\ntype = "write"\n'


@pytest.mark.parametrize(
    ("text", "mend"),
    [
        ("operators:\n  web:\n    type: crawl", "not YAML"),
        (f"```toml\n{WEB}```", "remove the ```"),
        ('[operators]\ntype = "crawl"', "needs a name"),
        (f"workers = 2\n{WEB}", "goes under [flow]"),
        (f"[flow]\ndashboard = 8080\n{WEB}", '"127.0.0.1:8080"'),
        (WEB + WEB, "the same name"),
        (WEB + "// politely", 'starts with "#"'),
        (WEB + "max_pages\xa0= 5", "no-break space"),
        (WEB + "max_pages = 1,000", "as 1000"),
        (WEB + 'follow = "a[rel="next"]"', "use 'single' ones"),
        (WEB + 'hosts = {\n  a = {delay = "1s"}\n}', "fit on one line"),
        (WEB + r'exclude = ["\blogin"]', "'single quotes'"),
        (SAVE + 'input = "web"\n' + r'path = "data\new.csv"', "'single quotes'"),
        (SAVE + 'input = "pages.csv"\npath = "a.csv"', 'needs a "read"'),
        (SAVE + 'input = "web"\npath = "a.csv"\ncolumns = "url, title"', "as a list"),
    ],
    ids=lambda value: value[-20:],
)
def test_the_message_names_the_mend(tmp_path, text, mend):
    (tmp_path / "spec.toml").write_text(f"{text}\n")
    with pytest.raises(flow.SpecError) as refusal:
        flow.Flow.load(tmp_path / "spec.toml").check()
    assert mend in str(refusal.value)
