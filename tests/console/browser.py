"""Headless Chromium, which can reach loopback alone."""

import contextlib

import pytest

from tests.peers import LOOPBACK, program

OPTIONS = [
    "--disable-gpu",
    "--no-proxy-server",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {LOOPBACK}",
]


@contextlib.contextmanager
def chromium():
    path = program("chromium")
    playwright = pytest.importorskip("playwright.sync_api")
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=path, args=OPTIONS) as browser,
    ):
        yield browser


def sign_in(page, console, path="/", name="Anna"):
    page.goto(console.url + path)
    page.get_by_label("Your name").fill(name)
    page.get_by_label("Secret").fill(console.parts.access.prepare())
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url(console.url + path)
