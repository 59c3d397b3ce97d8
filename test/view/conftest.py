import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support import PATIENCE
from view.browser import DESKTOP

FLAGS = "--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking"


@pytest.fixture(scope="module", autouse=True)
def _no_desktop(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("view"))
        for variable in "DISPLAY", "WAYLAND_DISPLAY", "BROWSER":
            patch.delenv(variable, raising=False)
        yield


@pytest.fixture(scope="module")
def page():
    """One tab for a file's tests. It may ask nothing of the internet, and raise no error."""
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=1000 * PATIENCE)
    asked, errors = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        page = browser.new_page(viewport=DESKTOP)
        page.set_default_timeout(1000 * PATIENCE)
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
    assert not [url for url in asked if re.match(r"https?://(?!127\.0\.0\.1:)", url)]
    assert not errors
