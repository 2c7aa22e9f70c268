"""Finding things on the page."""

from playwright.sync_api import expect


def figure(page, name):
    return page.locator(".figures > div", has=page.get_by_text(name, exact=True)).locator("dd")


def count(page, name):
    return int(figure(page, name).inner_text().replace(",", ""))


def column(holder, name):
    """The cells under a heading, in the first table in `holder` that has it."""
    table = holder.locator("table", has=holder.page.locator("th").get_by_text(name, exact=True)).first
    table.wait_for()
    return table.locator(f"td:nth-child({table.locator('th').all_text_contents().index(name) + 1})")


def open_table(page, title):
    page.locator("#panel").get_by_role("tab", name=title).click()
    return page.locator("#panel")


def expect_warning(page, *words):
    expect(page.locator("#verdict")).to_have_attribute("data-tone", "warn")
    for word in words:
        expect(page.locator("#reasons")).to_contain_text(word)


def cut_texts(page):
    """Every text that its box has no room for."""
    return page.evaluate("""() => [...document.querySelectorAll("h1, li, li > span, td > div, .rate span, .vital p")]
        .filter((box) => box.clientWidth && getComputedStyle(box).overflow !== "visible")
        .filter((box) => box.scrollWidth > box.clientWidth + 1 || box.scrollHeight > box.clientHeight + 1)
        .map((box) => box.textContent)""")
