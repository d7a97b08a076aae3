"""The saved file, in a browser."""

import html
import math

import pytest
from playwright.sync_api import expect

import qa_lib as qa
from qa_lib.analysis.metrics import score
from qa_lib.analysis.rules import normalise
from qa_lib.analysis.slices import slice_scores
from tests.explorer.checks import (
    check_awkward_text,
    check_figures,
    choose_model,
    exported,
    listed,
    prefer_dark,
    shown_threshold,
    type_threshold,
)
from tests.explorer.samples import NAME, awkward, shipping, span
from tests.explorer.stories import STORIES

DATA, SYSTEMS = shipping()
FIRST, SECOND = SYSTEMS["first"], SYSTEMS["second"]


def where(predictions, outcome):
    chosen = score(DATA, predictions).at(predictions.threshold)[outcome]
    return [key for key, holds in zip(DATA.ids, chosen, strict=True) if holds]


def test_the_figures_are_evaluates_as_the_slider_moves(show):
    page = show(DATA, SYSTEMS)
    slider = page.get_by_role("slider")
    last, seen = int(slider.get_attribute("max")), []
    for position in [*range(0, last, last // 8), last]:
        slider.fill(str(position))
        seen.append(shown_threshold(page))
        check_figures(page, DATA, FIRST.at(seen[-1]))
    assert seen == sorted(set(seen))
    assert (seen[0], seen[-1]) == (-math.inf, math.inf)


@pytest.mark.parametrize("story", STORIES, ids=lambda story: story.__name__)
def test_in_a_file(show, story):
    story(show(DATA, SYSTEMS).locator(".qa-explorer"))


def test_a_typed_threshold_is_exact_and_nonsense_is_undone(show):
    page, margin = show(DATA, SYSTEMS), FIRST.margins["q0"]
    for threshold in (margin, math.nextafter(margin, -math.inf), -math.inf, 1e9):
        type_threshold(page, threshold)
        check_figures(page, DATA, FIRST.at(threshold))
        assert len(listed(page)) == len(DATA) - len(where(FIRST.at(threshold), "exact"))
    for nonsense in ("high", ""):
        type_threshold(page, nonsense)
        assert shown_threshold(page) == 1e9


def test_each_model_starts_at_its_own_threshold_and_keeps_it(show):
    page = show(DATA, SYSTEMS)
    type_threshold(page, -2)
    for name, predictions in reversed((SYSTEMS | {"first": FIRST.at(-2)}).items()):
        choose_model(page, name)
        check_figures(page, DATA, predictions)


def test_the_tuned_threshold_says_where_it_came_from(show):
    page = show(DATA, SYSTEMS, tuned={"second": -math.inf})
    expect(page.locator("text.tuned")).to_have_text("best F1 on this data")
    page.get_by_text("Go to best F1").click()
    assert shown_threshold(page) == qa.tune_threshold(DATA, FIRST)
    choose_model(page, "second")
    expect(page.locator("text.tuned")).to_have_text("tuned")
    page.get_by_text("Go to tuned").click()
    check_figures(page, DATA, SECOND.at(-math.inf))


def test_slices_of_your_own_come_first(show):
    page = show(DATA, SYSTEMS, slices={"source": ["<b>mail", *["web"] * (len(DATA) - 1)]})
    page.locator(".slice", has_text="<b>mail").click()
    assert listed(page) == DATA.ids[:1]
    with pytest.raises(qa.InputError, match="'source' has 1 labels"):
        qa.explore(DATA, SYSTEMS, slices={"source": ["web"]})


def test_error_types_slices_and_search_narrow_the_list(show):
    page = show(DATA, SYSTEMS)
    for error in ("type1", "type2", "type3"):
        page.click(f".error.{error}")
        assert listed(page) == where(FIRST, error) != []
    who = page.locator(".slice", has_text="who")
    who.click()
    expected = [key for key in where(FIRST, "type3") if int(key[1:]) % 3 == 0]
    assert listed(page) == expected != []
    f1 = slice_scores(DATA, [FIRST]).set_index("label").f1["who"]
    assert who.locator("span").all_text_contents()[:3] == ["who", str(len(expected)), f"{f1:.1f}"]
    who.click()
    page.click("[data-key=all]")
    assert listed(page) == DATA.ids
    page.get_by_label("Search").fill("ALDER  sank q5")  # from the passage, the question and the id
    assert listed(page) == ["q5", "q50", "q53", "q56", "q59"]


def test_a_filter_that_matches_nothing_says_so(show):
    page = show(DATA, SYSTEMS)
    page.get_by_label("Search").fill(".*(")
    expect(page.locator(".cards")).to_contain_text("No question matches")
    expect(page.get_by_text("Export CSV")).to_be_disabled()
    page.get_by_text("Clear the filters").click()
    expect(page.locator(".card")).to_have_count(10)
    expect(page.get_by_label("Search")).to_have_value("")


@pytest.mark.parametrize(
    ("order", "key"),
    [("near", lambda margin: abs(margin - 1.5)), ("low", float), ("high", lambda margin: -margin)],
)
def test_orders(show, order, key):
    page = show(DATA, SECOND)
    page.click("[data-key=all]")
    page.get_by_label("Order").select_option(order)
    assert [key(SECOND.margins[each]) for each in listed(page)] == sorted(map(key, SECOND.margins.values()))


def test_just_flipped_covers_the_whole_drag(show):
    page = show(DATA, SYSTEMS)
    page.click("[data-key=flipped]")
    expect(page.locator(".cards")).to_contain_text("Move the slider")
    for surface in (page.get_by_role("slider"), page.locator(".chart")):
        before, box = FIRST.at(shown_threshold(page)), surface.bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] * (0.3 if before.threshold else 0.7), box["y"] + 9, steps=4)
        page.mouse.up()
        after = FIRST.at(shown_threshold(page))
        assert (
            listed(page) == [key for key in DATA.ids if before.answers()[key] != after.answers()[key]] != []
        )
        right, were_right = set(where(after, "exact")), set(where(before, "exact"))
        note = f"{len(right - were_right)} fixed, {len(were_right - right)} broken"
        expect(page.locator(".note")).to_contain_text(note)


def test_two_models_side_by_side(show):
    page = show(DATA, SYSTEMS)
    page.get_by_label("Compare with").select_option(label="second")
    ours, theirs = FIRST.answers(), SECOND.answers()
    differing = [key for key in DATA.ids if normalise(ours[key]) != normalise(theirs[key])]
    assert listed(page) == differing
    rows = [(row["id"], row["answer"], row["other_answer"]) for row in exported(page)]
    assert rows == [(key, ours[key], theirs[key]) for key in differing]
    names = page.locator(".card").first.locator(".verdict .line .label")
    expect(names).to_have_text(["first", "second"])
    choose_model(page, "second")
    expect(names).to_have_text(["second", "first"])
    page.get_by_label("Compare with").select_option(label="nothing")
    expect(page.locator("[data-key=errors]")).to_have_attribute("aria-pressed", "true")


def test_an_ensemble_shows_each_members_vote(show):
    page = show(DATA, SYSTEMS["vote"])
    page.click("[data-key=all]")
    for key in DATA.ids[:10]:
        votes = page.locator(f"[data-id={key}] .vote").evaluate_all(
            "votes => votes.map(vote => [...vote.childNodes].map(node => node.textContent))"
        )
        shown = {name: (mark, text) for mark, text, names in votes for name in names.split(", ")}
        assert shown == {
            name: ("✓" if key in where(member, "exact") else "✗", member.answers()[key] or "abstain")
            for name, member in SYSTEMS["vote"].members.items()
        }


def test_without_scores_the_slider_is_off_and_the_text_is_found(show):
    context = "😀 Someone saw one cat. Later one dog came."
    gold = qa.Gold("dog", context.index("dog"))
    data = qa.Dataset(qa.Example(key, "", "Who?", context, (gold, qa.Gold("wolf", None))) for key in "ab")
    page = show(data, qa.Predictions({"a": (qa.Span("one"),), "b": (qa.Span("a fox"),)}))
    expect(page.get_by_role("slider")).to_be_disabled()
    before = page.locator("mark.predicted").evaluate("mark => mark.previousSibling.textContent")
    assert before == "😀 Someone saw one cat. Later "
    expect(page.locator("[data-id=b] .answer")).to_have_text("a fox (not in the passage)")


def test_text_shows_literally_and_nothing_is_fetched(show, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    show(*awkward(), title=NAME)
    check_awkward_text(page)
    assert page.title() == NAME
    assert set(requests) <= {page.url}  # Firefox doesn't report the file itself


def test_a_long_passage_shows_the_neighbourhood_of_its_spans(show):
    context = "😀" * 20_000 + "Mira" + "😀" * 27_000 + " and so on" * 2_000 + " Tom."
    data = qa.Dataset([qa.Example("a", "", "Who?", context, (qa.Gold("Mira", 20_000),))])
    page = show(data, qa.Predictions({"a": (span(context, "Tom"),)}, {"a": 1.0}))
    passage = page.locator(".passage")
    assert len(passage.text_content()) < 1000
    assert passage.evaluate("passage => passage.textContent.isWellFormed()")
    assert page.locator("mark.gold, mark.withheld").all_text_contents() == ["Mira", "Tom"]
    page.get_by_text("Whole passage").click()
    assert passage.text_content() == context + "Show less"


def test_the_export_holds_no_formula(show):
    formulas = ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", " =1", "＝1"]
    texts = [*formulas, 'He said "no",\nthen 🎉']
    data = qa.Dataset(qa.Example(text, text, text, text, (qa.Gold(text, 0),)) for text in texts)
    predictions = qa.Predictions({text: (qa.Span(text),) for text in texts}, dict.fromkeys(texts, -0.5))
    page = show(data, {"=model": predictions})
    page.click("[data-key=all]")
    rows = exported(page)
    for column in ("id", "title", "question", "gold", "answer", "best_span"):
        assert [row[column] for row in rows] == [f"'{text}" for text in formulas] + texts[-1:]
    assert {(row["model"], row["margin"], row["outcome"]) for row in rows} == {("'=model", "-0.5", "correct")}


def test_the_keyboard_alone_is_enough(show):
    page = show(DATA, SYSTEMS)

    def tab_to(selector):
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to(".slider")
    page.keyboard.press("ArrowRight")
    assert 0 < shown_threshold(page) < 0.2
    page.keyboard.press("End")
    check_figures(page, DATA, FIRST.at(math.inf))
    tab_to(".error.type2")
    page.keyboard.press("Enter")
    expect(page.locator(".error.type2")).to_be_focused()
    page.keyboard.press("n")
    expect(page.get_by_role("status")).to_have_text("11–20 of 20")
    page.keyboard.press("p")
    expect(page.get_by_role("status")).to_have_text("1–10 of 20")
    page.keyboard.type("/sank q59")
    assert listed(page) == ["q59"]


def test_keys_work_at_once(show):
    page = show(DATA, SYSTEMS)
    page.keyboard.press("n")
    expect(page.get_by_role("status")).to_contain_text("11–20")
    page.keyboard.type("/pn")
    expect(page.get_by_label("Search")).to_have_value("pn")


def test_the_address_keeps_the_state(show):
    page = show(DATA, SYSTEMS)
    choose_model(page, "second")
    type_threshold(page, -1.7027)
    page.get_by_label("Compare with").select_option(label="vote")
    page.click("[data-key=all]")
    page.get_by_label("Slice by").select_option(label="Article")
    page.locator(".slice", has_text="Log 1").click()
    page.get_by_label("Search").fill("port alder")
    page.get_by_label("Order").select_option("low")
    page.get_by_label("Next page").click()
    page.wait_for_function("() => location.hash.includes('page=1')")
    shown = page.locator(".card").evaluate_all("cards => cards.map(card => card.dataset.id)")
    page.reload()
    check_figures(page, DATA, SECOND.at(-1.7027))
    expect(page.get_by_role("status")).to_have_text("11–15 of 15")
    expect(page.get_by_label("Search")).to_have_value("port alder")
    expect(page.locator(".compared b")).to_have_text(["second", "vote"])
    assert listed(page) == shown

    nonsense = "model=x&thresholds=a_2_3_4_5&other=9&list=constructor&kind=-1&order=%&page=1e9"
    page.evaluate("address => { location.hash = address }", nonsense)  # as when a link is pasted
    check_figures(page, DATA, FIRST)
    expect(page.get_by_role("status")).to_contain_text("1–10")


def test_themes(show):
    page = show(DATA, SYSTEMS)
    explorer = page.locator(".qa-explorer")
    expect(explorer).to_have_css("background-color", "rgb(255, 255, 255)")
    prefer_dark(page)
    expect(explorer).to_have_css("background-color", "rgb(22, 24, 29)")
    page.get_by_label("Light or dark").click()
    expect(explorer).to_have_css("background-color", "rgb(255, 255, 255)")


def test_the_theme_button_and_a_narrow_window(show):
    page = show(DATA, SYSTEMS)
    explorer = page.locator(".qa-explorer")
    page.get_by_label("Light or dark").click()
    expect(explorer).to_have_css("background-color", "rgb(22, 24, 29)")
    page.get_by_label("Compare with").select_option(label="vote")
    page.set_viewport_size({"width": 340, "height": 700})
    width = page.evaluate("document.documentElement.clientWidth")  # less Firefox's scroll bar
    expect(page.locator(".chart svg")).to_have_attribute("width", str(width - 32))
    assert explorer.evaluate("explorer => explorer.scrollWidth") == width <= 340


def test_the_page_keeps_its_state_and_fills_a_frame(page, tmp_path):
    explorer = qa.explore(DATA, SYSTEMS)
    explorer.model, explorer.threshold = "second", -1.25
    outer = tmp_path / "notebook.html"
    outer.write_text(
        f'<iframe width=1050 height=850 srcdoc="{html.escape(explorer.html())}"></iframe>', "utf-8-sig"
    )
    page.goto(outer.as_uri())
    frame = page.frame_locator("iframe")
    check_figures(frame, DATA, SECOND.at(-1.25))
    frame.get_by_role("slider").press("Home")
    check_figures(frame, DATA, SECOND.at(-math.inf))
    assert frame.locator("html").evaluate("page => page.scrollHeight") == 850


@pytest.mark.parametrize("margins", [[1e4, 1e4], [0.0, 0.0], [1e-9, 2e-9], [-1e30, 5.0], [0.1, 0.1 + 1e-16]])
def test_odd_margins_still_give_a_plot(show, margins):
    data = DATA.subset(["q0", "q2"])
    spans = {key: () if margins[0] == 1e4 else FIRST.spans[key] for key in data.ids}
    predictions = qa.Predictions(spans, dict(zip(data.ids, margins, strict=True)), math.inf)
    page = show(data, predictions)
    check_figures(page, data, predictions)
    assert "NaN" not in page.locator(".chart svg").inner_html()


def test_the_figures_are_evaluates_on_squad(show, shared, squad_dev):
    folder = shared / "predictions"
    predictions = qa.load_predictions(folder / "roberta.json", null_odds=folder / "roberta.null_odds.json")
    page = show(squad_dev, predictions)
    for threshold in (-3.7, 0.0):
        type_threshold(page, threshold)
        check_figures(page, squad_dev, predictions.at(threshold))
