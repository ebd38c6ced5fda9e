"""Requests to a server: side by side, tried again, and never taken for a wrong answer."""

import time

import pytest
from chat_server import completion, serving

from tabenc.config.run import Model
from tabenc.config.server import Server
from tabenc.core.errors import TabencError
from tabenc.inference.requests import Replies
from tabenc.inference.server import ask_all


def ask(server, count=1, kept=None, **settings):
    kept = {} if kept is None else kept
    requests = {
        str(n): {"model": "m", "messages": [{"role": "user", "content": str(n)}]}
        for n in range(count)
    }
    ask_all(Server(url=server.url, name="m", **settings), requests, kept.__setitem__)
    return kept


def test_requests_run_side_by_side_up_to_the_concurrency():
    with serving(lambda prompt, _: f"reply {prompt}", seconds=0.2) as server:
        kept = ask(server, 12, concurrency=4)
    assert server.most_at_once == 4
    assert {key: one["text"] for key, one in kept.items()} == {
        str(n): f"reply {n}" for n in range(12)
    }


@pytest.mark.parametrize("status", [408, 429, 500, 503])
def test_a_passing_fault_is_tried_again(status):
    with serving(lambda _, number: status if number < 3 else "yes") as server:
        assert ask(server)["0"]["text"] == "yes"
    assert len(server.requests) == 3


def test_a_time_out_is_tried_again():
    with serving(lambda _, number: time.sleep(2 * (number == 1)) or f"try {number}") as server:
        assert ask(server, timeout_seconds=1)["0"]["text"] == "try 2"


@pytest.mark.parametrize(
    ("fault", "cause", "tries"),
    [
        (500, "Error code: 500", 3),
        (400, "(?s)Error code: 400.*max_cells", 1),
        ({"error": "overloaded"}, "no finished chat completion.*overloaded", 1),
        ({"choices": []}, "no finished chat completion", 1),
        (completion("half", "error"), "no finished chat completion", 1),
        (completion("half", "content_filter"), "finish_reason content_filter", 1),
        (completion(None, None), "no finished chat completion", 1),
    ],
)
def test_a_lasting_fault_stops_the_work_with_its_cause_and_keeps_the_rest(fault, cause, tries):
    kept = {}
    with (
        serving(lambda prompt, _: fault if prompt == "2" else "yes") as server,
        pytest.raises(TabencError, match=cause),
    ):
        ask(server, 9, kept, concurrency=1, retries=2)
    assert list(kept) == ["0", "1"] and len(server.requests) == 2 + tries


@pytest.mark.parametrize("ending", ["length", "model_length"])
def test_a_reply_that_was_cut_keeps_its_reasoning(ending):
    with serving(lambda *_: completion(None, ending, reasoning_content="hm \ud83d")) as server:
        found = ask(server)["0"]
    assert (found["text"], found["cut"], found["reasoning"]) == ("", True, "hm ?")


def test_only_the_named_key_is_sent_and_no_error_repeats_it(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-server")
    with serving() as server:
        ask(server)
        with pytest.raises(TabencError, match=r"MY_KEY.*holds no key"):
            ask(server, key_from="MY_KEY")
    assert server.keys == {"Bearer none"}
    monkeypatch.setenv("MY_KEY", "sesame\n")
    with serving(lambda *_: 401) as server, pytest.raises(TabencError, match="401") as raised:
        ask(server, key_from="MY_KEY")
    assert server.keys == {"Bearer sesame"} and "sesame" not in str(raised.value)


@pytest.mark.parametrize(
    "settings",
    [
        {"url": "http://me:sesame@localhost/v1"},
        {"url": "http://localhost/v1?key=sesame"},
        {"url": "localhost:8000/sesame/v1"},
        {"url": "http://localhost:8000/sesame"},
        {"key_from": "sk-sesame"},
        {"key": "sesame"},
    ],
)
def test_a_key_in_the_config_is_refused_and_not_repeated(settings):
    with pytest.raises(TabencError) as raised:
        Server.check({"url": "http://localhost/v1", "name": "m"} | settings, "")
    assert "sesame" not in str(raised.value)


def test_a_line_that_a_kill_cut_short_loses_no_other_reply(tmp_path):
    replies = Replies(path := tmp_path / "replies.jsonl")
    for key in "ab":
        replies.add(key, {"text": key})
    path.write_bytes(path.read_bytes()[:-5])
    Replies(path).add("c", {"text": "c"})
    assert list(Replies(path).known) == ["a", "c"]


def test_options_from_the_command_line_are_not_sent_as_text():
    options = {"temperature": "null", "max_tokens": "80", "more": {"on": "false"}, "user": "me"}
    settings = Model(server={"url": "http://localhost/v1", "name": "m", "options": options})
    assert settings.request_options == {"max_tokens": 80, "more": {"on": False}, "user": "me"}
