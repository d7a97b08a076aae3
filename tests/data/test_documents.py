import pickle
import unicodedata
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import qa_lib as qa
from qa_lib.data import documents as module
from qa_lib.data.extraction import _unwrapped
from qa_lib.data.ranking import SIZE, passages_of
from qa_lib.data.sources import for_training
from tests.folders import FILLER, TEXTS, write_docx, write_folder, write_pdf


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "papers")


@pytest.fixture
def labels(folder, tmp_path):
    def labels(text, name="labels.csv"):
        (tmp_path / name).write_text(text)
        return qa.load_squad(tmp_path / name, documents=qa.load_documents(folder))

    return labels


def test_each_kind_of_file_is_read_and_the_others_are_named(folder):
    write_pdf(folder / "Report.PDF", "The bridge was", "built in 1902.")
    write_pdf(folder / "scan.pdf")
    write_docx(folder / "memo.docx", "Call snake_case at 5 * 3.")
    page = "<meta charset=utf-8><script>hidden()</script><p>Tea &amp; <a href='x'>café</a> a_b</p>"
    bad = {"broken.pdf": b"%PDF-1.4 no", "old.txt": "é".encode("cp1252"), "wide.txt": "a".encode("utf-16-le")}
    write_folder(folder, {"page.html": page, "photo.png": b"", ".git/a.txt": "x", "~$memo.docx": "x", **bad})
    with pytest.warns(UserWarning, match=r"5 file\(s\) of papers are skipped.*'scan.pdf': it has no text"):
        documents = qa.load_documents(folder)
    assert {name: text.strip() for name, text in documents.items() if name not in TEXTS} == {
        "Report.PDF": "The bridge was built in 1902.",
        "memo.docx": "Call snake_case at 5 * 3.",
        "page.html": "Tea & café a_b",
    }
    assert dict(documents).items() >= TEXTS.items()
    assert documents.skipped.keys() == {"scan.pdf", "photo.png", *bad}
    assert list(qa.load_documents(folder / "bakery.txt")) == ["bakery.txt"]


def test_a_hyphen_at_the_end_of_a_line_stays_only_in_a_compound():
    assert _unwrapped("An infec\x02tion, a high\x02risk\r\none.\r\n\r\nHigh.") == (
        "An infection, a high-risk one.\r\n\r\nHigh."
    )


def test_a_wrong_empty_or_huge_folder_is_refused(folder, tmp_path, monkeypatch):
    with pytest.raises(qa.InputError, match=r"no folder of documents named .*nowhere"):
        qa.load_documents(tmp_path / "nowhere")
    with pytest.raises(qa.InputError, match=r"no document to read.*'blank.txt'"):
        qa.load_documents(write_folder(tmp_path / "empty", {"blank.txt": " "}))
    monkeypatch.setattr(module, "MOST_FILES", 2)
    with pytest.raises(qa.InputError, match="limit of 2 files"):
        qa.load_documents(folder)


def test_only_a_changed_file_is_read_again_and_no_old_text_is_kept(folder, cache, monkeypatch):
    before, read, text_of = qa.load_documents(folder), [], module.text_of
    monkeypatch.setattr(module, "text_of", lambda path: read.append(path.name) or text_of(path))
    assert dict(pickle.loads(pickle.dumps(before))) == TEXTS and not read
    (folder / "otters.txt").unlink()
    after = qa.load_documents(write_folder(folder, {"bakery.txt": "The bakery opens at dusk."}))
    assert read == ["bakery.txt"] and not after.rank("otter dawn", 5)
    assert [each.text(each.rank("bakery", 1)[0])[-5:] for each in (before, after)] == ["dawn.", "dusk."]
    assert not any(b"Mira" in path.read_bytes() for path in cache.rglob("*") if path.is_file())


@given(
    st.lists(st.tuples(st.sampled_from(["word ", "x", "猫", "。", ". ", "\n\n", "🚤"]), st.integers(1, 600)))
)
def test_passages_cover_the_text_and_overlap(runs):
    text = "".join(piece * count for piece, count in runs)
    passages = list(passages_of("a", text))
    assert (passages[0].start, passages[-1].end) == (0, len(text))
    assert all(a.start < b.start < a.end < b.end for a, b in pairwise(passages))
    assert max(end - start for _, start, end in passages) <= SIZE


@pytest.mark.parametrize(
    ("question", "sentence"),
    [
        ("猫はどこで寝た？", "猫が庭で寝ました。"),
        ("谁建造了大桥？", "这座大桥是米拉建造的。"),
        ("ใครสร้างสะพาน", "มิราเป็นผู้สร้างสะพานแห่งนี้"),
        ("다리를 누가?", "다리는 미라가 지었다."),
        ("Кто строитель?", "Строителем была Мира."),
        ('CAFÉ" OR (source:*', unicodedata.normalize("NFD", "The café is shut.")),
    ],
)
def test_ranking_finds_words_in_any_script(tmp_path, question, sentence):
    others = {"b.txt": "今日は雨です。天气很好。วันนี้ฝนตก 날씨가 좋다. Дождь.", "c.txt": FILLER}
    documents = qa.load_documents(write_folder(tmp_path, {"z.txt": f"{FILLER}{sentence}", **others}))
    assert sentence in documents.text(documents.rank(question, 1)[0])


@pytest.mark.parametrize("column", ["file", "File name", "Source", "context"])
@pytest.mark.parametrize("name", ["deep/boats.md", "BOATS.MD", "boats", r"C:\papers\deep\boats.md"])
def test_a_row_names_its_file_as_people_do(labels, column, name):
    data = labels(f"question;{column};answer\nWho won?;{name};Tom\nWho won the otter race?;;Mira\n")
    assert list(data.files.values()) == ["deep/boats.md", ""]
    for example, source in zip(data, ["deep/boats.md", "otters.txt"], strict=True):
        (text, start), context = example.answers[0], example.context
        assert (example.title, context) == (source, TEXTS[source]) and context.startswith(text, start)


def test_a_name_that_fits_no_file_or_several_is_refused(labels, folder):
    write_folder(folder, {"old/boats.md": "Boats."})
    for name, cause in ("oters.txt", "line 2.*Did you mean 'otters.txt'"), ("boats.md", "could be any of"):
        with pytest.raises(qa.InputError, match=cause):
            labels(f"question,file,answer\nWho won?,{name},Tom\n")


def test_saved_questions_are_searched_as_before(labels, tmp_path):
    data = labels("question,file,answer\nWho won?,otters,Mira\nWho won the boat race?,,Tom\nWhy?,,\n")
    again = qa.load_squad(data.save(tmp_path / "fixed.json"), documents=data.origin.documents)
    assert (again.examples, again.files) == (data.examples, data.files)


def test_training_gets_short_passages_and_one_that_holds_the_answer(labels):
    passages = for_training(labels("question,answer\nWhen does the bakery open?,Mira\n"))
    assert all(len(each.context) <= SIZE for each in passages) and not passages[0].answers
    assert all(bool(each.answers) == ("Mira" in each.context) for each in passages)
    assert any(each.answers for each in passages)
