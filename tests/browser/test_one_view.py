"""What is on screen is what every export holds, in each of two tabs."""

import base64
import html
import io
import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.testing import assert_allclose
from PIL import Image, ImageColor
from playwright.sync_api import expect
from scipy.spatial.distance import pdist

import dkps_core as dkps
from benchmarks.driving import settle, wait_for_map
from tests.browser.actions import download, options, press, upload
from tests.browser.pictures import PLOT, dots, pixel, points, slide, traces

TOPICS = {
    "animals": "cat dog horse bird fish kitten puppy pony sparrow trout",
    "weather": "rain snow wind storm cloud drizzle blizzard breeze thunder fog",
    "money": "bank loan cash price tax credit debt coin wage profit",
}


def responses():
    """Eight models in two families, each with its own mix of three topics. Three are cut off."""
    rng, words = np.random.default_rng(3), np.array([text.split() for text in TOPICS.values()])
    rows = []
    for i in range(8):
        mix, favoured = rng.dirichlet(np.ones(3)), rng.dirichlet(np.full(10, 0.3))
        for j in range(6):
            chosen = words[rng.choice(3, 30, p=mix), rng.choice(10, 30, p=favoured)]
            answer = f"This is what it was about: {' and the '.join(chosen)}."
            rows.append((f"model {i}", f"Tell me story number {j}.", answer, "AB"[i % 2]))
    table = pd.DataFrame(rows, columns=["model", "query", "response", "family"])
    return table.assign(finish_reason=np.where(table["model"] < "model 3", "length", "stop"))


def dots_of_svg(text):
    """Positions as a reader would take them, from the ticks; and colours."""
    elements = list(ElementTree.fromstring(text).iter())

    def classed(name, among=elements):
        return [one for one in among if name in one.get("class", "").split()]

    def shift(element):
        return np.array(re.findall(r"-?[\d.]+", element.get("transform"))[:2], dtype=float)

    (plot,) = (one for one in classed("xy") if one.get("transform"))
    marks = [
        mark
        for group in classed("trace")
        if "tracemodels" in group.get("class")
        for mark in classed("point", group.iter())
    ]
    places = np.array([shift(plot) + shift(mark) for mark in marks])
    for axis, name in enumerate(("xtick", "ytick")):
        ticks = [tick[0] for tick in classed(name)]
        values = [float(tick.text.replace("−", "-")) for tick in ticks]
        line = np.polyfit([shift(tick)[axis] for tick in ticks], values, 1)
        places[:, axis] = np.polyval(line, places[:, axis])
    return places, [re.search(r"fill: (rgb\(.*?\))", mark.get("style"))[1] for mark in marks]


def assert_exports_show_the_screen(page, folder, monkeypatch, models):
    """Returns the report's text."""
    screen, colours = dots(traces(page))
    drawn = np.flatnonzero(np.isfinite(screen[:, 0]))
    assert len(set(colours)) == 2

    def assert_table(file):
        table = pd.read_csv(file, index_col=0)
        assert table.index.tolist() == [models[at] for at in drawn]
        assert_allclose(table, screen[drawn], atol=1e-5)

    def assert_figure(data):
        found, found_colours = dots(data)
        assert_allclose(found, screen, atol=1e-5)
        assert found_colours == colours

    places, fills = dots_of_svg(download(page, "Save figure as SVG").read_text())
    gaps = np.linalg.norm(screen[drawn, None] - places, axis=2)
    assert gaps.shape == (len(drawn), len(drawn))
    assert gaps.min(axis=1).max() < 0.002 * pdist(places).max()
    wanted = [ImageColor.getrgb(colours[at]) for at in drawn]
    assert [ImageColor.getrgb(fills[at]) for at in gaps.argmin(axis=1)] == wanted
    image, box = Image.open(download(page, "Save figure as PNG")), page.locator(PLOT).bounding_box()
    spots = [np.subtract(pixel(page, at), [box["x"], box["y"]]) for at in drawn]
    scale = image.width / box["width"]
    assert [image.getpixel(tuple((scale * spot).astype(int)))[:3] for spot in spots] == wanted

    press(page.get_by_role("button", name="Download and share"))
    assert_table(download(page, "Coordinates"))
    distances = pd.read_csv(download(page, "Distances (D)"), index_col=0)
    assert distances.index.tolist() == [models[at] for at in drawn]
    assert_allclose(pdist(dkps.mds(distances).coordinates), pdist(screen[drawn]), atol=1e-5)

    report = download(page, "Report (HTML)").read_text("utf-8")
    opening = json.loads(re.search(r"const REPORT = (.*?);</script>", report)[1])["scenes"][0]
    assert_figure(opening["figure"]["data"])
    for part in ("headline", "meaning"):
        expect(page.locator(f'[data-part="{part}"]')).to_have_text(opening[part])
    link = re.search(r'"coordinates.csv" href="data:text/csv;base64,(.*?)"', report)[1]
    assert_table(io.BytesIO(base64.b64decode(link)))

    press(page.get_by_role("button", name="Python for this view"))
    code = page.get_by_role("dialog").locator("code").filter(has_text="import").inner_text()
    expect(page.get_by_role("button", name="Coordinates", include_hidden=True)).to_be_hidden()
    (folder / "study.dkps").write_bytes(download(page, "Download study.dkps").read_bytes())
    monkeypatch.chdir(folder)
    monkeypatch.setattr(go.Figure, "show", lambda figure: None)
    exec(code, names := {})
    assert_figure(names["figure"].to_dict()["data"])
    return html.unescape(report[: report.index("<script>")])


def test_every_export_is_the_screen_of_its_own_tab(visit, tmp_path, monkeypatch):
    (table := responses()).to_csv(file := tmp_path / "stories.csv", index=False)
    models, first = table["model"].unique().tolist(), visit()
    upload(first, file)
    wait_for_map(first, n=8)
    settle(first)
    before = points(first)
    press(first.get_by_text("Embedding:"))
    options(first, "Embedder").filter(has_text="words").click()
    press(first.get_by_role("button", name="Embed", exact=True))
    expect(first.get_by_text("Embedding: words")).to_be_visible()
    settle(first)
    slide(first, m=4)
    assert not np.allclose(pdist(points(first)), pdist(before), atol=0.01)
    assert re.search(r"turn=[1-9]", first.url)  # or nothing would show an export that forgot it
    slide(first, n=5)
    first.wait_for_url(re.compile(r"[?&]n=5"))

    second = first.context.new_page()
    second.goto(first.url)
    wait_for_map(second, n=5, m=4)
    assert_allclose(points(second), points(first))
    press(second.get_by_text("Choose models and queries"))
    options(second, "Leave out").filter(has_text="model 2").click()
    second.keyboard.press("Escape")
    expect(second.locator("#dkps-n")).to_have_attribute("max", "7")
    settle(second)
    slide(second, n=6, m=3)
    slide(first, n=4)

    report = assert_exports_show_the_screen(first, tmp_path, monkeypatch, models)
    assert "Filtered" not in report
    assert "8 models gave 48 responses" in report
    models.remove("model 2")
    report = assert_exports_show_the_screen(second, tmp_path, monkeypatch, models)
    assert "Filtered to 7 of 8 models (without “model 2”)" in report
    assert "7 models gave 42 responses" in report
    for page, caution in (
        (first, r"18 [^.]*, from 3 models"),
        (second, r"12 [^.]*, from 2 models"),
    ):
        expect(page.locator(".st-key-cautions")).to_contain_text(re.compile(caution))
    assert set(re.findall(r"(\d+) responses[^.<]* cut off", report)) == {"12"}
