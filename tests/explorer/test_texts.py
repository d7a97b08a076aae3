"""Searching, naming and exporting text of all kinds, in the saved file. test_lab.py runs these too."""

import io
import unicodedata
from itertools import product

import openpyxl
import pytest
from openpyxl.utils.escape import unescape
from playwright.sync_api import expect

import qa_lib as qa
from tests.explorer.checks import downloaded, listed, type_threshold
from tests.explorer.samples import shipping

DATA, SYSTEMS = shipping()
UNCUT = """labels => labels.every((label) => {
    const text = new Range();
    text.selectNodeContents(label);
    const right = (each) => each.getBoundingClientRect().right;
    return right(text) <= 1 + Math.min(right(label), right(label.closest(".qa-explorer")));
})"""


def abstaining(data):
    return qa.Predictions(dict.fromkeys(data.ids, ()))


def test_a_search_overlooks_form_and_marks_what_it_finds(show):
    decomposed = unicodedata.normalize("NFD", "Zoë")
    found = {
        "Zoë": decomposed,
        "istanbul": "İstanbul",
        "it's": "It’s",
        "STRASSE": "Straße",
        "ｆｉｎｅ": "ﬁne",
    }
    found |= {"οδος": "ΟΔΟΣ", "كتب": "كَتَبَ", "한국": "한국"}
    filler = "😀 ß é and so on. " * 100  # so that the match lies outside the opening excerpt
    data = qa.Dataset(
        (qa.Example(f"q{n}", "", "Who?", f"{filler}{text} end.") for n, text in enumerate(found.values())),
        language="en",
    )
    page = show(data, abstaining(data))
    page.locator("[data-key=all]").click()
    for number, (query, text) in enumerate(found.items()):
        page.get_by_label("Search").fill(query)
        assert (listed(page), page.locator("mark.found").all_text_contents()) == ([f"q{number}"], [text])
    page.get_by_label("Search").fill("who q7")
    assert page.locator("mark.found").all_text_contents() == ["Who", "q7"]


def test_like_names_are_told_apart_with_both_thresholds(show):
    names = [f"some-organisation/roberta-base-squad2-{'long-' * 8}seed-{n}-of-many" for n in (1, 2)]
    page = show(DATA, dict(zip(names, SYSTEMS.values(), strict=False)))
    page.get_by_label("Compare with").select_option(index=2)
    type_threshold(page, -1.7027)
    expect(page.locator(".compared .muted")).to_have_text(["threshold −1.7027", "threshold 1.5"])
    both = page.locator(".compared b"), page.locator(".card").first.locator(".verdict .line .label")
    for width, labels in product(("900px", "390px"), both):
        page.locator(".top").evaluate("(top, width) => { top.parentElement.style.width = width }", width)
        expect(labels).to_have_text(names)
        assert labels.evaluate_all(UNCUT)
    options = page.get_by_label("Model", exact=True).locator("option").all_text_contents()
    assert len({option[:10] for option in options}) == 2


def test_the_workbook_keeps_text(show):
    texts = ["1/6", "May 28", "00123", "1e5", "TRUE", "=1+1", " a <b> & \r\n🎉 ", "\x07_x0041_"]
    data = qa.Dataset(qa.Example(text, text, text, text, (qa.Gold(text, 0),)) for text in texts)
    predictions = qa.Predictions({text: (qa.Span(text),) for text in texts}, dict.fromkeys(texts, -0.5))
    page = show(data, predictions)
    page.locator("[data-key=all]").click()
    sheet = openpyxl.load_workbook(io.BytesIO(downloaded(page, "Export Excel"))).active
    columns = {header.value: cells for header, *cells in sheet.columns}
    for name in ("id", "title", "question", "gold", "answer", "best_span"):
        assert [unescape(cell.value) for cell in columns[name]] == texts
        assert {(cell.data_type, cell.number_format) for cell in columns[name]} == {("s", "@")}
    assert {cell.value for cell in columns["margin"]} == {-0.5}


def test_any_slice_can_be_found(show):
    data = qa.Dataset(qa.Example(str(n), f"Étude {n}", "Who?", f"Text {n}.") for n in range(150))
    page = show(data, abstaining(data))
    page.locator("[data-key=all]").click()
    page.get_by_label("Slice by").select_option(label="Article")
    expect(page.locator(".slice")).to_have_count(100)
    page.get_by_label("Find a slice").fill("etude 149")
    page.locator(".slice").click()
    assert listed(page) == ["149"]


def test_direction_goes_by_most_words(show):
    arabic = "NASA هي وكالة الفضاء الأمريكية التي تأسست في عام 1958."
    examples = [
        qa.Example("ar", "", "Apollo Eleven Mission متى؟", arabic, (qa.Gold("NASA هي وكالة", 0),)),
        qa.Example(
            "en", "", "قمر means what in English?", "قمر is the word for moon.", (qa.Gold("moon", 20),)
        ),
    ]
    page = show(data := qa.Dataset(examples, language="ar"), abstaining(data))
    for key, direction in (("ar", "rtl"), ("en", "ltr")):
        for part in ("h3", ".passage", ".golds .gold"):
            expect(page.locator(f"[data-id={key}] {part}")).to_have_css("direction", direction)


@pytest.mark.parametrize(
    ("text", "marked"),
    [("Mir", "Mir"), ("tom  fell", "Tom fell"), ("far", "far")],
)
def test_a_span_without_offsets_is_found_anywhere(show, text, marked):
    context = "Mira won. Tom fell. " + "And so on. " * 5000 + "far"
    data = qa.Dataset([qa.Example("a", "", "Who?", context, (qa.Gold("won", 5),))])
    mark = show(data, qa.Predictions({"a": (qa.Span(text),)})).locator("mark.predicted")
    assert mark.text_content() == marked
