"""The page in a real browser."""

import html
import re
import threading
from itertools import combinations

import polars as pl
import pytest
from playwright.sync_api import expect

from flow.spec.spec import Spec
from tests.flow.dashboard.looking import count, cut_texts, figure
from tests.flow.dashboard.plugins import MARKUP, Numbers, Shelf
from tests.flow.dashboard.running import empty_spec, files_served, numbers_spec, served, site_of, with_plugins
from tests.processes import wait_for


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with served(numbers_spec(tmp_path_factory.mktemp("flow"), {"until": 250, "step": 50})) as site:
        site.until("finished")
        yield site


def test_counters_rise_and_the_buttons_steer(page, tmp_path):
    with served(numbers_spec(tmp_path)) as site:
        page.goto(f"{site.url}#tally")
        expect(page.locator("#state")).to_have_text("Running")
        seen = count(page, "Seen")
        wait_for(lambda: count(page, "Seen") > seen)

        page.get_by_role("button", name="Pause").click()
        expect(page.locator("#headline")).to_have_text("Paused")
        wait_for(lambda: not any(operator["rate_out"] for operator in site.status()["operators"].values()))
        seen = site.status()["operators"]["tally"]["rows_in"]
        expect(figure(page, "Seen")).to_have_text(f"{seen:,}")

        page.get_by_role("button", name="Resume").click()
        wait_for(lambda: count(page, "Seen") > seen)
        page.get_by_role("button", name="Stop").click()
        page.get_by_role("button", name="Cancel").click()
        assert site.status()["state"] == "running"
        page.get_by_role("button", name="Stop").click()
        page.get_by_role("dialog").get_by_role("button", name="Stop").click()
        expect(page.locator("#state")).to_have_text("Stopped")
    expect(page.locator("#explanation")).to_contain_text("The process has exited")


def test_a_slow_operator_is_named_as_the_bottleneck(page, tmp_path):
    with served(numbers_spec(tmp_path, {"pause": "0s"}, {"pause": "300ms"}, capacity="100B")) as site:
        page.goto(site.url)
        expect(page.locator("#explanation")).to_contain_text(
            re.compile('"tally" is the bottleneck: .* "source" spends')
        )
        expect(page.locator("[data-mark=blocking] .name")).to_have_text("tally")
        expect(page.locator(".channel.is-full")).to_have_count(1)


def test_a_flow_that_is_loading_its_state_is_starting(page, tmp_path, monkeypatch):
    loaded, restore = threading.Event(), Numbers.restore
    monkeypatch.setattr(Numbers, "restore", lambda self: (loaded.wait(90), restore(self)))
    with served(numbers_spec(tmp_path)) as site:
        page.goto(site.url)
        expect(page.locator("#headline")).to_have_text("Starting")
        expect(page.locator("#findings")).to_contain_text("No rows.")
        loaded.set()
        expect(page.locator("#findings")).to_contain_text("ends in 00")


def test_a_resting_flow_says_when_it_goes_on_and_can_be_finished(page, tmp_path):
    with served(numbers_spec(tmp_path, {"until": 10, "rest": "2h30m"})) as site:
        page.goto(site.url)
        expect(page.locator("#verdict")).to_contain_text(re.compile(r"Resting\s*Round 2 starts in 2h"))
        page.get_by_role("button", name="Finish round").click()
        page.get_by_role("dialog").get_by_role("button", name="Finish").click()
        expect(page.locator("#headline")).to_have_text("Finished")


def test_the_page_reconnects_after_a_kill_and_a_restart(page, flows):
    flows.write("""
        [flow]
        workers = 1
        checkpoint = "100ms"
        [operators.source]
        type = "numbers"
    """)

    def start(address):
        return flows.start("run", "spec.toml", "--set", f"flow.dashboard={address}", env=with_plugins(flows.folder))

    first = start("127.0.0.1:0")
    site = site_of(first)
    page.goto(site.url)
    wait_for(lambda: count(page, "Rows out"))
    first.kill()
    first.wait()
    expect(page.locator("#state")).to_have_text("Disconnected")
    expect(page.get_by_role("button", name="Pause")).to_be_disabled()
    before = count(page, "Rows out")
    start(site.address)
    expect(page.locator("#state")).to_have_text("Running")
    wait_for(lambda: count(page, "Rows out") > before)


def test_markup_is_shown_as_text(page, finished):
    page.goto(finished.url)
    page.locator("#panel td", has_text=MARKUP).first.click()
    expect(page.locator("#row dd").last).to_contain_text(MARKUP)
    page.keyboard.press("Escape")
    page.get_by_role("tab", name="tally").click()
    page.get_by_role("tab", name="Awkward text").click()
    expect(page.locator("#panel th").first).to_have_text(MARKUP)
    expect(page.locator("#panel td")).to_have_text([MARKUP, "-1", "=1+1", str(2**62 + 1), "javascript:alert(1)", "–"])
    assert page.locator("main img, main b, dialog img, dialog b, td a").count() == 0
    assert page.title() == "numbers · finished · flow"


def test_a_crawled_page_titled_with_markup_is_shown_as_text(page, tmp_path):
    (tmp_path / "index.html").write_text(f"<title>{html.escape(MARKUP)}</title>Hello")
    with files_served(tmp_path) as seed:
        spec = Spec.empty("crawl", tmp_path, dashboard="127.0.0.1:0", workers=1)
        spec.add("web", "crawl", seeds=[seed], delay="0s")
        spec.add("save", "write", input="web", path="pages.csv", columns=["url", "title"])
        with served(spec) as site:
            site.until("finished")
            page.goto(site.url)
            expect(page.locator("#findings")).to_contain_text(seed.split("/")[2])
            page.get_by_role("tab", name="Recent rows").click()
            expect(page.locator("#panel").get_by_role("cell", name=MARKUP, exact=True)).to_be_visible()
            expect(page.locator("#panel").get_by_role("link", name=seed)).to_have_attribute("rel", "noreferrer")
    assert page.locator("main img, main b").count() == 0


def test_a_plugins_panel_can_be_used_from_the_keyboard(page, finished):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(finished.url)
    expect(page.locator("#findings")).to_contain_text("ends in 00")
    page.get_by_role("tab", name="source").press("ArrowRight")
    expect(page.locator(".family li")).to_have_text(["even125", "odd125"])
    expect(page.locator(".plot .bar")).to_have_count(100)
    page.get_by_role("button", name="Next").press("Enter")
    expect(page.locator("#panel")).to_contain_text("21–40 of 100")

    page.keyboard.type("/in 42")
    expect(page.locator("#panel td")).to_have_text(["42", "ends in 42", "3"])
    page.locator("#panel tbody tr").press("Enter")
    expect(page.locator("#row td")).to_have_text(["42", "142", "242"])
    page.keyboard.press("Escape")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").press("Enter")
    assert download.value.path().read_text("utf-8-sig") == "ending,name,count\n42,ends in 42,3\n"

    page.get_by_role("searchbox").fill("")
    page.get_by_role("button", name="ending", exact=True).press("Enter")
    expect(page.locator("#panel td").first).to_have_text("99")
    page.get_by_role("tab", name="Broken").click()
    expect(page.locator("#panel .problem")).to_contain_text("a bug in a table")
    assert all(url.startswith(finished.url) for url in requested)


def test_a_phone_needs_no_sideways_scrolling_and_dark_is_dark(page, finished):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    page.goto(finished.url)
    expect(page.locator("#panel td").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 22)")
    page.get_by_role("button", name="Switch between light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(243, 245, 248)")


def test_a_loop_is_drawn_and_no_operators_overlap(page, tmp_path):
    spec = numbers_spec(tmp_path)
    spec.add("other", Numbers)
    spec.add("both", "filter", input=["tally", "other", "source"], feedback="none", where="n < 5")
    spec.add("none", "filter", input="both", where="n < 0")
    with served(spec) as site:
        page.goto(site.url)
        expect(page.locator(".channel.is-loop text")).to_have_text("0 queued")
        corners = [(box["x"], box["y"]) for box in (node.bounding_box() for node in page.locator(".node .box").all())]
        size = page.locator(".node .box").first.bounding_box()
    assert len(corners) == 5
    for (x, y), (other_x, other_y) in combinations(corners, 2):
        assert abs(x - other_x) > size["width"] or abs(y - other_y) > size["height"]


def test_the_token_is_asked_for_once(page, tmp_path):
    with served(numbers_spec(tmp_path, dashboard_token="open sesame & more")) as site:
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(site.url)
        page.get_by_label("dashboard_token").fill("guess")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_be_visible()
        assert not [url for url in requested if "guess" in url]
        page.goto(f"{site.url}?token=mistyped")
        assert "mistyped" not in page.url
        page.get_by_label("dashboard_token").fill("open sesame & more")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Pause").click()
        expect(page.locator("#state")).to_have_text("Paused")
        assert page.url == site.url


def test_another_sites_page_can_neither_read_nor_steer(page, tmp_path):
    (tmp_path / "index.html").write_text("another site")
    with served(numbers_spec(tmp_path)) as site, files_served(tmp_path) as other_site:
        page.goto(other_site)
        read = "url => fetch(url).then(answer => answer.text(), () => 'refused')"
        assert page.evaluate(read, other_site) == "another site"
        assert page.evaluate(read, f"{site.url}api/status") == "refused"
        page.evaluate("url => fetch(url, {method: 'POST', mode: 'no-cors'}).catch(() => {})", f"{site.url}api/pause")
        assert not site.status()["paused"]


def test_a_double_click_on_pause_pauses(page, tmp_path):
    with served(numbers_spec(tmp_path)) as site:
        page.goto(site.url)
        page.get_by_role("button", name="Pause").hover()
        expect(page.locator("#pause")).to_be_enabled()
        for clicks in (1, 2):  # the second comes after the button has become Resume
            page.mouse.down(click_count=clicks)
            page.mouse.up(click_count=clicks)
            expect(page.locator("#pause")).to_have_text("Resume")
        page.wait_for_timeout(300)
        assert site.status()["paused"]


def test_stop_never_reaches_another_flow_that_has_taken_the_port(page, tmp_path):
    with served(numbers_spec(tmp_path / "first")) as first:
        page.goto(first.url)
        page.get_by_role("button", name="Stop").click()
        expect(page.get_by_role("dialog")).to_be_visible()
        meant = first.status()["dashboard"]["id"]
    with served(numbers_spec(tmp_path / "second", dashboard=first.address)) as second:
        expect(page.locator("#state")).to_have_text("Running")
        expect(page.get_by_role("dialog")).to_be_hidden()
        assert second.ask(f"/api/stop?dashboard={meant}", "POST").status == 409
        assert second.status()["state"] == "running"


def test_long_names_hosts_and_reasons_are_whole_on_a_phone(page, tmp_path):
    name, host = "prices_of_second_hand_books", "antiquarian-books.shops.example.co.uk:8443"
    reason = "the certificate has expired, and it is not for this host's name either"
    rows = pl.DataFrame({"host": [host], "state": ["failing"], "last_error": [reason], "pages": [3]})
    spec = empty_spec(tmp_path)
    spec.add(name, Shelf, rows=lambda: rows, counts={f"found.{reason}": 1})
    page.set_viewport_size({"width": 360, "height": 740})
    with served(spec) as site:
        page.goto(site.url)
        expect(page.locator("#findings td")).to_have_text([host, "failing", reason])
        expect(page.locator(".family")).to_contain_text(reason)
        expect(page.locator(".node .name")).to_have_text(name)
        left, right = (page.locator(f".node {part}").first.bounding_box() for part in (".name", ".end"))
        assert left["x"] + left["width"] < right["x"]
        assert (cut_texts(page), page.evaluate("document.documentElement.scrollWidth")) == ([], 360)
        assert page.locator("#findings .grid").evaluate("grid => grid.scrollWidth <= grid.clientWidth")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_pill_has_the_contrast_that_wcag_asks_for(page, finished, scheme):
    page.emulate_media(color_scheme=scheme)
    page.goto(finished.url)
    colours = """(pill, tone) => {
        pill.dataset.tone = tone;
        const pen = document.createElement("canvas").getContext("2d");
        return ["color", "backgroundColor"].map((name) => {
            for (pen.fillStyle of [getComputedStyle(document.body).backgroundColor, getComputedStyle(pill)[name]])
                pen.fillRect(0, 0, 1, 1);
            return [...pen.getImageData(0, 0, 1, 1).data].slice(0, 3);
        });
    }"""
    for tone in ("good", "calm", "warn", "bad"):
        darker, lighter = sorted(map(luminance, page.locator("#state").evaluate(colours, tone)))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, tone


def luminance(colour):
    linear = [part / 255 / 12.92 if part <= 10 else ((part / 255 + 0.055) / 1.055) ** 2.4 for part in colour]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]
