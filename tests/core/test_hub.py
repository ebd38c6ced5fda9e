"""What is asked of the Hub, and what a user is told of its refusals, with a Hub on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import decoders
import huggingface_hub
import pytest

from tabenc.core import hub
from tabenc.core.errors import TabencError
from tabenc.core.files import read_json, write_json
from tabenc.tokens.chat import split_chat_template


@pytest.fixture
def asked(tmp_path, monkeypatch):
    """The paths that a Hub has been asked for. It refuses all, and `lab/gated` as a gated model."""
    paths = []

    class Refusing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            paths.append(self.path)
            self.send_response(401)
            self.send_header(
                "X-Error-Code", "GatedRepo" if "gated" in self.path else "RepoNotFound"
            )
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": False,
        }.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        yield paths
        server.shutdown()


@pytest.mark.parametrize(("model", "blames_the_name"), [("lab/gated", False), ("lab/typo", True)])
def test_a_refused_download_says_how_to_log_in(asked, model, blames_the_name):
    with pytest.raises(TabencError, match="hf auth login") as refusal:
        hub.weight_files(model)
    assert asked and ("the name" in str(refusal.value)) == blames_the_name


def test_a_cached_tokenizer_with_its_template_in_its_config_asks_for_nothing(asked, tmp_path):
    files = tmp_path / "models--lab--older/snapshots" / ("0" * 40)
    decoders.tokenizer().save_pretrained(files)
    (refs := files.parents[1] / "refs").mkdir()
    (refs / "main").write_text(files.name)
    (files / hub.CHAT_TEMPLATE).unlink()
    config = read_json(files / hub.TOKENIZER_CONFIG)
    write_json(files / hub.TOKENIZER_CONFIG, config | {"chat_template": decoders.CHAT})
    assert split_chat_template("lab/older")[1] == "<|end|>\n<|turn|>assistant\n"
    assert not asked
