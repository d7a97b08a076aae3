"""The browser that the tests, the benchmark and the screenshot share."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
MISSING = "needs Chromium on PATH, or its path in QA_CHROMIUM"


def executable():
    names = [os.environ.get("QA_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, filter(None, names))), None)


@contextmanager
def chromium():
    if not executable():
        raise SystemExit(f"This {MISSING}.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable(), args=QUIET)
