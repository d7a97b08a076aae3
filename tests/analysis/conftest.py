import numpy as np
import pytest

import qa_lib as qa

WORDS = ["oak", "elm", "fir", "ash", "yew", "bay", "box", "fig"]
CONTEXT = " ".join(WORDS)


@pytest.fixture(scope="session")
def build():
    """Data and predictions from rows of (gold texts, best span, margin)."""

    def build(rows, scores=True):
        data = qa.Dataset(
            qa.Example(str(n), f"t{n % 10}", "What?", CONTEXT, tuple(qa.Gold(text, None) for text in golds))
            for n, (golds, _, _) in enumerate(rows)
        )
        spans = {str(n): (qa.Span(text),) if text else () for n, (_, text, _) in enumerate(rows)}
        margins = {str(n): float(margin) for n, (_, _, margin) in enumerate(rows)}
        return data, qa.Predictions(spans, margins if scores else None)

    return build


@pytest.fixture(scope="session")
def trees(build):
    """600 questions in 10 articles; a third are unanswerable."""
    return build([([WORDS[n % 8]] if n % 3 else [], "", 0) for n in range(600)])[0]


@pytest.fixture(scope="session")
def system(trees):
    """Makes a noisy reader of `trees`, with five spans a question. Skill 0 guesses."""

    def system(skill, seed):
        random, spans, margins = np.random.default_rng(seed), {}, {}
        for example in trees:
            gold = example.answers[0].text if example.answers else ""
            *scores, null = (
                random.normal(size=9) + [skill * (word == gold) for word in [*WORDS, ""]]
            ).tolist()
            top = np.argsort(scores)[::-1][:5].tolist()
            spans[example.id] = tuple(qa.Span(WORDS[n], 4 * n, 4 * n + 3, scores[n]) for n in top)
            margins[example.id] = null - max(scores)
        return qa.Predictions(spans, margins)

    return system


@pytest.fixture(scope="session")
def leaderboard(shared):
    systems = {}
    for name in ("roberta", "xlnet", "bert", "nlnet", "bidaf-elmo"):
        path = shared / "predictions" / f"{name}.json"
        odds = path.with_suffix(".null_odds.json")
        systems[name] = qa.load_predictions(path, null_odds=odds if odds.exists() else None)
    return systems
