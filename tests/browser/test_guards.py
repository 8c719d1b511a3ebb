"""Users' text stays text, and a shared server does only what its owner meant."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

import dkps_core as dkps
from benchmarks.driving import APP, serving, settle, wait_for_map
from dkps_core.embedders import make_embedder
from tests.browser.actions import download, options, press, upload
from tests.browser.pictures import pixel
from tests.embedding_support import embedding_server, table

# The addresses are relative, so that a failure would ask nothing of any other server. With no
# space in it, a name would be shortened on the map to what follows its slash.
NAMES = [
    "x ![x](/trap.png)",
    "<img src=/trap.png>",
    "**trap** `a`",
    "$\\frac{trap}{2}$",
    "y [trap](/trap)",
    ":red[trap] #000001",
    "<b>trap</b> %{x}",
    "z </script><i>trap",
    "=trap(1)",
    '<a href="/trap">a</a>',
    "$$trap$$ &amp;",
    "# _trap_",
]
RENDERED = """() => [
  ...document.querySelectorAll('img[src*="trap"]'),
  // The navigation's own links carry the view, with the selected model's name, in their query.
  ...document.querySelectorAll('a[*|href*="trap"]:not([download], [data-testid^="stPageLink"])'),
  ...[...document.querySelectorAll(".katex")].filter((math) => math.textContent.includes("trap")),
  ...[...document.querySelectorAll("b, strong, i, em, a, h1, tspan, span[style]")]
    .filter((element) => element.textContent.trim() === "trap")
    // A response's Markdown emphasis is shown as such. Its tags and links are not.
    .filter((element) => !element.matches(".dkps-response :is(strong, em)")),
].map((element) => element.outerHTML.slice(0, 200))"""


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    rng = np.random.default_rng(0)
    rows = [
        {
            "model": name,
            "query": f"{NAMES[j]} {j}",
            "response": " ".join(
                [*[name] * 2, *rng.choice(NAMES, 2), f"w{i % 2} v{i % 3} u{rng.integers(30)}"]
            ),
            NAMES[0]: NAMES[i % 2],
            NAMES[6]: i // 2,
            NAMES[4]: NAMES[j % 3],
            "score": rng.random() + i,
        }
        for i, name in enumerate(NAMES)
        for j in range(8)
        for _ in range(2)
        if (i, j) != (0, 0)
    ]
    path = tmp_path_factory.mktemp("awkward") / "**trap** $x$.csv"
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


def assert_as_typed(page):
    assert page.evaluate(RENDERED) == []
    assert page.get_by_test_id("stException").all_inner_texts() == []


def assert_every_row_is_named(page):
    """The heat map puts each row's number after its name."""
    rows = page.locator(".ytick")
    expect(rows.nth(len(NAMES) - 1)).to_be_visible()
    assert {" ".join(text.split()[:-1]) for text in rows.all_text_contents()} >= {*NAMES}


def look_at_everything(page):
    """Every view and tab of a page, with everything unfolded."""
    main = page.get_by_test_id("stMain")
    views = main.get_by_test_id("stButtonGroup").first.locator("button")
    for view in views.all() or [None]:
        if view is not None:
            view.click()
        settle(page)
        expect(main.get_by_role("progressbar")).to_have_count(0)
        for tab in main.get_by_role("tab").all():
            tab.click()
            assert_as_typed(page)
        main.locator("details:not([open]) > summary").evaluate_all(
            "all => all.forEach(s => s.click())"
        )
        settle(page)
        assert_as_typed(page)


def test_markup_shows_as_typed_on_every_page_and_in_the_report(visit, awkward, tmp_path):
    page = visit()
    upload(page, awkward)
    wait_for_map(page, n=len(NAMES))
    for name in NAMES:
        page.get_by_label("Find a model").fill(name)
        expect(
            page.locator('[data-part="plot"] .textpoint').get_by_text(name, exact=True)
        ).to_be_visible()
    page.keyboard.press("Escape")
    page.mouse.click(*pixel(page, 0), delay=100)
    expect(page.locator(".st-key-selected")).to_contain_text("trap")
    look_at_everything(page)
    press(page.get_by_role("button", name="Download and share"))
    exported = pd.read_csv(download(page, "Distances (D)"))
    assert {*exported["model"]} == {*exported.columns[1:]} == {*NAMES, "'=trap(1)"} - {"=trap(1)"}
    report = download(page, "Report (HTML)").rename(tmp_path / "report.html")
    page.keyboard.press("Escape")

    for name in ("Data", "Responses", "Compare", "Explain", "Convergence", "Predict"):
        page.get_by_test_id("stSidebar").get_by_role("link", name=name, exact=True).click()
        expect(page).to_have_title(f"{name} · dkps")
        settle(page)
        if name == "Compare":
            assert_every_row_is_named(page)
        look_at_everything(page)

    page.goto(report.as_uri())
    expect(page.get_by_role("heading", level=1)).to_have_text(awkward.name)
    assert_every_row_is_named(page)
    assert_as_typed(page)


def test_a_shared_server_reads_no_path_calls_no_address_and_loads_no_model(visit, tmp_path):
    secret = tmp_path / "secret.png"
    Image.new("RGB", (8, 8)).save(secret)
    pointing = pd.DataFrame({"model": ["a", "b"], "query": "q", "image": str(secret)})
    pointing.to_csv(tmp_path / "pointing.csv", index=False)
    frame = table(4, 6, 2)
    newcomer = frame["model"] == frame["model"].iloc[0]
    frame[newcomer].to_csv(tmp_path / "new.csv", index=False)

    with embedding_server() as mock, serving((*APP, "--shared"), data=tmp_path / "data") as shared:
        responses = dkps.read_responses(frame[~newcomer])
        study = dkps.embed(
            responses, embedder=make_embedder("served", responses, endpoint=mock.url)
        )
        study.save(tmp_path / "calling.dkps")
        mock.requests.clear()

        def fields(page):
            """What can be typed into, and the embedders on offer."""
            press(page.get_by_text("Add files, a folder or a zip"))
            press(page.get_by_text("Embedding:"))
            offered = " ".join(options(page, "Embedder").all_inner_texts())
            page.keyboard.press("Escape")
            paths = page.get_by_role("textbox", name="path").count()
            return paths, "endpoint" in offered, "Another model" in offered

        assert fields(visit("/data?data=demo-text")) == (1, True, True)
        proxied = visit("/data", extra_http_headers={"X-Real-IP": "127.0.0.1"})
        assert fields(proxied) == (0, False, False)
        page = visit("/data", url=shared.url)
        assert fields(page) == (0, False, False)

        upload(page, tmp_path / "pointing.csv")
        expect(page.get_by_test_id("stAlertContentError").first).to_contain_text("pointing.csv")
        upload(page, tmp_path / "calling.dkps")
        expect(page.get_by_text("3 models gave")).to_be_visible()
        expect(page.get_by_role("link", name="Collect")).to_have_count(0)
        page.reload()
        expect(page.get_by_text("3 models gave")).to_be_visible()
        stranger = visit("/" + page.url.split("/", 3)[3], url=shared.url)
        expect(stranger.get_by_text("Upload the files again")).to_be_visible()
        assert "calling" not in stranger.locator("body").inner_text()
        press(page.get_by_role("tab", name="Files and rows"))
        with page.expect_download() as saved:
            press(page.get_by_role("button", name="The responses as read"))
        assert b"reply 0 of number 1" in saved.value.path().read_bytes()
        assert [tab.request.get(saved.value.url).status for tab in (page, stranger)] == [200, 403]
        stranger.goto("about:blank")
        page.get_by_role("link", name="Predict").click()
        press(page.get_by_text("Place a new model"))
        settle(page)
        page.get_by_test_id("stMain").locator("input[type=file]").set_input_files(
            tmp_path / "new.csv"
        )
        expect(page.get_by_text("not one that the app may load")).to_be_visible()

        page.get_by_role("link", name="Logits").click()
        press(page.get_by_text("Language models"))
        settle(page)
        assert page.get_by_test_id("stTextInput").count() == 0
        page.goto("about:blank")
        assert mock.requests == []
        assert not (tmp_path / "data").exists()


def test_only_a_visitor_from_elsewhere_gets_plotly_compressed(browser, server):
    address = f"{server}/component/dkps_app.live.assets.plotly/plotly.min.js"
    with browser.new_page() as page:
        page.goto(f"{server}/?data=demo-text")
        wait_for_map(page)
        replies = [page.request.get(address, headers=more) for more in ({}, {"Via": "1.1 proxy"})]
        assert [reply.headers.get("content-encoding") for reply in replies] == [None, "gzip"]
