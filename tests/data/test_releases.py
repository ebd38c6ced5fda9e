"""Converting a release from an archive, a folder or a server on this machine."""

import hashlib
import json
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from tabenc.config.sources import Archive, Dataset
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Selection, Table
from tabenc.data.datasets import release
from tabenc.data.datasets.convert import convert
from tabenc.data.datasets.download import download
from tabenc.data.examples import read_examples
from tabenc.data.prepare import prepare

SPLITS = ("train", "dev", "test")
COUNTS = dict.fromkeys(SPLITS, 1)
TABLE = Table(["city", "n"], [["Oslo", "1.50"]])
EXAMPLE = Example("wikisql-dev-0", TABLE, "Where?", ["Oslo"], selection=Selection("none", 0, (0,)))


@pytest.fixture
def folder(tmp_path):
    data = tmp_path / "release/data"
    data.mkdir(parents=True)
    table = (
        '{"id": "t", "header": ["city", "n"], "types": ["text", "real"], "rows": [["Oslo", 1.50]]}'
    )
    sql = {"sel": 0, "agg": 0, "conds": [[1, 0, 1.5]]}
    for split in SPLITS:
        (data / f"{split}.tables.jsonl").write_text(table)
        (data / f"{split}.jsonl").write_text(
            json.dumps({"table_id": "t", "question": "Where?", "sql": sql})
        )
    return data.parent


@pytest.fixture
def archive(folder):
    return Path(shutil.make_archive(folder.parent / "data", "bztar", folder))


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/moved":
            self.send_response(302)
            self.send_header("Location", "/data.tar.bz2")
            self.end_headers()
        elif self.path == "/cut":
            self.send_response(200)
            self.send_header("Content-Length", "1000")
            self.end_headers()
            self.wfile.write(b"BZh")
        else:
            super().do_GET()


@pytest.fixture
def server(archive, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=archive.parent)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def checksum(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize("kind", ["folder", "inner folder", "zip", "bztar", "gztar"])
def test_any_packing_gives_the_same_examples(tmp_path, folder, kind):
    folders = {"folder": folder, "inner folder": folder / "data"}
    location = folders.get(kind) or shutil.make_archive(tmp_path / "packed", kind, folder)
    assert convert("wikisql", Archive(location=str(location)), tmp_path / "out") == COUNTS
    assert read_examples(tmp_path / "out/dev.jsonl") == [EXAMPLE]


def test_a_study_prepares_one_split(tmp_path, archive):
    source = Dataset(dataset="wikisql", split="dev")
    prepare(source, tmp_path / "dev.jsonl.gz", Archive(location=str(archive)))
    assert read_examples(tmp_path / "dev.jsonl.gz") == [EXAMPLE]
    with pytest.raises(TabencError, match=f"its sha256 is {checksum(archive)}"):
        prepare(source, tmp_path / "other.jsonl", Archive(location=str(archive), sha256="0" * 64))


def test_a_small_wtq_release(tmp_path, caplog):
    head = "id\tutterance\tcontext\ttargetValue\n"
    files = {
        "data/random-split-1-train.tsv": head + "nt-0\twho?\tcsv/200-csv/0.csv\ta\\pb|c\n",
        "data/random-split-1-dev.tsv": head + "nt-1\twho?\tcsv/200-csv/0.csv\tc\n",
        "data/pristine-unseen-tables.tsv": head + "nu-0\twhen?\tcsv/200-csv/0.csv\tMay 1\n",
        "tagged/data/pristine-unseen-tables.tagged": "id\ttargetCanon\nnu-0\txxxx-05-01\n",
        "csv/200-csv/0.tsv": 'x\t\tx\n"a\\pb\t\t1\\n2\n',
    }
    for name, text in files.items():
        (tmp_path / "wtq" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "wtq" / name).write_text(text)
    assert convert("wtq", Archive(location=str(tmp_path / "wtq")), tmp_path) == COUNTS
    table = Table(["x", "", "x"], [['"a|b', "", "1\n2"]])
    assert read_examples(tmp_path / "train.jsonl") == [Example("nt-0", table, "who?", ["a|b", "c"])]
    assert read_examples(tmp_path / "test.jsonl")[0].canon == ["xxxx-05-01"]
    assert "lacks canonical answers for dev" in caplog.text


def test_a_download_follows_a_redirect_and_records_its_checksum(tmp_path, archive, server):
    pinned = Archive(location=f"{server}/moved", sha256=checksum(archive).upper())
    assert convert("wikisql", pinned, tmp_path / "out") == COUNTS
    assert read_examples(tmp_path / "out/dev.jsonl") == [EXAMPLE]
    assert json.loads((tmp_path / "out/source.json").read_text())["sha256"] == checksum(archive)


@pytest.mark.parametrize(
    ("path", "sha256", "message"),
    [
        ("none.zip", None, "download failed .*404"),
        ("cut", None, "download failed"),
        ("", None, "not a zip or tar archive"),  # a web page
        ("data.tar.bz2", "0" * 64, "not the pinned 000"),
    ],
)
def test_a_failed_download_keeps_the_old_file(tmp_path, server, path, sha256, message):
    out = tmp_path / "downloads/archive"
    out.parent.mkdir()
    out.write_text("old")
    with pytest.raises(TabencError, match=message):
        download(Archive(location=f"{server}/{path}", sha256=sha256), out)
    assert [file.read_text() for file in out.parent.iterdir()] == ["old"]


def test_a_bad_release_is_named_and_writes_nothing(tmp_path, folder, archive, monkeypatch):
    def refused(location, message, dataset="wikisql", out=tmp_path / "out"):
        with pytest.raises(TabencError, match=message):
            convert(dataset, Archive(location=str(location)), out)
        assert not (tmp_path / "out").exists()

    refused(tmp_path / "none.zip", "no such archive or folder")
    refused(archive, "holds no data/random-split-1-train.tsv", dataset="wtq")
    refused(archive, "own files would be overwritten", out=folder / "data")
    archive.write_bytes(archive.read_bytes()[:-50])
    refused(archive, "download it again")
    (folder / "data/test.jsonl").write_text('{"table_id": "other"}')
    refused(folder, "data/test.jsonl, line 1: not a line of WikiSQL")
    (folder / "data/test.jsonl").unlink()
    refused(folder, "holds no data/test.jsonl")
    monkeypatch.setattr(release, "MAX_BYTES", 100)
    refused(folder, "unpacks to over")


def test_the_convert_command(tabenc, tmp_path, server):
    result = tabenc("convert", "WikiSQL", f"{server}/data.tar.bz2", "--out", "out", cwd=tmp_path)
    assert result.stdout.splitlines() == [f"out/{split}.jsonl: 1 examples" for split in SPLITS]
