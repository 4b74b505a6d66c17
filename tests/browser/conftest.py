import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PATIENCE_MS = 90_000


@pytest.fixture(scope="module")
def browser():
    # Not for the whole run: Playwright keeps an event loop running in this thread, which other tests would trip on.
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("Chromium is not on PATH.")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=OFFLINE) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A browser tab. The test fails if it tries to reach anything but 127.0.0.1, or to load an image from text."""
    strays = []

    def check(request):
        parts = urlsplit(request.url)
        if (parts.scheme not in ("data", "blob") and parts.hostname != "127.0.0.1") or parts.path == "/fetched":
            strays.append(request.url)

    def check_console(message):
        # What the security policy stops never becomes a request.
        if "Content Security Policy" in message.text:
            strays.append(message.text)

    with browser.new_context(viewport={"width": 1440, "height": 900}, reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE_MS)
        tab = context.new_page()
        context.on("request", check)
        tab.on("websocket", check)
        tab.on("console", check_console)
        yield tab
    assert strays == []
