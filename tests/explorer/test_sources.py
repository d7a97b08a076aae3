"""The explorer of questions about documents."""

from pathlib import Path

from playwright.sync_api import expect

from tests.folders import searched


def test_a_card_names_its_source_and_says_whether_the_right_text_was_read(show, tmp_path):
    page = show(*searched(tmp_path / "papers"))
    missed, unread = (page.locator(".card", has_text=text) for text in ("Where does", "Which otter"))
    expect(missed.locator(".file")).to_have_text("Sourcebakery.txtThe right text was read and missed.")
    expect(unread.locator(".file")).to_have_text("Sourceotters.txtThe right text was never read.")
    expect(unread.locator("mark")).to_have_text(["Mira", "Tom"])
    page.locator(".slice", has_text="never read").click()
    expect(page.locator(".card h3")).to_have_text(["Which otter had the race won by whom?"])
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    assert '"Mira","otters.txt"' in Path(download.value.path()).read_text()
