"""What must hold wherever the explorer runs."""

import csv
import io

import pytest
from playwright.sync_api import expect

import qa_lib as qa
from tests.explorer.samples import NAME, PASSAGE, QUESTION


def check_figures(explorer, data, predictions):
    expected = qa.evaluate(data, predictions)
    for name in ("type1", "type2", "type3"):
        expect(explorer.locator(f"[data-figure={name}]")).to_have_text(f"{expected[name]:,}")
    answers = predictions.answers()
    expected["answered"] = 100 * sum(bool(answers[key]) for key in data.ids) / len(data)
    for name in ("f1", "exact", "avna", "answered"):
        shown = explorer.locator(f"[data-figure={name}]").text_content().rstrip("%")
        assert float(shown) == pytest.approx(expected[name], abs=0.0501)


def check_awkward_text(explorer):
    assert explorer.locator(".passage").text_content() == PASSAGE
    assert explorer.locator("h3").text_content() == QUESTION
    assert explorer.locator("mark.predicted").all_text_contents() == ["<b> & go </script>"]
    assert explorer.locator("mark.gold").all_text_contents() == ["🎉 in 東京"]
    assert explorer.locator(".chip").text_content() == "$2 and cake is $5−1.5"
    assert explorer.get_by_label("Model", exact=True).text_content() == NAME
    assert explorer.locator("h2").text_content() == NAME
    assert explorer.locator("img, u, h1, mjx-container").count() == 0


def shown_threshold(explorer):
    text = explorer.get_by_label("Threshold", exact=True).input_value()
    return float(text.replace("−", "-").replace("∞", "inf"))


def type_threshold(explorer, value):
    box = explorer.get_by_label("Threshold", exact=True)
    box.fill(str(value))
    box.press("Enter")


def choose_model(explorer, name):
    explorer.get_by_label("Model", exact=True).select_option(label=name)


def listed(explorer):
    """The ids on every page of the list."""
    ids, following = [], explorer.get_by_label("Next page")
    while True:
        ids += explorer.locator(".card").evaluate_all("cards => cards.map(card => card.dataset.id)")
        if following.get_attribute("aria-disabled") == "true":
            return ids
        following.press("Enter")


def downloaded(explorer, button):
    control = explorer.get_by_role("button", name=button)
    with control.page.expect_download() as download:
        control.click()
    content = (path := download.value.path()).read_bytes()
    path.unlink()  # Firefox would give the next one another name
    return content


def exported(explorer):
    text = downloaded(explorer, "Export CSV").decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text, newline="")))


def prefer_dark(page):
    if page.context.browser.browser_type.name == "firefox":
        pytest.skip("Firefox can't emulate the system's theme")
    page.emulate_media(color_scheme="dark")


def select_text(passage, text):
    """Drags the mouse over the first such text in a passage."""
    passage.scroll_into_view_if_needed()
    first, last = passage.evaluate(
        """(passage, text) => {
            const edge = (at, side) => {
                const nodes = document.createTreeWalker(passage, NodeFilter.SHOW_TEXT);
                while (at >= nodes.nextNode().length) at -= nodes.currentNode.length;
                const range = new Range();
                range.setStart(nodes.currentNode, at);
                range.setEnd(nodes.currentNode, at + 1);
                const box = [...range.getClientRects()].at(-1);
                return [box.left + side * box.width, box.top + box.height / 2];
            };
            const at = passage.textContent.indexOf(text);
            return [edge(at, 0.2), edge(at + text.length - 1, 0.8)];
        }""",
        text,
    )
    mouse = passage.page.mouse
    mouse.move(*first)
    mouse.down()
    mouse.move(*last, steps=3)
    mouse.up()
    expect(passage.page.locator(".fixing:visible q")).to_have_text(text.strip())


def fix(explorer, action):
    explorer.get_by_role("group", name="Fix a label").get_by_role("button", name=action).click()
