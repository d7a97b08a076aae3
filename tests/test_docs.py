"""The docs' Python examples run, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

import qa_lib as qa
from tests.folders import write_folder

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.filterwarnings("ignore:These .* questions can't support")
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, demo, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_folder(tmp_path / "papers")
    data = demo[1]
    preds, other = (qa.Reader.load(tiny["roberta"], max_answer=length).predict(data) for length in (3, 30))
    namespace = {"qa": qa, "data": data, "preds": preds, "other": other}
    code = "\n".join(examples(page))
    for name, stand_in in {
        "deepset/roberta-base-squad2": "roberta",
        "google-bert/bert-base-uncased": "bert",
        "google/flan-t5-small": "t5",
    }.items():
        code = code.replace(name, tiny[stand_in])
    exec(code, namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
