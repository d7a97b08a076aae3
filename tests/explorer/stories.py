"""What a user does in a saved file and in JupyterLab alike. Each starts on a fresh explorer of `shipping`."""

from playwright.sync_api import expect

from tests.explorer.checks import check_figures, exported, listed, shown_threshold, type_threshold
from tests.explorer.samples import shipping

DATA, SYSTEMS = shipping()
FIRST = SYSTEMS["first"]


def a_drag_from_the_dot_looks_back_to_the_typed_threshold(explorer):
    type_threshold(explorer, -3)
    explorer.locator(".chart").scroll_into_view_if_needed()
    dot, mouse = explorer.locator("circle.now").bounding_box(), explorer.page.mouse
    x, y = dot["x"] + dot["width"] / 2, dot["y"] + dot["height"] / 2
    mouse.move(x, y)
    mouse.down()
    assert shown_threshold(explorer) == -3
    mouse.move(x + 60, y, steps=4)
    mouse.up()
    explorer.locator("[data-key=flipped]").click()
    expect(explorer.locator(".note")).to_contain_text("From −3 to")
    before, after = FIRST.at(-3).answers(), FIRST.at(shown_threshold(explorer)).answers()
    flipped = [key for key in DATA.ids if before[key] != after[key]]
    assert listed(explorer) == [row["id"] for row in exported(explorer)] == flipped != []


def a_click_after_typing_counts(explorer):
    for threshold, target in (("-1.5", "type1"), ("2", "correct"), ("abc", "all")):
        explorer.get_by_label("Threshold", exact=True).fill(threshold)
        explorer.locator(f"[data-key={target}]").click(delay=30)
        expect(explorer.locator(f"[data-key={target}]")).to_have_attribute("aria-pressed", "true")
        check_figures(explorer, DATA, FIRST.at(2 if threshold == "abc" else float(threshold)))


def the_box_shows_the_value_in_use(explorer):
    box, alert = explorer.get_by_label("Threshold", exact=True), explorer.locator(".tradeoff [role=alert]")
    for typed, shown in (("-1.7027", "−1.7027"), ("0.99999", "0.99999"), ("0,5", "0.5"), ("12abc", "0.5")):
        box.clear()
        box.press_sequentially(typed)
        box.press("Enter")
        expect(box).to_have_value(shown)
        expect(alert).to_have_text("“12abc” is not a number, so the threshold stays." * ("abc" in typed))
    check_figures(explorer, DATA, FIRST.at(0.5))
    type_threshold(explorer, -1.7027130126953125)
    assert (shown_threshold(explorer), alert.text_content()) == (-1.7027130126953125, "")
    assert box.evaluate("box => box.scrollWidth <= box.clientWidth")


STORIES = [
    a_drag_from_the_dot_looks_back_to_the_typed_threshold,
    a_click_after_typing_counts,
    the_box_shows_the_value_in_use,
]
