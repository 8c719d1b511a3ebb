"""The Map page. Most tests share one open page of the demo, and leave its options as they were."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from playwright.sync_api import expect
from scipy.spatial.distance import pdist

import dkps_core as dkps
from benchmarks.driving import settle, wait_for_map
from dkps_app.cli import main
from dkps_core.defaults import PAPER_ESTIMATOR
from dkps_core.explain.profiles import lone_queries
from dkps_core.inference.neighbours import neighbours
from tests.browser.actions import download, press, upload
from tests.browser.pictures import PLOT, labels, pixel, points, radii, slide, trace
from tests.conftest import ROOT

LAPTOP = {"width": 1280, "height": 720}


def axes(page):
    return page.locator(PLOT).evaluate(
        "({_fullLayout: {xaxis, yaxis}}) => [xaxis, yaxis].map(a => [...a.range, a._length])"
    )


def assert_circles_shrink(page, most_m, most_r):
    sizes = []
    for m, r in ((5, 1), (5, most_r), (most_m // 2, most_r), (most_m, most_r)):
        slide(page, m=m, r=r)
        sizes.append(radii(page).mean())
    assert (np.diff(sizes) < 0).all(), sizes
    assert sizes[-1] < sizes[0] / 2
    slide(page, n=4)
    assert np.isfinite(points(page)[:, 0]).sum() == 4


def switch_estimator(page):
    press(page.get_by_text("As in the paper", exact=True))
    settle(page)


@pytest.fixture(scope="module")
def demo():
    return dkps.load_study(ROOT / "data" / "fisher.dkps")


@pytest.fixture(scope="module")
def shared_page(module_visit):
    opened = module_visit(viewport=LAPTOP)
    wait_for_map(opened, n=17, m=20, r=5)
    return opened


@pytest.fixture
def page(shared_page):
    shared_page.emulate_media(reduced_motion="reduce")
    slide(shared_page, n=17, m=20, r=5)
    shared_page.evaluate("() => { dkpsLive.picture.resetZoom(); dkpsLive.picture.paint(); }")
    return shared_page


def test_the_demo_opens_on_the_librarys_numbers_and_its_circles_shrink(page, demo):
    result = dkps.bootstrap(demo, m=20, r=5)
    assert_allclose(points(page), result.reference.coordinates, atol=1e-5)
    assert_allclose(radii(page), result.radii, atol=1e-5)
    assert_allclose(trace(page, "draw"), result.coordinates[0], atol=1e-5)
    share = f"show {result.reference.variance_share:.0%} of the variance"
    expect(page.get_by_text(share)).to_be_visible()
    expect(page.get_by_text("often false")).to_be_visible()
    page.get_by_role("button", name="Another").click()
    wait_for_map(page, draw=1)
    assert_allclose(trace(page, "draw"), result.coordinates[1], atol=1e-5)
    assert_circles_shrink(page, 40, 12)


def test_the_picture_fills_a_laptop_and_nothing_is_cut_off_or_covered(page, demo):
    found = labels(page.locator(PLOT))
    assert (sorted(found["names"]), found["faults"]) == (sorted(demo.models), [])
    assert found["on_regions"] == []
    box = page.locator(PLOT).bounding_box()
    assert 0.7 * 720 < box["height"] < box["y"] + box["height"] <= 720
    slide(page, m=1, r=1)  # the largest circles
    assert labels(page.locator(PLOT))["faults"] == []
    widest = axes(page)
    for sizes in ({"m": 40}, {"r": 6}):
        slide(page, **sizes)
        assert_allclose(axes(page), widest)
    slide(page, m=20, r=5)
    page.get_by_role("button", name="Reset zoom").click()
    expect(page.get_by_role("button", name="Reset zoom")).to_be_hidden()


def test_the_map_redraws_while_the_slider_is_held_and_ends_on_its_value(page):
    slide(page, m=1)
    page.emulate_media(reduced_motion="no-preference")
    slider = page.locator("#dkps-m")
    box = slider.bounding_box()
    page.mouse.move(box["x"] + 8, box["y"] + box["height"] / 2)
    page.mouse.down()
    seen = []
    for share in (0.3, 0.6, 1.0):
        page.mouse.move(box["x"] + share * box["width"], box["y"] + 5, steps=12)
        wait_for_map(page, m=int(slider.input_value()))
        seen.append(radii(page).mean())
    page.mouse.up()
    assert seen[0] > seen[1] > seen[2]
    for _ in range(7):
        slider.press("ArrowLeft")
    wait_for_map(page, m=33)
    expect(page.locator(f"{PLOT} canvas")).to_have_count(0)  # the sketch has given way
    expect(page.locator(f"{PLOT} .textpoint").first).to_be_visible()

    page.locator(".dkps-live").evaluate(
        """root => {
            window.painted = [];
            const note = () => window.painted.push(Number(root.dataset.r));
            new MutationObserver(note).observe(root, {attributeFilter: ["data-r"]});
        }"""
    )
    page.locator('[data-part="play-r"]').click()
    wait_for_map(page, r=12)
    painted = page.evaluate("window.painted")
    assert list(dict.fromkeys(painted[painted.index(1) :])) == list(range(1, 13))
    expect(page.locator('[data-part="play-r"]')).to_have_text("Play")


def test_the_picture_stays_still(page, demo):
    whole, view = points(page), axes(page)
    units = [(high - low) / length for low, high, length in view]
    assert units[0] == pytest.approx(units[1], rel=1e-3)
    for n in (15, 9, 12):
        slide(page, n=n)
        shown = np.isfinite(points(page)[:, 0])
        moved = np.linalg.norm(points(page) - whole, axis=1)[shown]
        assert moved.mean() < 0.25 * pdist(whole).mean()
        before, (low, high, length) = units[0], axes(page)[0]
        units[0] = (high - low) / length
        assert units[0] > before - 1e-9
        assert (units[0] > 1.1 * before) == (n == 12)  # there, one circle reaches far outside
        assert labels(page.locator(PLOT))["faults"] == []

    slide(page, n=17)
    model = demo.models.index("smoking")
    page.mouse.click(*pixel(page, model), delay=100)
    panel = page.locator(".st-key-selected")
    expect(panel).to_contain_text("“smoking”: answers most like")
    alone = lone_queries(demo, "smoking").index[0]
    expect(panel).to_contain_text(demo.cell("smoking", alone)["response"].iloc[0][:20])
    (tied,) = (demo.models[at] for at in neighbours(demo).tied[model][:1])
    assert_allclose(trace(page, "near")[0], whole[demo.models.index(tied)])
    settle(page)
    x, y = pixel(page, model)
    page.mouse.move(x - 60, y - 25)
    page.mouse.down()
    page.mouse.move(x + 60, y + 25, steps=5)
    page.mouse.up()
    expect(page.get_by_role("button", name="Reset zoom")).to_be_visible()
    zoomed = axes(page)
    assert zoomed[0][1] - zoomed[0][0] < 0.5 * (view[0][1] - view[0][0])
    page.mouse.move(0, 0)
    slide(page, m=31)
    assert_allclose(axes(page), zoomed)
    assert_allclose(trace(page, "marked"), whole[[model]])
    page.get_by_role("button", name="Reset zoom").click()
    expect(page.get_by_role("button", name="Reset zoom")).to_be_hidden()


def test_a_model_is_found_and_selected_from_the_keyboard(page):
    search = page.get_by_role("combobox", name="Find a model")
    search.fill("nobody")
    expect(page.get_by_text("No model matches “nobody”.")).to_be_visible()
    search.fill("EXPERI")
    expect(page.get_by_role("option")).to_have_text(["experiments", "experiments (twin)"])
    expect(page.locator(f"{PLOT} .textpoint").filter(has_text="experiments")).to_have_count(2)
    expect(page.locator(f"{PLOT} .textpoint").filter(has_text="Mendel")).to_have_count(0)
    search.press("ArrowDown")
    search.press("Enter")
    expect(page.locator(".st-key-selected")).to_contain_text("“experiments (twin)”: answers")
    expect(search).to_have_value("")
    expect(search).to_be_focused()
    assert "twin" in page.url


def test_the_tooltip_and_the_click_name_the_same_one_of_two_overlapping_dots(page, demo):
    twins = np.array(
        [pixel(page, demo.models.index(n)) for n in ("experiments (twin)", "experiments")]
    )
    apart = (twins[1] - twins[0]) / np.linalg.norm(twins[1] - twins[0])
    for place, name in (
        (twins[1] + 3 * apart, "experiments"),
        (twins[0] - 3 * apart, "experiments (twin)"),
    ):
        page.mouse.move(*place)
        expect(page.locator(".dkps-tip b")).to_have_text(name)
        page.mouse.click(*place)
        expect(page.locator(".st-key-selected")).to_contain_text(f"“{name}”: answers")
        settle(page)
    page.mouse.move(0, 0)


def test_regions_follow_the_sliders(page, demo):
    def areas():
        rings = trace(page, "outlines").reshape(17, -1, 2)[:, :-1]
        turns = np.linalg.det(np.stack([rings[:, :-1], rings[:, 1:]], axis=2))
        return np.abs(turns.sum(axis=1)) / 2

    press(page.get_by_text("95% regions"))
    expect(page.get_by_text("true position with 95% confidence")).to_be_visible()
    slide(page, m=40, r=12)
    wanted, whole = dkps.regions(demo), areas()
    assert_allclose(pdist(points(page)), pdist(wanted.coordinates), atol=1e-5)
    assert_allclose(whole, np.pi * np.sqrt(np.linalg.det(wanted.shapes)), rtol=0.01)
    slide(page, m=15, r=4)
    assert areas().mean() > 2 * whole.mean()
    expect(page.get_by_text("With 15 queries × 4 replicates,")).to_be_visible()
    slide(page, m=5)
    assert labels(page.locator(PLOT))["faults"] == []
    press(page.get_by_text("Error circles"))
    expect(page.get_by_text("not a confidence region")).to_be_visible()


def test_scenes_kept_in_the_browser_are_the_librarys_and_end_with_their_options(page, demo):
    for m in (21, 22, 21, 20):
        slide(page, m=m)
        assert_allclose(radii(page), dkps.bootstrap(demo, m=m).radii, atol=1e-5)
    switch_estimator(page)
    expect(page.get_by_text("Noise floor: with 5")).to_be_visible()
    slide(page, m=21)
    assert_allclose(radii(page), dkps.bootstrap(demo, m=21, **PAPER_ESTIMATOR).radii, atol=1e-5)
    switch_estimator(page)
    expect(page.get_by_text("Noise floor")).to_have_count(0)


def test_any_chart_is_saved_as_svg_or_png(page):
    press(page.get_by_text("How far to trust this picture"))
    expect(page.get_by_role("button", name="Save chart as SVG")).to_have_count(3)
    settle(page)
    for kind, sign in (("SVG", b"Share of the variance"), ("PNG", b"\x89PNG")):
        with page.expect_download() as saved:
            page.get_by_role("button", name=f"Save chart as {kind}").first.click()
        assert saved.value.suggested_filename == f"eigenvalues.{kind.lower()}"
        assert sign in saved.value.path().read_bytes()
    press(page.get_by_text("How far to trust this picture"))
    page.get_by_role("heading").first.scroll_into_view_if_needed()


def test_the_map_is_drawn_and_follows_its_sliders_without_plotly_or_its_route(shared_page, server):
    with shared_page.context.new_page() as page:
        page.route("**/plotly.min.js", lambda route: None)
        page.route("**/dkps-map/*", lambda route: route.fulfill(status=405))
        page.goto(f"{server}/?data=demo-text", wait_until="commit")
        page.wait_for_selector('.dkps-live[data-complete="true"][data-final="false"]')
        blue = page.locator(f"{PLOT} canvas").evaluate(
            """canvas => {
                const {width, height} = canvas;
                const {data} = canvas.getContext("2d").getImageData(0, 0, width, height);
                return new Uint32Array(data.buffer).filter(pixel => pixel === 0xffb27200).length;
            }"""
        )
        assert 150 < blue < 4 * np.pi * 5.5**2  # the four dots of the first theme
        page.locator("#dkps-m").fill("7")
        expect(page.get_by_text("when 7 queries × 5 replicates")).to_be_visible()
        page.wait_for_url("**m=7*", wait_until="commit")
        page.unroute_all(behavior="ignoreErrors")


def test_a_silent_server_is_said_and_a_restarted_one_reopens_the_view(page):
    page.route("**/dkps-map/*", lambda route: route.abort())
    page.locator("#dkps-m").fill("3")
    expect(page.get_by_text("The server does not answer")).to_be_visible()
    page.unroute_all()
    wait_for_map(page, m=3)
    with page.expect_event("load"):  # in one step, or a request at rest would reopen it first
        page.locator("#dkps-m").evaluate(
            """(slider) => {
              dkpsLive.page.route += "forgotten";
              slider.value = 9;
              slider.dispatchEvent(new Event("input"));
            }"""
        )
    wait_for_map(page, m=9)


def test_an_upload_maps_as_the_command_does_and_outlives_a_bad_file(visit, shared_data, tmp_path):
    path = shared_data / "replicates" / "jhu_9_models" / "responses.parquet"
    page = visit()
    upload(page, path)
    wait_for_map(page, n=9)
    expect(page.get_by_text("Preview").first).to_be_visible()
    expect(page.get_by_text("Caution")).to_be_in_viewport()  # its replicates depend on each other
    expect(page.locator("#dkps-m")).to_have_attribute("max", "100")
    result = CliRunner().invoke(main, ["map", "--embedder", "quick", "--json", str(path)])
    wanted = json.loads(result.stdout)
    slide(page, m=21)
    assert_allclose(points(page), wanted["coordinates"], atol=1e-5)
    assert sorted(labels(page.locator(PLOT))["names"]) == sorted(wanted["models"])

    press(page.get_by_role("button", name="Download and share"))
    for label, key in (("Coordinates", "coordinates"), ("Distances (D)", "distances")):
        table = pd.read_csv(download(page, label), index_col=0)
        assert table.index.tolist() == wanted["models"]
        assert_allclose(table, wanted[key], atol=1e-12)
    page.keyboard.press("Escape")
    drawing = download(page, "Save figure as SVG").read_text()
    assert "mistral-large" in drawing
    assert ">Resample<" in drawing
    page.get_by_label("Show one resample").uncheck()
    assert ">Resample<" not in download(page, "Save figure as SVG").read_text()
    assert_circles_shrink(page, 100, 10)

    (tmp_path / "notes.csv").write_text("height,weight\n1,2\n3,4\n")
    upload(page, tmp_path / "notes.csv")
    expect(page.get_by_test_id("stAlertContentError").first).to_contain_text("notes.csv")
    slide(page, n=9)
    assert_allclose(points(page), wanted["coordinates"], atol=1e-5)
