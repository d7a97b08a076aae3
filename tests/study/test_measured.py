import pandas as pd
import pytest

import qa_lib as qa
from qa_lib.study import measured
from qa_lib.study.places import NOTEBOOKS
from tests.folders import searched


def test_rows_hold_no_text_and_give_the_answers_back(tmp_path):
    data, predictions = searched(tmp_path / "papers")
    rows = measured.rows_of(data, {"a": predictions, "silent": predictions.at(-99)})
    assert (
        "Mira" not in rows.to_csv()
        and rows[rows.name == "a"].f1.mean() == qa.evaluate(data, predictions)["f1"]
    )
    again = measured.systems_in(rows, data)
    assert (again["a"].answers(), again["a"].searches) == (predictions.answers(), predictions.searches)
    assert measured.gain_of(rows[rows.name == "a"], rows[rows.name == "silent"], "f1").gain.mean == 25
    with pytest.raises(qa.InputError, match="none of the questions"):
        measured.systems_in(rows, qa.Dataset(each._replace(question="Other?") for each in data))


def test_a_gain_that_a_seed_can_bring_is_unclear():
    def rows(*scores):
        return pd.DataFrame(
            {"name": str(f1), "id": n, "article": n % 20, "f1": f1} for f1 in scores for n in range(900)
        )

    assert measured.gain_of(rows(52, 54), rows(50), "f1").verdict == "holds"
    assert measured.gain_of(rows(51, 55), rows(50), "f1").verdict == "no clear difference"
    assert measured.gain_of(rows(51), rows(50), "f1", luck=2).verdict == "no clear difference"


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("measured/robustness/*")), ids=lambda path: path.stem)
def test_the_published_scores_on_reviews_follow_from_their_offsets(shared, path):
    rows = pd.read_parquet(path).query("set == 'squadshifts-amazon'")
    data = qa.load_squad(shared / "shifts" / "squadshifts-amazon.json.gz").sample(1500)
    found = qa.compare(data, measured.systems_in(rows, data)).iloc[0]
    assert (found.f1, found.span_f1) == pytest.approx((rows.f1.mean(), rows.span_f1.mean()))


@pytest.mark.filterwarnings("ignore:.*had a wrong offset")
def test_the_published_scores_on_long_documents_follow_from_their_offsets(shared):
    rows = pd.read_parquet(NOTEBOOKS / "measured" / "long_documents" / "scores.parquet")
    rows = rows[rows.name == "all of its article"]
    data = qa.load_squad(shared / "wild" / "covid-qa.json").sample(300)
    (system,) = measured.systems_in(rows, data).values()
    assert qa.evaluate(data, system)["f1"] == pytest.approx(rows.f1.mean())
