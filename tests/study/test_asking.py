"""From a folder and a table of questions to a saved reader, and from that to an answer."""

import json

import pytest

import qa_lib as qa
from qa_lib.study import own_data
from qa_lib.study.command import main
from qa_lib.study.depth import depths, fewest_good
from tests.folders import FILLER, rule_reader, write_folder, write_pdf


@pytest.fixture
def races(tmp_path, monkeypatch):
    """Each race has a file that names its winner, and one that shares more words with the question."""
    monkeypatch.chdir(tmp_path)
    texts = {
        f"result {n}.txt": f"Nobody had guessed that the race r{n} was won by Mira. {FILLER}"
        for n in range(30)
    }
    write_folder(tmp_path / "papers", texts | {f"poll {n}.txt": f"Who won r{n}? r{n}!" for n in range(30)})
    rows = "".join(f"Who was the race r{n} won by?,Mira\n" for n in range(30))
    (tmp_path / "labels.csv").write_text(f"question,answer\n{rows}")
    return qa.load_squad("labels.csv", documents=qa.load_documents("papers"))


def test_the_fewest_passages_that_lose_nothing_are_chosen_if_there_are_questions_enough(races):
    tried = list(depths(rule_reader(), races, choose=True))
    assert [each.span_f1 for each in tried] == [0, 100, 100, 100, 100, 100]
    assert fewest_good(tried).predictions == rule_reader(passages_read=2).predict(races)
    assert [each.passages for each in depths(rule_reader(), races.sample(29), choose=True)] == [5]


@pytest.mark.slow
def test_one_command_saves_a_reader_and_another_answers_with_its_source(
    races, run_all, tiny, tmp_path, capsys
):
    write_pdf(tmp_path / "papers" / "bridge.pdf", "The bridge was built in 1902.")
    write_pdf(tmp_path / "papers" / "scan.pdf")
    finished = run_all(
        "your_data", data=tmp_path / "labels.csv", documents=tmp_path / "papers", readers=tiny["roberta"]
    )
    assert finished.returncode == 0, finished.stderr[-3000:]
    (row,) = finished.rows.values()
    assert qa.Reader.load(row["saved"]).config.windows.passages_read == int(row["passages_read"])
    page = (finished.out / "your_data.html").read_text()
    assert all(each in page for each in ("What more reading buys", "scan.pdf", "That finds the right text"))
    assert main(["ask", row["saved"], "papers", "When, bridge?", "--threshold", "inf", "--json"]) == 0
    said = capsys.readouterr()
    answer = json.loads(said.out)
    assert answer["source"] == "bridge.pdf" and answer["text"] in answer["passage"] and "scan.pdf" in said.err


def test_the_command_prints_a_documents_text_as_text(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(qa.Reader, "load", lambda _: rule_reader())
    write_folder(tmp_path, {"a.txt": "\x1b[2J The race was\nwon by Mira."})
    assert [
        main(["ask", "any", str(tmp_path), each]) for each in ("Who was the race won by?", "Why?", " ")
    ] == [0, 0, 2]
    assert capsys.readouterr().out.splitlines() == [
        "Mira",
        "  in a.txt, characters 25 to 29",
        "  … \ufffd[2J The race was won by [Mira]. …",
        "No answer: the reader abstains.",
    ]


def test_a_student_learns_from_no_file_that_is_scored(races, tiny, monkeypatch):
    seen, train = [], own_data.train
    monkeypatch.setattr(
        own_data, "train", lambda *given, **more: seen.extend(given[1]) or train(*given, **more)
    )
    models = {"readers": tiny["roberta"], "student": tiny["bert"], "generator": tiny["t5"]}
    study = qa.OwnStudy(
        "your_data", {"data": "labels.csv", "documents": "papers", "generated_questions": 60, **models}
    )
    study.get_runs()
    assert len(seen) == 60 and not {each.title for each in seen} & {each.title for each in study.dev}
    assert study.records[f"{tiny['bert']}, taught"]["teacher"] == tiny["roberta"]
