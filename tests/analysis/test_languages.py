import unicodedata

import pandas as pd
import pytest

import qa_lib as qa
from qa_lib.analysis.slices import slices
from tests.explorer.samples import displayed


def one(context, question, answer, language=None):
    row = {"id": "q", "context": context, "question": question, "answer": answer}
    return qa.load_squad(pd.DataFrame([row]), language)


def scores(data, text):
    found = qa.evaluate(data, qa.Predictions({"q": (qa.Span(text),)}))
    return found["exact"], round(found["f1"], 2)


@pytest.mark.parametrize(
    ("language", "context", "question", "answer", "given", "expected"),
    [
        ("zh", "他在南方医院工作。", "他在哪里工作？", "南方医院", "南方医院。", (100, 100)),
        ("zh", "他在南方医院工作。", "他在哪里工作？", "南方医院", "在南方医院", (0, 88.89)),
        ("ko", "그는 서울에서 산다.", "어디에 사나요?", "서울", "서울에서", (0, 66.67)),
        ("de", "Sie schrieb „Der Fluss“.", "Was schrieb sie?", "Fluss", "„Der Fluss“", (100, 100)),
        (
            "de",
            "Er wohnt in Köln am Rhein.",
            "Wo wohnt er?",
            "Köln",
            unicodedata.normalize("NFD", "Köln"),
            (100, 100),
        ),
        ("es", "El niño vive en la ciudad.", "¿Dónde vive el niño?", "ciudad", "«la ciudad»", (100, 100)),
        ("ja", "猫は庭で寝た。", "猫はどこで寝た？", "庭", "庭で", (0, 66.67)),
        ("en", "She wrote “Rivers”.", "What did she write?", "Rivers", "“Rivers”", (0, 0)),
        ("en", "Mira won.", "Name one.", "Mira", "the Mira", (100, 100)),
    ],
)
def test_the_language_is_found_and_scored_by_its_rule(language, context, question, answer, given, expected):
    data = one(context, question, answer)
    assert (data.language, scores(data, given)) == (language, expected)


def test_a_given_language_wins_and_stays_with_a_subset():
    data = one("他在南方医院工作。", "他在哪里工作？", "南方医院", "EN-us").subset(["q"])
    assert (data.language, scores(data, "南方医院。")) == ("en", (0, 0))
    with pytest.raises(qa.InputError, match="must be a code, not 'German'"):
        one("Ja", "?", "Ja", "German")


def test_tables_name_the_rule_and_slices_suit_the_language(monkeypatch):
    data, given = one("他在南方医院工作。", "他在哪里工作？", "南方医院"), qa.Predictions({"q": ()})
    assert list(qa.compare(data, [given]).rule) == ["MLQA's rule for zh"]
    assert "rule for zh" in displayed(qa.explore(data, given), monkeypatch)[0]["text/html"]
    assert slices(data) == {
        "answer length": ["3–4 characters"],
        "context length": ["1–200 characters"],
        "article": ["passage 1"],
    }


@pytest.mark.filterwarnings("ignore")
def test_public_files(shared, squad_dev):
    found = {path.name.split(".")[1]: qa.load_squad(path).language for path in shared.glob("*/xquad.*")}
    assert found == {language: language for language in ("de", "en", "es", "ru", "ar", "th")}
    assert squad_dev.language == qa.load_squad(shared / "wild" / "covid-qa.json").language == "en"
