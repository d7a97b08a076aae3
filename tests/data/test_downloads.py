import gzip
import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import qa_lib as qa
from qa_lib.data import downloads
from qa_lib.errors import UnavailableError

BODY = b'{"question": "Who won?", "context": "Mira won.", "answer": "Mira"}'


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(404 if "lost" in self.path else 200)
        self.send_header("Content-Length", str(len(self.server.body) + ("cut" in self.path)))
        self.end_headers()
        self.wfile.write(self.server.body)


@pytest.fixture
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.asked, server.url = BODY, [], f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("QA_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setattr(downloads, "SQUAD_URL", server.url)
        monkeypatch.setitem(downloads.SQUAD_SHA256, "dev", hashlib.sha256(BODY).hexdigest())
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_squad_is_downloaded_once_and_again_when_damaged(server, tmp_path):
    path = downloads.squad_file("dev")
    assert path.name == "dev-v2.0.json" and path.is_relative_to(tmp_path / "cache")
    assert downloads.squad_file("dev") == path and server.asked == ["/dev-v2.0.json"]
    path.write_text("damaged")
    assert downloads.squad_file("dev").read_bytes() == BODY


@pytest.mark.parametrize("name", downloads.TEST_SETS)
def test_a_test_set_is_kept_only_if_it_is_the_published_file(server, shared, name):
    url, sha256 = downloads.TEST_SETS[name]
    url = url.replace(downloads.GITHUB, server.url)
    with pytest.raises(UnavailableError, match="checksum is wrong"):
        downloads.fetch(url, sha256)
    copy = next(shared.glob(f"*/{name}.json*"))
    server.body = gzip.decompress(copy.read_bytes()) if copy.suffix == ".gz" else copy.read_bytes()
    assert downloads.fetch(url, sha256).read_bytes() == server.body


def test_a_wrong_checksum_says_how_else_to_get_the_data(server):
    with pytest.raises(UnavailableError, match=r"checksum is wrong.*--data DIR.*QA_DATA_DIR.*profile demo"):
        downloads.squad_file("train")


@pytest.mark.parametrize("name", ["lost.hdf5", "cut.hdf5"])
def test_a_failed_download_leaves_nothing_and_takes_a_copy_instead(server, tmp_path, name):
    with pytest.raises(UnavailableError, match=f"Could not download.*{name}") as failure:
        downloads.fetch(f"{server.url}/{name}")
    (folder,) = (tmp_path / "cache" / "downloads").iterdir()
    assert list(folder.iterdir()) == [] and str(folder / name) in str(failure.value)
    (folder / name).write_text("a copy")
    assert downloads.fetch(f"{server.url}/{name}").read_text() == "a copy"


def test_a_refused_download_closes_its_connection(server):
    with pytest.raises(UnavailableError) as failure:
        downloads.fetch(f"{server.url}/lost.hdf5")
    assert failure.value.__cause__.response.raw.closed


def test_one_name_at_two_addresses_is_two_files(server):
    assert downloads.fetch(f"{server.url}/a/weights") != downloads.fetch(f"{server.url}/b/weights")


def test_a_folder_replaces_the_download(server, tmp_path, monkeypatch):
    (tmp_path / "dev.csv").touch()
    assert downloads.squad_file("dev", tmp_path) == tmp_path / "dev.csv"
    monkeypatch.setenv("QA_DATA_DIR", str(tmp_path))
    assert downloads.squad_file("dev") == tmp_path / "dev.csv"
    with pytest.raises(qa.InputError, match=r"one train\* file, but has none"):
        downloads.squad_file("train")
    (tmp_path / "dev.json").touch()
    with pytest.raises(qa.InputError, match=r"has 'dev.csv', 'dev.json'"):
        downloads.squad_file("dev")
    with pytest.raises(qa.InputError, match="no such data folder"):
        downloads.squad_file("dev", tmp_path / "nowhere")
    assert server.asked == []
