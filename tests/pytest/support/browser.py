"""Headless Chromium, which notes every request and error."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
needs_browser = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")


@contextmanager
def offline_tab():
    """One tab can serve many tests, which spares each a process."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic", "--disable-sync"])
        page = browser.new_page(offline=True)
        page.requested, page.errors = [], []
        page.on("request", lambda request: page.requested.append(request.url))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        yield page
        browser.close()


@contextmanager
def opened(page, path, address="", *, width=1280, color_scheme="light"):
    """The file, with fresh storage. It must raise no error and request nothing but itself."""
    page.requested, page.errors = [], []
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=color_scheme)
    page.goto(path.as_uri() + address)
    yield page
    page.evaluate("addEventListener('pagehide', () => [localStorage, sessionStorage].forEach(each => each.clear()))")
    page.goto("about:blank")
    assert page.errors == []
    assert {url.partition("#")[0] for url in page.requested} == {path.as_uri()}
