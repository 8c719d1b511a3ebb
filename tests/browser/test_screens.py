"""The app on a phone, in the dark theme, on an IPv6 address, on a full disk and after a restart."""

import os
import socket
import subprocess
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

from playwright.sync_api import expect

from benchmarks.driving import APP, settle
from tests.browser.actions import PHONE, download, press, upload
from tests.conftest import need
from tests.embedding_support import table

LOW_CONTRAST = Path(__file__).with_name("low_contrast.js").read_text()


def test_the_first_screen_leads_on_and_the_dark_themes_text_has_contrast(visit, tmp_path):
    page = visit(viewport={"width": 1280, "height": 720}, color_scheme="dark")
    expect(page.get_by_role("heading").first).to_contain_text("dkps")
    expect(page.get_by_role("button", name="Try well-known models")).to_be_in_viewport()
    assert page.evaluate(LOW_CONTRAST) == []
    press(page.get_by_role("link", name="Bring your own"))
    expect(page.get_by_text("A whole folder")).to_be_in_viewport()
    table(3, 6, 2).to_csv(file := tmp_path / "dark.csv", index=False)
    upload(page, file)
    expect(page.get_by_text("3 models gave")).to_be_visible()
    settle(page)
    assert page.evaluate(LOW_CONTRAST) == []


def test_on_a_phone_a_swipe_over_a_chart_scrolls_and_controls_are_beside_it(visit):
    page = visit("/learn?_learn+step=4+More+m,+n", **PHONE)
    main, chart = page.get_by_test_id("stMain"), page.locator(".js-plotly-plot").first
    box = chart.bounding_box()
    slider = main.get_by_test_id("stSlider").first.bounding_box()
    assert slider["y"] + slider["height"] - box["y"] < 0.7 * PHONE["viewport"]["height"]
    expect(chart.locator(".modebar")).to_be_hidden()
    touch = page.context.new_cdp_session(page)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for kind, up in (("touchStart", 0), *(("touchMove", up) for up in (30, 60, 90))):
        touch.send(
            "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y - up}]}
        )
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function("main => main.scrollTop > 30", arg=main.element_handle(), timeout=5000)


def test_on_a_phone_the_titles_of_a_row_of_panels_do_not_cross(visit):
    page = visit("/distill", **PHONE, user_agent="Mobile")
    titles = page.locator(".js-plotly-plot .annotation-text")
    expect(titles).to_have_count(4)
    for a, b in combinations([title.bounding_box() for title in titles.all()], 2):
        sides = ("x", "width"), ("y", "height")
        assert any(a[at] + a[size] <= b[at] or b[at] + b[size] <= a[at] for at, size in sides)


@contextmanager
def on_ipv6(port, data):
    command = [*APP, "--host", "::1", "--port", str(port)]
    environment = os.environ | {"DKPS_DATA_DIR": str(data)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, next(line for line in server.stdout if "dkps is at" in line).split()[3]
        finally:
            server.kill()


def test_the_owner_over_ipv6_is_told_of_a_full_disk_and_outlasts_a_restart(visit, tmp_path):
    addresses = Path("/proc/net/if_inet6")
    need(addresses.exists() and " lo" in addresses.read_text(), "Linux with IPv6 on loopback")
    import resource

    with socket.create_server(("::1", 0), family=socket.AF_INET6) as probe:
        port = probe.getsockname()[1]
    rows = table(2, 10, 2)
    rows.assign(response=rows["response"] * 2000).to_csv(file := tmp_path / "big.csv", index=False)
    with on_ipv6(port, tmp_path / "data") as (server, address):
        page = visit("/data?data=demo-text&_data+tab=Files+and+rows", url=address)
        expect(page.get_by_role("link", name="Collect")).to_be_visible()
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (500_000, 500_000))
        upload(page, file)
        refusal = page.get_by_test_id("stAlertContentError")
        expect(refusal).to_contain_text("“big.csv” cannot be stored")
        assert not list((tmp_path / "data" / "sets").iterdir())
    with on_ipv6(port, tmp_path / "data"):
        expect(refusal).to_have_count(0)
        settle(page)
        assert b"Adelaide" in download(page, "The responses as read").read_bytes()
        page.goto("about:blank")
