"""Who counts as the machine's owner, and what a stranger's files are served through."""

import re

import pytest
from streamlit.testing.v1 import AppTest
from streamlit.testing.v1.util import patch_config_options

from dkps_app import hosting, visitors

BROWSER = {
    "host": "localhost:8501",
    "origin": "http://localhost:8501",
    "user-agent": "Chrome",
    "accept-language": "en",
    "sec-websocket-key": "x",
    "upgrade": "websocket",
}
PROXIES = ("X-Real-IP", "Via", "X-Forwarded-Host", "Forwarded", "CF-Connecting-IP", "Remote-User")


@pytest.mark.parametrize(
    ("change", "local"),
    [
        ({}, True),
        ({"host": "[::1]:8501", "origin": "http://[::1]:8501"}, True),
        ({"host": "127.0.0.1"}, True),
        ({"origin": None}, False),
        ({"host": None}, False),
        ({"origin": "https://dkps.example"}, False),
        ({"host": "localhost.dkps.example"}, False),
        *(({name: "127.0.0.1"}, False) for name in PROXIES),
    ],
)
def test_the_owner_is_known_by_positive_evidence(change, local):
    headers = {name: value for name, value in (BROWSER | change).items() if value}
    with patch_config_options({"server.address": "127.0.0.1"}):
        assert hosting.is_local(headers) == local
    with patch_config_options({"server.address": "0.0.0.0"}):
        assert not hosting.is_local(headers)


def test_a_browsers_tabs_stay_one_visitor_after_a_restart():
    before = {visitors.cookie_name(): visitors.Visitor().token}
    assert visitors.known(before) is None
    assert visitors.find(before) is visitors.find(before) is visitors.known(before)
    assert visitors.find({}) is not visitors.find({})


def test_every_download_and_picture_goes_through_the_widgets():
    """The server refuses a stranger any other."""
    files = [*hosting.ROOT.glob("dkps_app/**/*.py"), *hosting.ROOT.glob("pages/*.py")]
    direct = re.compile(r"\.download_button\(|(?<!widgets)\.image\(")
    assert [file.name for file in files if direct.search(file.read_text("utf-8"))] == ["widgets.py"]


@pytest.mark.parametrize(("local", "guarded"), [(True, False), (False, True), (False, False)])
def test_a_stranger_gets_no_download_from_a_server_that_cannot_guard_it(
    monkeypatch, local, guarded
):
    monkeypatch.setattr(hosting, "is_local", lambda: local)
    monkeypatch.setattr(hosting, "guards_downloads", guarded)
    page = 'from dkps_app import widgets\nwidgets.download("Save", lambda: "text", "a.txt")'
    (button,) = AppTest.from_string(page, default_timeout=60).run().get("download_button")
    offered = local or guarded
    assert (not button.proto.disabled, "--shared" not in button.proto.help) == (offered, offered)
