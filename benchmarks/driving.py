"""Start the app on loopback and drive it in Chromium. The browser tests use this too."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Browser, Page, sync_playwright

APP = (sys.executable, "-m", "dkps_app", "app", "--no-browser")

_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    # Nothing but loopback can be reached.
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE ::1",
)
# A run that the page has asked for does not show as running until the server answers.
_WATCH_SOCKET = """() => {
  if (window.socketNews) return;
  const RERUN = 0x5a; // the first byte of that request
  const { send } = WebSocket.prototype;
  const heard = () => (window.socketNews = { awaited: false, at: performance.now() });
  WebSocket.prototype.send = function (message) {
    if (message[0] === RERUN) socketNews.awaited = true;
    this.addEventListener("message", heard);
    send.call(this, message);
  };
  heard();
}"""
_SETTLED = f"""(call) => {{
  ({_WATCH_SOCKET})();
  call.at ??= performance.now();
  return !socketNews.awaited && performance.now() - Math.max(call.at, socketNews.at) > 100
    && document.querySelector('[data-testid="stApp"][data-test-script-state="notRunning"]')
    && document.querySelector('[data-testid="stMain"] [data-testid="stElementContainer"]')
    && !document.querySelector('[data-testid="stSkeleton"], [data-stale="true"]');
}}"""

# Without a GPU, one spinner takes a whole core. Tests add this script to each page, to stop them.
NO_ANIMATION = """{
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`*, *::before, *::after {
    animation-duration: 0s !important; animation-iteration-count: 1 !important;
    transition-duration: 0s !important; caret-color: transparent !important;
  }`);
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
}"""
_BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


class Server(NamedTuple):
    url: str
    pid: int


def find_chromium() -> str | None:
    """The browser named by DKPS_CHROMIUM, or the one on PATH."""
    names = (os.environ.get("DKPS_CHROMIUM"), *_BROWSERS)
    return next((path for name in names if name and (path := shutil.which(name))), None)


@contextmanager
def serving(
    command: Sequence[str] = APP, port_flag: str = "--port", data: Path | None = None
) -> Iterator[Server]:
    """Run a server on a free loopback port, from an empty folder, until the block ends.

    Its data folder is an empty one too, unless `data` names another.
    """
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"DKPS_DATA_DIR": str(data or Path(folder, "data"))}
        process = subprocess.Popen(
            [*command, f"{port_flag}={port}"],
            cwd=folder,
            env=environment,
            stdout=subprocess.DEVNULL,
        )
        try:
            _wait_for(port, process)
            yield Server(f"http://127.0.0.1:{port}", process.pid)
        finally:
            process.terminate()
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


def settle(page: Page) -> None:
    """Wait until the page's script has run to its end, and the server has been silent a moment."""
    page.wait_for_function(_SETTLED, arg={}, polling=30, timeout=120_000)


def wait_for_map(page: Page, **state: int) -> None:
    """Wait until the live map has painted all its draws, at the given values of n, m and r."""
    values = "".join(f'[data-{name}="{value}"]' for name, value in state.items())
    page.wait_for_selector(f'.dkps-live[data-final="true"]{values}', timeout=120_000)


def _wait_for(port: int, process: "subprocess.Popen[bytes]") -> None:
    deadline = time.monotonic() + 180
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    raise RuntimeError(f"The server did not start on port {port}.")
