import gzip
import hashlib
import json
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gensim import downloader
from gensim.models import KeyedVectors

import qa_lib as qa
from qa_lib.errors import UnavailableError
from qa_lib.models.embedders import vectors
from qa_lib.models.model import Model

ROWS = "the 0.5 1 -2\nzoë 1e-1 0 3\nship 4 5 6\n"
TABLE = [[0.5, 1, -2], [0.1, 0, 3], [4, 5, 6]]


def read(path, needed=()):
    words, table = vectors.read_vectors(path, set(needed))
    return words, pytest.approx(table)


@pytest.mark.parametrize(
    "text", [ROWS, "3 3\n" + ROWS, "\ufeff" + ROWS, ROWS.replace("\n", " \r\n\r\n"), ROWS.replace(" ", "\t")]
)
@pytest.mark.parametrize("zipped", [False, True])
def test_text_files(tmp_path, text, zipped):
    path = tmp_path / ("vectors.txt.gz" if zipped else "vectors.txt")
    path.write_bytes(gzip.compress(text.encode()) if zipped else text.encode())
    assert read(path) == (["the", "zoë", "ship"], np.array(TABLE))


@pytest.mark.parametrize("name", ["vectors.bin", "word2vec-news.gz"])
def test_binary_files(tmp_path, name):
    saved = KeyedVectors(3)
    saved.add_vectors(["the", "zoë", "ship"], TABLE)
    saved.save_word2vec_format(str(tmp_path / name), binary=True)
    assert read(tmp_path / name) == (["the", "zoë", "ship"], np.array(TABLE))


def test_a_word_may_hold_blanks(tmp_path):
    (tmp_path / "v").write_text(ROWS + ". . . 7 8 9\n")
    assert read(tmp_path / "v")[0][-1] == ". . ."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROWS + "oak 0.5\n", "line 4"),
        (ROWS + "oak 0.5 0.1 0.2 0.3\n", "line 4"),
        (ROWS + "oak 1 nan 2\n", "line 4"),
        (ROWS + "oak 1 x 2\n", "line 4"),
        ("3 3\noak 0.5\n" + ROWS, "line 2"),
        ("9 3\n" + ROWS, "3 of the 9"),
        ("", "line 1"),
    ],
)
def test_broken_files_are_refused(tmp_path, text, message):
    (tmp_path / "v").write_text(text)
    with pytest.raises(qa.InputError, match=message):
        read(tmp_path / "v")


def test_rare_words_are_kept_only_if_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "COMMONEST", 1)
    (tmp_path / "v").write_text(ROWS)
    assert read(tmp_path / "v", {"ship"}) == (["the", "ship"], np.array(TABLE)[[0, 2]])


def test_a_reader_knows_words_that_its_training_set_lacked(tiny, few, demo):
    run = qa.train(qa.configure("glove", vectors=tiny["glove"], epochs=1), few, demo[1])
    assert 50 < run.provenance["coverage"] < 100
    assert run.reader.model.embedder.facts(demo[0])["coverage"] > 99


def test_published_names_come_from_gensim(tiny, few, monkeypatch):
    monkeypatch.setattr(
        downloader, "load", lambda name, return_path: {"glove-twitter-25": tiny["glove"]}[name]
    )
    assert Model.create(qa.configure("glove", vectors="glove-twitter-25"), few).embedder.width == 24


def test_vectors_that_cannot_be_had_say_how_to_supply_them(few, monkeypatch):
    def offline(name, return_path):
        raise ValueError("unable to read local cache")

    monkeypatch.setattr(downloader, "load", offline)
    with pytest.raises(UnavailableError, match="-p glove FILE"):
        Model.create(qa.configure("glove"), few)
    with pytest.raises(qa.InputError, match="no such file"):
        Model.create(qa.configure("glove", vectors="glove.txt"), few)


def test_real_glove(shared, few):
    config = qa.configure("glove", vectors=shared / "vectors" / "glove.6B.50d.squad.txt.gz")
    assert Model.create(config, few).embedder.vectors.shape == (51_607 + 1, 50)


@pytest.mark.parametrize(("embedder", "library"), [("word2vec", "gensim.models"), ("elmo", "h5py")])
def test_a_library_that_this_python_lacks_is_named_with_the_remedy(
    tiny, few, cache, monkeypatch, embedder, library
):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(UnavailableError, match=f"needs {library.split('.')[0]}.*make study"):
        Model.create(qa.configure(embedder, vectors=tiny.get(embedder, "train")), few)
    assert Model.create(qa.configure("elmo", vectors="train"), few).embedder.width == 64


@pytest.fixture
def gensim_data(tmp_path, monkeypatch):
    """gensim's own downloader, on a folder in place of its site."""
    (site := tmp_path / "site" / "glove-tiny").mkdir(parents=True)
    (site / "__init__.py").touch()
    (site / "glove-tiny.gz").write_bytes(content := gzip.compress(ROWS.encode()))
    facts = {"file_name": "glove-tiny.gz", "parts": 1, "checksum": hashlib.md5(content).hexdigest()}
    (site.parent / "list.json").write_text(json.dumps({"corpora": {}, "models": {"glove-tiny": facts}}))
    monkeypatch.setattr(downloader, "BASE_DIR", str(tmp_path / "gensim-data"))
    monkeypatch.setattr(downloader, "DOWNLOAD_BASE_URL", site.parent.as_uri())
    monkeypatch.setattr(
        downloader._load_info, "__defaults__", ((site.parent / "list.json").as_uri(), "utf-8")
    )
    return site / "glove-tiny.gz"


def test_two_first_downloads_at_once_both_succeed(gensim_data):
    with ThreadPoolExecutor(4) as pool:
        paths = list(pool.map(vectors.download, ["glove-tiny"] * 4, ["glove"] * 4))
    assert [read(path)[0] for path in paths] == [["the", "zoë", "ship"]] * 4


def test_a_wrong_checksum_and_a_pickle_are_named(gensim_data):
    gensim_data.write_bytes(gzip.compress(pickle.dumps(TABLE)))
    with pytest.raises(UnavailableError, match=r"Checksum.*-p glove FILE"):
        vectors.download("glove-tiny", "glove")
    with pytest.raises(qa.InputError, match="it is a pickle"):
        read(gensim_data)
