import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

FLAGS = "gpu quic background-networking component-update sync"
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: Playwright keeps an asyncio loop running in the main thread."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{flag}" for flag in FLAGS.split())]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.set_default_timeout(90_000)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors
