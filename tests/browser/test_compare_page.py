from playwright.sync_api import expect

from benchmarks.driving import settle
from tests.browser.actions import options


def click_pair(page, row):
    """Click the marker in one row of the closest pairs."""
    chart = page.locator(".st-key-closest-pairs")
    chart.scroll_into_view_if_needed()
    points = chart.locator(".scatterlayer .point")
    expect(points).to_have_count(10)
    box = sorted((point.bounding_box() for point in points.all()), key=lambda box: box["y"])[row]
    page.mouse.move(box["x"] + box["width"] / 2 + 1, box["y"] + box["height"] / 2)
    expect(chart.locator(".hovertext")).to_be_visible()
    page.mouse.down()
    page.mouse.up()


def test_clicks_choose_a_pair_again_and_again_and_a_query(visit):
    page = visit("/compare?data=demo-text")
    expect(page.get_by_text("No difference is found")).to_be_visible()
    settle(page)
    twins = page.get_by_text("No difference found between “experiments” and “experiments (twin)”")

    click_pair(page, 0)
    expect(twins).to_be_visible()
    settle(page)
    options(page, "Second model").filter(has_not_text="twin").first.click()
    expect(page.get_by_text("” differ (p =")).to_be_visible()
    settle(page)
    click_pair(page, 0)
    expect(twins).to_be_visible()
    settle(page)

    shown = page.get_by_test_id("stMain").locator(".dkps-question").last
    first_query = shown.inner_text()
    page.get_by_test_id("stDataFrame").last.click(position={"x": 100, "y": 125}, delay=100)
    expect(shown).not_to_have_text(first_query)
