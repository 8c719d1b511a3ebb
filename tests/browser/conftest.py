from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from benchmarks.driving import NO_ANIMATION, chromium, find_chromium, serving, settle
from tests.conftest import need

expect.set_options(timeout=60_000)

DESKTOP = {"width": 1366, "height": 900}
_MEDIA = {"color_scheme": "light", "reduced_motion": "reduce"}  # a glide costs more than all else


@pytest.fixture(scope="session")
def browser():
    need(find_chromium(), "Chromium on PATH")
    with chromium() as running:
        yield running


@pytest.fixture(scope="session")
def server(browser):
    """The address of one app that the browser tests share."""
    with serving() as running:
        yield running.url


@pytest.fixture(scope="session")
def idle_tabs():
    """Tabs that earlier tests have left. One that has compiled the app's scripts opens a page in
    under half the time."""
    return []


def _new_tab(browser, **options):
    context = browser.new_context(**options)
    context.set_default_timeout(60_000)
    context.add_init_script(NO_ANIMATION)
    # Streamlit remembers there whether the sidebar is open.
    context.add_init_script('location.protocol === "http:" && localStorage.clear()')
    return context.new_page()


def _visiting(browser, server, idle_tabs):
    """`visit("/data")` opens a page as a new visitor. `options` are those of a browser context.

    Afterwards, no visitor may have met a traceback or a script error, or asked for anything
    outside the app.
    """
    faults = []

    def leave(page, reusable):
        for tab in page.context.pages:
            faults.extend(tab.get_by_test_id("stException").all_inner_texts())
            if tab is not page:
                tab.close()
        if page.is_closed() or not reusable:
            return page.context.close()
        page.goto("about:blank")
        page.context.clear_cookies()
        return idle_tabs.append(page)

    def open_as_new_visitor(path="/?data=demo-text", url=server, viewport=DESKTOP, **options):
        media = {name: options.pop(name, usual) for name, usual in _MEDIA.items()}
        page = idle_tabs.pop() if idle_tabs and not options else _new_tab(browser, **options)
        page.set_viewport_size(viewport)
        page.emulate_media(**media)
        leaving.callback(leave, page, reusable=not options)

        def on_request(request):
            if not request.url.startswith((url, "data:", "blob:", "file:")):
                faults.append(f"request for {request.url}")

        def on_error(error):
            faults.append(f"script error: {error.error}")

        for event, listener in (("request", on_request), ("weberror", on_error)):
            page.context.on(event, listener)
            leaving.callback(page.context.remove_listener, event, listener)
        page.goto(url + path)
        settle(page)
        return page

    with ExitStack() as leaving:
        yield open_as_new_visitor
    assert not faults


visit = pytest.fixture(_visiting, name="visit")
# For tests that share one open page, since opening it is most of their cost.
module_visit = pytest.fixture(_visiting, scope="module", name="module_visit")
