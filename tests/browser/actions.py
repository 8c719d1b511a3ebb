"""What a visitor does on any page."""

from benchmarks.driving import settle

PHONE = {"viewport": {"width": 390, "height": 750}, "has_touch": True, "is_mobile": True}
_STILL = """() => document.getAnimations().every(
  (motion) => motion.playState !== "running" || motion.effect.getTiming().iterations === Infinity
)"""


def press(target):
    """Click once the run has ended. Until then, an element that moved has a hidden stale twin."""
    settle(target.page)
    target.click()


def upload(page, path):
    page.get_by_test_id("stSidebar").locator("input[type=file]").first.set_input_files(path)


def download(page, label):
    with page.expect_download() as saved:
        page.get_by_role("button", name=label).click()
    return saved.value.path()


def options(page, label):
    """Open a select box. Any scroll shuts it again, so first let the page come to rest."""
    box = page.get_by_role("combobox", name=label)
    box.wait_for()
    page.wait_for_function(_STILL)
    box.scroll_into_view_if_needed()
    settle(page)
    box.click()
    page.get_by_role("option").first.wait_for()
    return page.get_by_role("option")
