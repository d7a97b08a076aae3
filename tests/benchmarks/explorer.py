"""The explorer's size and speed: python -m tests.benchmarks.explorer [SHARED_FOLDER]

Five systems on SQuAD's dev set, and on ten copies of it. Opening lasts until the first questions are painted.
A step lasts from the slider's input to the end of the next frame, with two systems side by side.
Then 100 questions on one passage of 2 MB, whose spans come with offsets and without.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import qa_lib as qa
from tests.explorer.chromium import chromium

NAMES = ["roberta", "xlnet", "bert", "nlnet", "bidaf-elmo"]
OPENED = """async () => {
    while (!document.querySelector(".card")) await new Promise(requestAnimationFrame);
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now();
}"""
STEPS = """async (slider) => {
    const times = [];
    for (let step = 0; step < 60; step++) {
        await new Promise(requestAnimationFrame);  // so that the wait for a frame isn't counted
        const start = performance.now();
        slider.value = Math.round((slider.max * step) / 60);
        slider.dispatchEvent(new Event("input"));
        await new Promise((done) => setTimeout(done));
        times.push(performance.now() - start);
    }
    return times;
}"""


def load(folder, name):
    odds = folder / f"{name}.null_odds.json"
    return qa.load_predictions(folder / f"{name}.json", null_odds=odds if odds.exists() else None)


def repeated(data, systems, times):
    """Copies with ids, passages and margins of their own, so that the explorer can share none of them."""
    copies = [(f"{example.id}{'-' * n}", example, n) for n in range(times) for example in data]
    examples = (example._replace(id=key, context=example.context + " " * n) for key, example, n in copies)
    return qa.Dataset(examples, data.name), {
        name: qa.Predictions(
            {key: each.spans[example.id] for key, example, _ in copies},
            each.margins and {key: each.margins[example.id] + n * 1e-4 for key, example, n in copies},
        )
        for name, each in systems.items()
    }


def measure(browser, data, systems, path):
    start = time.perf_counter()
    qa.explore(data, systems).save(path)
    built, openings = time.perf_counter() - start, []
    for _ in range(3):
        with browser.new_page(viewport={"width": 1100, "height": 900}) as page:
            page.goto(path.as_uri(), wait_until="commit")
            openings.append(page.evaluate(OPENED) / 1000)
            page.get_by_label("Compare with").select_option(label=NAMES[1])
            steps = page.get_by_role("slider").evaluate(STEPS)
    print(
        f"{len(data):,} questions: {path.stat().st_size / 1e6:.1f} MB, built in {built:.1f} s, "
        f"opens in {statistics.median(openings):.2f} s (median of 3), "
        f"a step takes {statistics.median(steps):.0f} ms (median; slowest {max(steps):.0f} ms)"
    )


def measure_a_book(browser, path):
    lines = [f"Zoë’s ship {n} left the port with a load of salt.\n" for n in range(40_000)]
    context, texts = "".join(lines), [f"ship {n}" for n in range(399, len(lines), 400)]
    golds = [qa.Gold(text, context.index(text)) for text in texts]
    data = qa.Dataset(qa.Example(gold.text, "", "Which ship?", context, (gold,)) for gold in golds)
    pairs = list(zip(texts, golds[1:] + golds[:1], strict=True))  # each answer is the next question's
    placed = {key: (qa.Span(text, start, start + len(text)),) * 4 for key, (text, start) in pairs}
    for name, spans in {"with": placed, "without": {key: (qa.Span(x.text),) for key, x in pairs}}.items():
        start = time.perf_counter()
        qa.explore(data, qa.Predictions(spans)).save(path)
        built = time.perf_counter() - start
        with browser.new_page() as page:
            page.goto(path.as_uri(), wait_until="commit")
            opened = page.evaluate(OPENED) / 1000
        print(f"One long passage, {name} offsets: built in {built:.2f} s, opens in {opened:.2f} s")


def main():
    shared = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[3] / "shared"
    data = qa.load_squad(shared / "squad" / "dev-v2.0.json")
    systems = {name: load(shared / "predictions", name) for name in NAMES}
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        for times in (1, 10):
            measure(browser, *repeated(data, systems, times), Path(folder) / "explorer.html")
        measure_a_book(browser, Path(folder) / "book.html")


if __name__ == "__main__":
    main()
