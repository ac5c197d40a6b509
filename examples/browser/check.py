"""Tests the page in headless Chromium, with and without SIMD, and saves a screenshot of each.

Usage: check.py FOLDER, where FOLDER/simd and FOLDER/plain each hold browser.wasm and checks.wasm.
It needs the `playwright` package, and `chromium` on the PATH.
"""

import functools
import math
import re
import shutil
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

RUN_CHECKS = "WebAssembly.instantiateStreaming(fetch('checks.wasm')).then(({ instance }) => instance.exports.check())"
READ_PIXEL = "([x, y]) => [...document.getElementById('map').getContext('2d').getImageData(x, y, 1, 1).data]"


class Files(SimpleHTTPRequestHandler):
    """Serves the page, and the modules of one build."""

    def translate_path(self, path: str) -> str:
        return str(Path(__file__).with_name("index.html") if path == "/" else Path(self.directory, Path(path).name))

    def log_message(self, format: str, *args: object) -> None:
        pass


def wait_until_learned(page: Page, epochs: int, points: int, simd: str) -> None:
    status = page.locator("#status", has_text=f"Done at epoch {epochs}:").inner_text()
    print(status)
    found = re.search(rf"loss ([\d.]+), (\d+) of {points} right, SIMD {simd}$", status)
    assert found and float(found[1]) < 0.1 and int(found[2]) >= 0.98 * points


def colour_at(page: Page, x: float, y: float) -> str:
    red, _, blue, _ = page.evaluate(READ_PIXEL, [256 * (x + 1), 256 * (y + 1)])
    return "orange" if red > blue else "blue"


def check(page: Page, build: Path, simd: str) -> None:
    """Uses the page as a visitor would, and then runs `examples/checks.rs` in it."""
    errors: list[Exception] = []
    page.on("pageerror", lambda error: errors.append(error))
    page.set_default_timeout(120_000)
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Files, directory=str(build))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        wait_until_learned(page, 300, 200, simd)
        page.screenshot(path=build / "page.png", full_page=True)

        # Midway between two points of an arm, the background has that arm's colour.
        for step in (70.5, 80.5, 90.5):
            radius = 0.08 + 0.0085 * step
            x, y = radius * math.cos(0.1 * step), radius * math.sin(0.1 * step)
            assert (colour_at(page, x, y), colour_at(page, -x, -y)) == ("blue", "orange")

        # A point of the other colour in a corner turns the background beside it.
        other = {"blue": "orange", "orange": "blue"}[colour_at(page, 0.95, 0.95)]
        page.select_option("#colour", other)
        page.click("#map", position={"x": 487, "y": 487})
        wait_until_learned(page, 600, 201, simd)
        assert colour_at(page, 0.95, 0.95) == other

        page.click("#restart")
        page.locator("#status", has_text="of 200 right").wait_for()
        print(f"seeds hold, and every layer is within {page.evaluate(RUN_CHECKS):.1e} of the desktop")
        server.shutdown()
    assert not errors, errors


def main() -> None:
    folder, chromium = Path(sys.argv[1]), shutil.which("chromium")
    if chromium is None:
        sys.exit("chromium is not on the PATH")
    with sync_playwright() as playwright:
        only_local = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=[only_local, "--disable-gpu"])
        for build, simd in (("simd", "on"), ("plain", "off")):
            with browser.new_page(viewport={"width": 640, "height": 480}) as page:
                check(page, folder / build, simd)


if __name__ == "__main__":
    main()
