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


@pytest.mark.filterwarnings("ignore:.*had a wrong offset")
def test_the_published_scores_on_long_documents_follow_from_their_offsets(shared):
    rows = pd.read_parquet(NOTEBOOKS / "measured" / "long_documents.parquet")
    rows = rows[rows.name == "all of its article"]
    data = qa.load_squad(shared / "wild" / "covid-qa.json").sample(300)
    (system,) = measured.systems_in(rows, data).values()
    assert qa.evaluate(data, system)["f1"] == pytest.approx(rows.f1.mean())
