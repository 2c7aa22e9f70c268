import polars as pl
import pytest

import flow
from flow.memory import Feed
from flow.spec.spec import Spec
from flow.testing import run_spec
from operators.pages.extract import operator

OPTIONS = {"rows": ".item", "fields": {"name": "b", "price": {"css": "i", "type": "price"}, "badge": "u"}}
ITEM = "<p class=item><b>Lamp</b><i>$5</i>"


def site(html, host="a", pages=range(6)):
    return pl.DataFrame({"url": [f"http://{host}.test/{page}" for page in pages], "html": html})


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        (site("<p class=card><b>Lamp</b>"), r'rows = ".item" gives nothing on a.test, where it matched in 6 pages'),
        (site("<p class=item><b>Lamp</b>"), 'fields.price = "i" gives nothing'),
        (site("<p class=item><b>Lamp</b><i>Log in</i>"), 'fields.price = "i" gives nothing'),
        (site("<p class=card>", pages=[0, *range(10, 15)]), "rows = .* gives nothing"),
    ],
    ids=["rows", "field", "type", "new addresses"],
)
def test_one_site_s_redesign_withholds_the_round(after, reason):
    other = site(ITEM, "b", range(100))
    with pytest.raises(flow.FlowError, match=f"{reason}.*--accept"):
        flow.run_operator("extract", OPTIONS, [pl.concat([site(ITEM), other]), pl.concat([after, other])], restarts=3)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (site(ITEM + "<u>Sale</u>" + ITEM), site(ITEM * 2)),
        (site(ITEM), pl.concat([site(ITEM, pages=[0]), site("<p>", pages=range(1, 6))])),
        (site(ITEM), site("<p>", pages=[1])),
        (site(ITEM), site("<p>", pages=range(10, 16))),
        (site("<p>"), site("<p>")),
    ],
    ids=["a field that some rows had", "most pages empty", "one changed page", "a window's other pages", "never any"],
)
def test_ordinary_changes_are_published(before, after):
    assert len(flow.run_operator("extract", OPTIONS, [before, after]).rounds["main"]) == 2


def test_the_last_good_round_stays_the_measure_until_a_new_one_is_accepted(tmp_path):
    def run(count, **how):
        spec = Spec.empty("test", tmp_path, state=str(tmp_path / "state"))
        spec.add("pages", Feed, rounds=[site(ITEM), site("<p>"), site("<p>"), site("<p>")][:count])
        spec.add("items", "extract", input="pages", **OPTIONS)
        return run_spec(spec, ["items"], **how)["items"].height

    with pytest.raises(flow.FlowError, match="withheld"):
        run(4)
    assert run(4, accept=True) == 0
    assert run(4) == 0


def test_a_later_round_reads_only_the_pages_that_changed(monkeypatch):
    sent = []
    map_each = flow.Operator.map_each
    monkeypatch.setattr(
        operator.Extract, "map_each", lambda self, f, pages, t: sent.extend(pages) or map_each(self, f, pages, t)
    )
    later = pl.concat([site(ITEM, pages=range(5)), site("<p class=item><b>New</b><i>?</i>", pages=[5])])
    outcome = flow.run_operator("extract", OPTIONS, [site(ITEM), later, later])
    assert len(sent) == 7
    fresh = flow.run_operator("extract", OPTIONS, later)
    assert outcome["main"].equals(fresh["main"])
    assert outcome["errors"].equals(fresh["errors"])
