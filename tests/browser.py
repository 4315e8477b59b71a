"""Headless Chromium, for the tests of what people see."""

import csv
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 720}

at_both_sizes = pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


def expect_in_sight(locator):
    """All of it is inside the window, and nothing that scrolls, such as a list or a frame, cuts it off."""
    expect(locator).to_be_visible()
    expect(locator).to_be_in_viewport(ratio=0.98)


def downloaded(page, control):
    with page.expect_download() as saved:
        control.press("Enter")
    return saved.value.path()


def records_in(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))
