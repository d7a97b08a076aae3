import json
import math
import os
import resource
import shutil
from pathlib import Path

import pytest
import torch
import transformers

import qa_lib as qa
from qa_lib import folders
from qa_lib.errors import UnavailableError
from qa_lib.models.model import Model

QUESTION, CONTEXT = "Who built the ship?", "Mira built the ship in 1856, and Tom sold it."


@pytest.fixture(scope="module")
def reader(tiny):
    return qa.Reader.load(tiny["roberta"], precision="fp32")


def our_logits(model, question, context):
    ((_, logits),) = model.logits(model.cut(qa.Dataset([qa.Example("q", "", question, context)])))
    return torch.from_numpy(logits[0])


def plain_logits(folder):
    """[CLS] and the context's tokens, through nothing but transformers."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(folder)
    inputs = tokenizer(QUESTION, CONTEXT, return_tensors="pt", return_token_type_ids=True)
    output = model(**inputs)
    kept = [0] + [index for index, side in enumerate(inputs.sequence_ids()) if side == 1]
    return torch.stack([output.start_logits, output.end_logits], -1)[0, kept]


def test_a_checkpoint_gives_the_logits_of_plain_transformers(reader, tiny):
    torch.testing.assert_close(our_logits(reader.model, QUESTION, CONTEXT), plain_logits(tiny["roberta"]))


def test_a_trained_linear_reader_loads_in_plain_transformers(tiny, few, tmp_path):
    run = qa.train(qa.configure(tiny["bert"], epochs=1, precision="fp32"), few, few)
    run.reader.save(tmp_path / "reader")
    torch.testing.assert_close(
        our_logits(run.reader.model, QUESTION, CONTEXT), plain_logits(tmp_path / "reader")
    )


@pytest.mark.parametrize("threshold", [-math.inf, -0.5, math.inf])
def test_a_saved_reader_keeps_its_threshold_and_answers(reader, few, tmp_path, threshold):
    reader.at(threshold).save(tmp_path / "reader")
    loaded = qa.Reader.load(tmp_path / "reader")
    assert (loaded.threshold, reader.threshold) == (threshold, 0)
    assert loaded.predict(few) == reader.predict(few).at(threshold)
    assert [loaded(each.question, each.context).text for each in few] == list(
        loaded.predict(few).answers().values()
    )


def test_lists_and_top_k(reader):
    always = reader.at(math.inf)
    single = always(question=QUESTION, context=CONTEXT)
    assert single.text == CONTEXT[single.start : single.end] != ""
    assert [each.text for each in always([QUESTION, QUESTION], CONTEXT)] == [single.text] * 2
    assert [each.text for each in always(QUESTION, [CONTEXT, ""])] == [single.text, ""]
    assert always([], []) == []
    ranked = always(QUESTION, CONTEXT, top_k=8)
    assert ranked[0] == single
    assert len({(each.start, each.end) for each in ranked}) == 8
    assert [each.score for each in ranked] == sorted((each.score for each in ranked), reverse=True)
    assert [each.text for each in reader.at(-math.inf)(QUESTION, CONTEXT, top_k=2)] == ["", single.text]


@pytest.mark.filterwarnings("ignore:.*only their end")
def test_a_long_question_and_a_long_document_are_answered(reader):
    document = CONTEXT * 300
    answer = reader.at(math.inf)("why " * 500, document)
    assert answer.text == document[answer.start : answer.end] != ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a", "b"], ["x"] * 3), "2 questions, but 3 contexts"),
        ((None, "x"), "must be text"),
        (("a", b"x"), "must be text"),
        (("a", "x\ud800"), "surrogate"),
        (("a", "x", 0), "top_k"),
        (("a", "x" * 10_000_001), "10,000,000 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_questions_are_refused(reader, arguments, message):
    with pytest.raises(qa.InputError, match=message):
        reader(*arguments)


def test_an_untrained_head_never_predicts(tiny, tmp_path):
    with pytest.raises(qa.InputError, match="no trained question-answering head"):
        qa.Reader.load(tiny["bert"])
    folder = shutil.copytree(tiny["bert"], tmp_path / "claims-a-head")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"architectures": ["BertForQuestionAnswering"]}))
    with pytest.raises(qa.InputError, match="no trained question-answering head"):
        qa.Reader.load(folder)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(UnavailableError, match="nowhere"):
        qa.Reader.load(tmp_path / "nowhere")


def test_saving_replaces_a_reader_but_nothing_else(reader, tmp_path):
    reader.save(tmp_path)
    reader.at(2.0).save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(qa.InputError, match=r"notes\.txt"):
        reader.save(tmp_path)
    assert (qa.Reader.load(tmp_path).threshold, (tmp_path / "notes.txt").read_text()) == (2.0, "mine")


@pytest.mark.parametrize("name", ["model.safetensors", "reader.safetensors", "tokenizer.json", "reader.json"])
def test_a_damaged_reader_is_reported(reader, tmp_path, name):
    reader.save(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-9] + b"123456789")
    with pytest.raises(qa.InputError, match="damaged"):
        qa.Reader.load(tmp_path)


@pytest.mark.parametrize("stored_format", [1, 2])
@pytest.mark.parametrize(
    "edit",
    [
        lambda manifest: manifest.pop("threshold"),
        lambda manifest: manifest.update(threshold="high"),
        lambda manifest: manifest.update(files={}),
        lambda manifest: manifest["config"].pop("window"),
        lambda manifest: manifest["files"].update({"../elsewhere": "0"}),
    ],
)
def test_an_edited_manifest_is_reported(reader, tmp_path, edit, stored_format):
    if stored_format == 1:
        shutil.copytree(Path(__file__).parents[1] / "training/stored/format-1-bert/reader", tmp_path / "r")
    else:
        reader.save(tmp_path / "r")
    edit(manifest := json.loads((tmp_path / "r" / "reader.json").read_text()))
    (tmp_path / "r" / "reader.json").write_text(json.dumps(manifest))
    with pytest.raises(qa.InputError, match="damaged"):
        qa.Reader.load(tmp_path / "r")


def test_a_changed_threshold_is_reported(reader, tmp_path):
    reader.save(tmp_path)
    (path := tmp_path / "reader.json").write_text(path.read_text().replace('old": "0.0"', 'old": "9.0"'))
    with pytest.raises(qa.InputError, match=r"reader\.json has changed"):
        qa.Reader.load(tmp_path)


def test_a_kill_at_any_step_of_a_save_leaves_a_whole_reader(reader, tmp_path, monkeypatch):
    """The folder is copied as it is before each change to it, which is what a kill then would leave."""
    folder, moments = tmp_path / "reader", []
    reader.save(folder)

    def watched(change):
        def changed(*arguments, **options):
            moments.append(shutil.copytree(folder, tmp_path / str(len(moments))))
            return change(*arguments, **options)

        return changed

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "unlink"):
            patch.setattr(os, name, watched(getattr(os, name)))
        reader.at(1.0).save(folder)
    thresholds = [qa.Reader.load(each).threshold for each in moments]
    assert thresholds == sorted(thresholds) and set(thresholds) == {0, 1}
    for each in moments:
        reader.at(2.0).save(each)
        assert folders.open_folder(each, "reader")["threshold"] == "2.0"


def test_saving_into_the_current_folder_keeps_it_and_gives_all_files_one_mode(reader, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for threshold in (1.0, 2.0):
        reader.at(threshold).save(".")
        assert (Path.cwd(), qa.Reader.load(".").threshold) == (tmp_path, threshold)
    assert len({path.stat().st_mode for path in tmp_path.glob("[!.]*")}) == 1


def test_a_loaded_reader_no_longer_depends_on_its_files(reader, tmp_path):
    reader.save(tmp_path)
    loaded, weights = qa.Reader.load(tmp_path), tmp_path / "model.safetensors"
    before = loaded(QUESTION, CONTEXT)
    with weights.open("r+b") as file:
        file.write(bytes(weights.stat().st_size))
    assert loaded(QUESTION, CONTEXT) == before


def test_a_full_disk_is_named_and_keeps_the_earlier_reader(reader, tmp_path):
    reader.save(tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(qa.InputError, match=r"can't be written.*Free some space"):
            reader.at(1.0).save(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert qa.Reader.load(tmp_path).threshold == 0


@pytest.mark.parametrize("family", ["gpt1", "gpt2"])
@pytest.mark.parametrize(("slot", "sees_the_input"), [("last", True), ("first", False)])
def test_only_the_last_slot_of_a_gpt_sees_the_input(tiny, few, family, slot, sees_the_input):
    model = Model.create(qa.configure(tiny[family], null_slot=slot, precision="fp32"), few)
    nulls = [our_logits(model, QUESTION, context)[0] for context in (CONTEXT, "The town is quiet.")]
    assert torch.allclose(*nulls, atol=1e-5) != sees_the_input


def test_lower_layers_can_be_frozen(tiny, few):
    model = Model.create(qa.configure(tiny["bert"], frozen_layers=1), few)
    trainable = [name for name, weight in model.embedder.named_parameters() if weight.requires_grad]
    assert trainable
    assert all(".layer.1." in name for name in trainable)
