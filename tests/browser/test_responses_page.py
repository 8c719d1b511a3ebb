from playwright.sync_api import expect

from benchmarks.driving import wait_for_map
from tests.browser.actions import press
from tests.browser.pictures import PLOT, labels, traces


def test_from_a_model_to_a_query_to_its_camps_on_the_map(visit):
    page = visit('/?data=demo-text&selected=["smoking"]')
    question = page.locator(".dkps-question").inner_text()
    press(page.get_by_text("All responses to this query"))
    expect(page.get_by_text("Read every response")).to_be_visible()
    expect(page.locator(".dkps-question")).to_have_text(question)
    expect(page.get_by_text("the most divisive first")).to_be_visible()
    press(page.get_by_text("Each dot is a response"))
    box = page.locator(".js-plotly-plot .point").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    model = page.locator(".hovertext tspan").first.text_content()
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".st-key-clicked")).to_contain_text(model)
    press(page.get_by_role("button", name="Colour the Map by this query"))
    wait_for_map(page)
    assert any(trace.get("name", "").startswith("Camp 1") for trace in traces(page))
    assert labels(page.locator(PLOT))["faults"] == []
