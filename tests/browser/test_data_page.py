from playwright.sync_api import expect

from tests.browser.actions import press

HOSTILE = "![x](/x.png) <b>c</b> $1$"


def test_a_folder_is_checked_and_mended_and_its_names_stay_text(visit, tmp_path):
    for folder, (model, queries) in enumerate({"a": 9, "b": 9, HOSTILE: 2}.items()):
        (tmp_path / "run" / str(folder)).mkdir(parents=True)
        rows = "".join(f"{model},{q},answer {folder} to {q}\n" for q in range(queries))
        rows += "a,0,\n" * (folder == 0)
        (tmp_path / "run" / str(folder) / "out.csv").write_text("model,query,response\n" + rows)
    page = visit("/data?data=demo-text")
    press(page.get_by_text("Add files, a folder or a zip"))
    page.locator("input[webkitdirectory]").set_input_files(tmp_path / "run")
    expect(page.get_by_text("3 models gave 20 responses")).to_be_visible()
    expect(page.locator("g.ytick").first).to_have_text(HOSTILE)
    page.get_by_role("button", name=f"Drop “{HOSTILE}”").click()
    expect(page.get_by_text("2 models gave 18 responses")).to_be_visible()
    press(page.get_by_role("button", name="Count failures as responses"))
    expect(page.get_by_text("2 models gave 19 responses")).to_be_visible()
    expect(page.get_by_text("The check found nothing wrong")).to_be_visible()
    press(page.get_by_role("tab", name="Reading"))
    expect(switch := page.get_by_role("checkbox", name="Count failures")).to_be_checked()
    press(page.get_by_role("button", name="Undo").first)
    expect(switch).not_to_be_checked()
    expect(page.locator("img[src$='x.png']")).to_have_count(0)
