"""The app in Chromium, beside a Streamlit page that only prints its slider's value."""

import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path
from statistics import mean, median

import psutil
from playwright.sync_api import Browser, Page

from benchmarks.driving import APP, chromium, serving, wait_for_map
from benchmarks.rows import Row, shown
from benchmarks.synthetic import lazy_study
from dkps_app.live.refiner import PREPARED_BYTES
from dkps_core.resampling import pool_bytes

_EMPTY_APP = """
import streamlit as st
st.text(f"value {st.slider('m', 1, 40, 20)}")
"""
_EMPTY_FLAGS = (
    "--server.headless=true",
    "--server.address=127.0.0.1",
    "--server.fileWatcherType=none",
    "--browser.gatherUsageStats=false",
    "--runner.postScriptGC=false",
)
# A jump is to a value that the browser has not been sent, so each takes a trip to the server.
_MOVES = {"step": range(21, 32), "jump to a new value": range(18, 1, -2)}
# From the key going down to the frame after `done` holds, timed inside the page. `first` runs as
# the key goes down; any earlier, an answer from the server could undo it.
_ARM = """([done, first]) => {
  const holds = new Function(`return ${done}`);
  window.took = new Promise((resolve) => addEventListener("keydown", () => {
    new Function(first)();
    const started = performance.now();
    const watcher = new MutationObserver(() => {
      if (!holds()) return;
      watcher.disconnect();
      requestAnimationFrame(() => resolve(performance.now() - started));
    });
    const changes = { subtree: true, childList: true, characterData: true, attributes: true };
    watcher.observe(document.body, changes);
  }, { once: true, capture: true }));
}"""
# A hand that never rests: the slider moves on every frame, and finished answers are counted.
DRAG = """async ([size, seconds, most]) => {
  const slider = document.getElementById(`dkps-${size}`);
  const root = document.querySelector(".dkps-live");
  const [least, span] = [Number(slider.min), Math.min(most ?? Infinity, slider.max) - slider.min];
  let [updates, last] = [0, root.dataset[size]];
  const watcher = new MutationObserver(() => {
    if (root.dataset.complete !== "true" || root.dataset[size] === last) return;
    [updates, last] = [updates + 1, root.dataset[size]];
  });
  watcher.observe(root, { attributes: true });
  for (const started = performance.now(); performance.now() - started < 1000 * seconds; ) {
    const phase = ((performance.now() - started) / 500) % 2;
    slider.value = least + Math.round(span * Math.abs(phase - 1));
    slider.dispatchEvent(new Event("input"));
    await new Promise((next) => setTimeout(next, 16));
  }
  watcher.disconnect();
  return updates / seconds;
}"""
# The map has no switch for its labels, so this replaces the step that places them.
_LABELS = """(labelled) => {
  const { picture } = dkpsLive;
  if (labelled) delete picture.places;
  else picture.places = () => ({ places: new Map(), towns: new Map() });
  picture.paint();
}"""
_TURNS = (True, False, False, True)


def browser_rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        script, large = Path(folder) / "empty.py", Path(folder) / "large.dkps"
        script.write_text(_EMPTY_APP)
        empty = (sys.executable, "-m", "streamlit", "run", str(script), *_EMPTY_FLAGS)
        yield _start(browser, empty)

        (study := lazy_study(50, 174, 50, 768)).save(large)
        prepared = {"r": PREPARED_BYTES // pool_bytes(study)}
        for name, command in (("the demo", APP), ("50 × 174 × 50 × 768", (*APP, str(large)))):
            with (
                serving(empty, "--server.port") as plain,
                serving(command) as server,
                browser.new_page() as beside,
                browser.new_page() as page,
            ):
                page.goto(server.url)
                wait_for_map(page)
                _wait_until_idle(server.pid)
                for what, values in _MOVES.items():
                    beside.goto(plain.url)
                    took, baseline = _moves(page, beside, values)
                    yield Row(
                        f"Slider {what} to repaint, {name}",
                        f"{took / baseline:.2f} times ({shown(took)} against {shown(baseline)})",
                        "at most 2 times",
                        took <= 2 * baseline,
                    )
                rates = {size: page.evaluate(DRAG, [size, 4, prepared.get(size)]) for size in "nmr"}
                measured = ", ".join(f"{size}: {rate:.1f}" for size, rate in rates.items())
                yield Row(
                    f"Updates a second in a drag, {name}", measured, "8", min(rates.values()) >= 8
                )


def label_rows(study: Path) -> Iterator[tuple[str, str]]:
    """The sliders on a saved study of many models, with the map's labels and without, in turns."""
    with chromium() as browser, serving((*APP, str(study))) as server:
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.goto(server.url)
        wait_for_map(page)
        _wait_until_idle(server.pid)
        for size in "mn":
            slider = page.locator(f"#dkps-{size}")
            most = int(slider.evaluate("slider => slider.max"))
            slider.focus()
            jumps = {True: list[float](), False: list[float]()}
            # Each value once, since the browser keeps the scenes that it has shown.
            for value, labelled in zip(range(most - 96, most, 2), cycle(_TURNS)):
                page.evaluate(_LABELS, labelled)
                jumps[labelled].append(_jump(page, size, value))
                wait_for_map(page)
                if bool(page.locator(".tracelabels text").count()) != labelled:
                    raise RuntimeError("The labels did not follow the switch.")
            on, off = map(mean, jumps.values())  # polling makes the times too coarse for a median
            times = f"{on / off:.2f} times ({shown(on)} against {shown(off)})"
            yield f"A jump of {size} to repaint, with labels against without", times


def _start(browser: Browser, empty: Sequence[str]) -> Row:
    times: dict[str, list[float]] = {"empty": [], "ours": [], "with axes": []}
    torch = False
    for _ in range(5):
        for name, arguments, sign in (
            ("empty", (empty, "--server.port"), '[data-testid="stText"]'),
            ("ours", (APP, "--port"), '.dkps-live[data-complete="true"]'),
        ):
            with browser.new_page() as page:
                started = time.perf_counter()
                with serving(*arguments) as server:
                    page.goto(server.url, wait_until="commit")
                    page.wait_for_function("sign => document.querySelector(sign)", arg=sign)
                    times[name].append(time.perf_counter() - started)
                    if name == "ours":
                        wait_for_map(page)
                        times["with axes"].append(time.perf_counter() - started)
                    torch |= any(
                        "libtorch" in part.path for part in psutil.Process(server.pid).memory_maps()
                    )
    ours, baseline = median(times["ours"]), median(times["empty"])
    return Row(
        "`dkps app` to the first map with its circles",
        f"{ours / baseline:.2f} times ({shown(ours)} against {shown(baseline)}); "
        f"its axes and zoom follow at {shown(median(times['with axes']))}; "
        f"torch {'is' if torch else 'is not'} imported",
        "at most 2 times, without torch",
        ours <= 2 * baseline and not torch,
    )


def _moves(page: Page, beside: Page, values: range) -> tuple[float, float]:
    """The median time to move m to each value, and that of the empty page, taken in turns."""
    ours, plain = [], []
    page.locator("#dkps-m").focus()
    beside.get_by_role("slider").focus()
    for turn, value in enumerate(values):
        plain.append(_press(beside, f"document.body.innerText.includes('value {21 + turn}')"))
        ours.append(_jump(page, "m", value))
    return float(median(ours)), float(median(plain))


def _jump(page: Page, size: str, value: int) -> float:
    painted = f'[data-complete="true"][data-{size}="{value}"]'
    beside = f'document.getElementById("dkps-{size}").value = {value - 1}'
    return _press(page, f"document.querySelector('{painted}')", beside)


def _press(page: Page, done: str, first: str = "") -> float:
    page.wait_for_timeout(900)
    page.evaluate(_ARM, [done, first])
    page.keyboard.press("ArrowRight")
    return float(page.evaluate("window.took")) / 1000


def _wait_until_idle(pid: int) -> None:
    """Until the nearby values of r have been prepared."""
    for _ in range(120):
        if psutil.Process(pid).cpu_percent(1) < 10:
            return
