"""The built wheel, installed outside the checkout."""

import json
import os
import site
import subprocess
import sys
import venv
from itertools import pairwise
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.driving import serving
from dkps_app.page import PAGES
from tests.browser.actions import PHONE
from tests.conftest import ROOT


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


@pytest.fixture(scope="module", autouse=True)
def away_from_the_checkout():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        yield


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    """A new environment with the wheel, which borrows only the dependencies from this one."""
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    venv.create(folder / "env")
    scripts = folder / "env" / ("Scripts" if os.name == "nt" else "bin")
    (wheel,) = folder.glob("*.whl")
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        scripts.parent,
        "install",
        "--no-deps",
        "--no-index",
        wheel,
    )
    packages = run(
        scripts / "python", "-c", "import site; print(site.getsitepackages()[-1])"
    ).strip()
    Path(packages, "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    where = run(scripts / "python", "-c", "import dkps_app.hosting as h; print(h.ROOT)", cwd=folder)
    assert Path(where.strip()) == Path(packages, "dkps_app")
    return scripts


def test_the_installed_command_maps_a_file(scripts, tmp_path):
    (tmp_path / "a.csv").write_text("model,query,response\na,q,red\nb,q,red\nc,q,blue\n")
    found = json.loads(
        run(scripts / "dkps", "map", "a.csv", "--embedder", "words", "--json", cwd=tmp_path)
    )
    assert found["distances"][0] == pytest.approx([0, 0, 2**0.5])


@pytest.fixture(scope="module")
def installed(scripts):
    with serving((str(scripts / "dkps"), "app", "--no-browser")) as server:
        yield server.url


NAMES = [name for group in PAGES.values() for name in group]


# The Map comes last, so that every other page is opened on a server that has never run app.py.
@pytest.mark.parametrize("name", sorted(NAMES, key=lambda name: name == "Map"))
def test_every_page_opens_from_a_cold_deep_link(installed, visit, name):
    page = visit(f"/{'' if name == 'Map' else name.lower()}?data=demo-text", url=installed)
    expect(page).to_have_title(f"{name} · dkps")
    picture = {"Learn": "table.lesson", "Collect": "textarea"}.get(name, ".js-plotly-plot")
    expect(page.locator(picture).first).to_be_visible()
    expect(page.get_by_test_id("stSidebar").get_by_role("link")).to_have_count(len(NAMES))
    expect(page.get_by_role("button", name="Deploy")).to_have_count(0)
    assert page.get_by_test_id("stException").all_inner_texts() == []
    if name == "Distill":  # it trains only when asked
        expect(page.get_by_role("button", name="Stop")).to_have_count(0)
    if name == "Convergence":  # Figure 3 has a title under each of its panels
        chart = page.locator(".js-plotly-plot").nth(2)
        page.set_viewport_size(PHONE["viewport"])
        page.wait_for_function("chart => chart._fullLayout.width < 390", arg=chart.element_handle())
        titles = [title.bounding_box() for title in chart.locator("text", has_text="at m =").all()]
        assert len(titles) > 1
        assert all(left["x"] + left["width"] < right["x"] for left, right in pairwise(titles))
