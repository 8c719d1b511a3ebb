import json
import os
import re
import signal

import numpy as np
import pandas as pd
from click.testing import CliRunner
from numpy.testing import assert_allclose
from playwright.sync_api import expect

from benchmarks.driving import serving, settle, wait_for_map
from dkps_app.cli import main
from tests.browser.actions import download, options, press, upload
from tests.browser.pictures import points, slide
from tests.embedding_support import Gate, embedding_server, table


def use_endpoint(page, address):
    press(page.get_by_text("Embedding:"))
    options(page, "Embedder").filter(has_text="endpoint").click()
    for label, text in (("Address", address), ("Model that it serves", "served")):
        page.get_by_role("textbox", name=label).fill(text)
        page.keyboard.press("Enter")
        settle(page)
    page.get_by_role("button", name="Embed", exact=True).click()


def test_a_data_set_grows_outlasts_a_kill_and_has_nothing_embedded_twice(visit, tmp_path):
    rows, data = table(2, 200, 2), tmp_path / "data"
    files = [tmp_path / "first.csv", tmp_path / "second.csv"]
    for file, (_, part) in zip(files, rows.groupby("model"), strict=True):
        part.to_csv(file, index=False)

    with embedding_server() as mock:
        mock.fault = gate = Gate(256)
        with serving(data=data) as first:
            page = visit("/data", url=first.url)
            upload(page, files[0])
            expect(page.get_by_text("1 model gave 400 responses")).to_be_visible()
            settle(page)
            upload(page, files[1])
            expect(page.get_by_text("2 models gave 800 responses")).to_be_visible()
            use_endpoint(page, mock.url)
            expect(page.get_by_text("Embedding: 256 of 800")).to_be_visible()
            page.get_by_role("tab", name="Models").click()
            page.get_by_role("textbox", name="New name").fill("renamed")
            page.get_by_role("button", name="Rename").click()
            expect(page.get_by_text("Last edit: Rename")).to_be_visible()
            expect(page.get_by_role("tab", selected=True)).to_have_text("Models")
            page.get_by_role("link", name="Map").click()
            expect(page.get_by_text("Map only the 64 queries")).to_be_visible()
            wait_for_map(page)
            page.locator("#dkps-m").fill("7")
            expect(page).to_have_url(re.compile(r"\bm=7"))
            link = "/" + page.url.split("/", 3)[3]
            link += '&paper=true&turn=37&selected=["renamed"]&map+query=query+150'
            os.kill(first.pid, signal.SIGKILL)
            page.goto("about:blank")

        # The request that the kill left unanswered is the only one that may be sent again.
        answered = [text for request in mock.requests for text in request["input"]][:256]
        mock.requests.clear()
        gate.opened.set()
        with serving(data=data) as second:
            page = visit(link, url=second.url)
            expect(page.locator("#dkps-m")).to_have_attribute("max", "200")
            expect(page.locator("#dkps-m")).to_have_value("7")
            expect(page.get_by_text("Embedding: served")).to_be_visible()
            slide(page, m=200)
            expect(page.locator(".dkps-question")).to_have_text("query 150")
            across, up = np.diff(points(page), axis=0)[0]
            assert_allclose(up / across, np.tan(np.radians(37)), rtol=1e-3)
            press(page.get_by_role("button", name="Download and share"))
            shown = pd.read_csv(download(page, "Distances (D)"), index_col="model")
            page.goto("about:blank")
        answered += [text for request in mock.requests for text in request["input"]]
        assert sorted(answered) == sorted(rows["response"])

        flags = ["--rename", "model 0=renamed", "--embedder", "served", "--endpoint", mock.url]
        flags.append("--no-correct-noise")
        command = CliRunner().invoke(main, ["map", *map(str, files), *flags, "--json"])
    expected = json.loads(command.stdout)
    names = expected["models"]
    assert sorted(shown.index) == names == ["model 1", "renamed"]
    assert_allclose(shown.loc[names, names], expected["distances"], rtol=1e-6)
