"""A study of a model behind a server, beside another system's predictions."""

import json
import re

import pytest
import tiny
from chat_server import serving

import tabenc as library
from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.config.study import Study
from tabenc.core.errors import TabencError
from tabenc.encoding.grid import PUBLISHED
from tabenc.pipeline.commands.estimate import describe
from tabenc.pipeline.commands.status import statuses
from tabenc.pipeline.jobs import results

QUESTIONS = 48


def write_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return str(path)


def questions(folder, caption="Ports"):
    """Four about each table. The answer to `q7` is `cell 7`."""
    lines = [
        {"id": f"q{n}", "question": f"q{n}?", "answers": [f"cell {n}"], "Caption": caption}
        | {"table": {"header": ["a"], "rows": [[f"cell {n // 4 * 4 + k}"] for k in range(4)]}}
        for n in range(QUESTIONS)
    ]
    return write_lines(folder / "questions.jsonl", lines)


def reads_csv_alone(prompt, _):
    """Right after some reasoning in CSV, wrong in Markdown, and lost for words in YAML."""
    number = re.search(r"q(\d+)\?", prompt)[1]
    if "- a:" in prompt:
        return "I am sorry, but I cannot read that table."
    return "cell 99" if "| a |" in prompt else f"Let me look.\n\nAnswer: cell {number}"


def config(server, folder, model=(), **changes):
    experiment = {
        "encodings": {"T": ["TCSV", "TMD", "TYAML"]},
        "data": {"test": {"mine": questions(folder)}},
        "model": {"server": {"url": server.url, "name": "mock", "retries": 0}, **dict(model)},
    }
    return {"experiments": {"a": experiment | changes}}


def report(plan):
    tiny.finish(plan)
    results.score(plan, "a")
    for job in (results.analyse, results.figures, results.report):
        job(plan)
    return library.results(plan.folder.root)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    theirs = [{"id": f"q{n}", "prediction": [f"cell {n - n % 2}"]} for n in range(QUESTIONS + 5)]
    baselines = {"theirs": {"mine": write_lines(folder / "theirs.jsonl", theirs)}}
    with serving(reads_csv_alone) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("MY_KEY", "open-sesame")
        settings = config(server, folder, baselines=baselines)
        settings["experiments"]["a"]["model"]["server"]["key_from"] = "MY_KEY"
        plan = tiny.plan(folder / "study", settings)
        assert "144 requests are still to be sent" in describe(plan) and not server.requests
        return plan, report(plan), server


def test_each_question_is_asked_once_greedily_in_its_own_case(study):
    plan, _, server = study
    assert len(server.requests) == 3 * QUESTIONS and server.keys == {"Bearer open-sesame"}
    prompt = (
        "Table:\na\ncell 0\ncell 1\ncell 2\ncell 3\n\nAnswer the question from the table. "
        "Give only the answer, with | between several values.\nQuestion: q0?\nAnswer:"
    )
    messages = [{"role": "user", "content": prompt}]
    assert {"model": "mock", "messages": messages, "temperature": 0, "max_tokens": 1024} in (
        server.requests
    )
    assert "0 requests are still to be sent" in describe(plan)
    files = (path for path in plan.folder.root.rglob("*") if path.is_file())
    assert not any(b"sesame" in path.read_bytes() for path in files)


def test_the_scores_count_what_could_not_be_read(study):
    scores = study[1].scores.set_index("T").loc[["TCSV", "TMD", "TYAML"]]
    assert scores["accuracy"].tolist() == [100, 0, 0]
    assert scores["unread_answers"].tolist() == [0, 0, QUESTIONS]
    assert scores["mean_reply_tokens"].tolist() == [6, 2, 9]
    assert study[1].predictions(T="TCSV")["text"][7] == "Let me look.\n\nAnswer: cell 7"


def test_the_report_says_which_differences_are_clear_and_how_it_asked(study):
    plan, found, _ = study
    page = " ".join(plan.folder.report.read_text().split())
    assert "Of 3 differences between formats, 2 are clear." in page
    assert re.search(r"TCSV is above T\w+ \(by 100.0 points\) and T\w+ \(by 100.0", page)
    assert "theirs scores 50.0 [" in page
    assert r"The prompt was “Table:\n{table}\nAnswer the question from the table." in page
    assert "clustering by table" in page and "trained on" not in plan.folder.methods.read_text()
    leads = found.baselines.set_index("label").loc["TCSV-M0-TPE-B0-E0"]
    assert (leads["accuracy"], leads["lead"]) == (50, 50) and 0 < leads["lead_low"] < 50


def test_an_untrained_model_is_not_called_by_a_published_models_name(study):
    plan = study[0]
    analysed = AnalysedStudy(plan.study, plan.folder)
    assert analysed.published_name("a", str(PUBLISHED["TAPEX"])) is None


def test_encode_prints_a_runs_prompt_and_nothing_loads_its_model(study, cli, tmp_path):
    plan, _, server = study
    model = plan.folder.run("a/TCSV-M0-TPE-B0-E0/seed0") / "model"
    (table := tmp_path / "t.csv").write_text("a,b\ncell 0,X\n")
    shown = cli("encode", "TCSV-M0-TPE-B0-E0", table, "q0?", "--tokenizer", model, "--text").stdout
    assert shown.startswith("[user]\nTable:\na,b\ncell 0,X\n\nAnswer the question")
    assert "only a study's config can ask" in cli("ask", model, table, "q0?", fails=True).stderr
    assert len(server.requests) == 3 * QUESTIONS


def test_a_study_that_failed_goes_on_and_asks_nothing_twice(tmp_path):
    with serving(lambda _, number: 500 if number == 20 else "cell 0") as server:
        plan = tiny.plan(tmp_path / "study", config(server, tmp_path, encodings={"T": "TCSV"}))
        with pytest.raises(TabencError, match="Error code: 500"):
            tiny.finish(plan)
        (status,) = statuses(plan)
        assert status.state == "failed" and re.match(rf"reply \d+ of {QUESTIONS}", status.detail)
        assert f"{QUESTIONS - len(server.answered)} requests are still" in describe(plan)
        assert not plan.folder.predictions(status.run, "mine").exists()
        tiny.finish(plan)
    assert len(server.answered) == len(set(server.answered)) == QUESTIONS


def test_only_what_changes_a_request_asks_it_again(tmp_path):
    prompt = {"text": "{caption}: {table}{question} {{caption}}", "shots": 2}
    with serving() as server:
        settings = config(server, tmp_path, {"prompt": prompt}, encodings={"T": "TCSV"})
        experiment = settings["experiments"]["a"]
        experiment["data"]["train"] = experiment["data"]["test"]["mine"]

        def asked():
            before = len(server.requests)
            tiny.finish(tiny.plan(tmp_path / "study", settings))
            return len(server.requests) - before

        assert asked() == QUESTIONS
        *shots, last = server.requests[0]["messages"]
        assert re.fullmatch(r"Ports: a\n(cell \d+\n){4}q\d+\? \{caption\}", last["content"])
        assert [one["role"] for one in shots] == ["user", "assistant"] * 2
        assert shots[1]["content"] == "cell " + re.search(r"q(\d+)", shots[0]["content"])[1]
        assert all(one["messages"][:-1] == shots for one in server.requests)
        experiment["model"]["server"]["concurrency"] = 2
        assert asked() == 0
        experiment["sweep"] = {"model.prompt": [prompt["text"], "{table}{question}:"]}
        assert asked() == QUESTIONS and len(server.requests[-1]["messages"]) == 5
        del experiment["sweep"]
        experiment["model"]["server"]["version"] = "since May"
        assert asked() == QUESTIONS
        questions(tmp_path, caption="Harbours")
        assert asked() == QUESTIONS
        experiment["model"]["prompt"]["text"] = "{title}: {table}{question}"
        with pytest.raises(TabencError, match=r"names \{title\}.*it has Caption"):
            asked()


def test_a_reading_rule_of_your_own_asks_nothing(tmp_path):
    (rule := tmp_path / "rule.py").write_text(
        "from tabenc.extend import reading\n\n@reading\n"
        "def after_the_arrow(reply):\n    return reply.text.split('=> ')[1:] or None\n"
    )
    with serving(lambda *_: "Well, all in all, I would say => cell 0") as server:
        settings = config(server, tmp_path, encodings={"T": "TCSV"})
        tiny.finish(tiny.plan(tmp_path / "study", settings))
    settings["experiments"]["a"]["reading"] = "after_the_arrow"
    tiny.finish(plan := tiny.plan(tmp_path / "study", settings | {"extensions": [str(rule)]}))
    results.score(plan, "a")
    results.analyse(plan)
    found = library.results(plan.folder.root).predictions()
    assert found["prediction"].tolist() == [["cell 0"]] * QUESTIONS
    assert (found["correct"].sum(), found["unread"].sum()) == (1, 0)
    assert tiny.lines(plan.folder.predictions(plan.study.runs()[0], "mine"))[0]["unread"]


@pytest.mark.parametrize(
    ("ids", "message"),
    [(range(1, QUESTIONS), "without a prediction .first 'q0'"), ([0, 0], "id 'q0' is also on")],
)
def test_a_baseline_with_a_missing_or_repeated_id_is_refused_first(tmp_path, ids, message):
    file = write_lines(tmp_path / "b.jsonl", [{"id": f"q{n}", "prediction": []} for n in ids])
    with serving() as server, pytest.raises(TabencError, match=message):
        tiny.plan(tmp_path / "study", config(server, tmp_path, baselines={"b": {"mine": file}}))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"recipe": {"steps": 5}}, "cannot be trained|data.train is missing"),
        ({"encodings": {"T": "TMD", "M": ["M0", "M1"]}}, "cannot run TMD-M1"),
        ({"decoding": {"beams": 5}}, "searches no beams"),
        ({"baselines": {"b": {"other": "b.jsonl"}}}, "other is not one of the test sets"),
    ],
)
def test_what_a_server_cannot_do_is_refused(changes, message):
    experiment = {"data": {"test": {"mine": "mine.csv"}}}
    experiment["model"] = {"server": {"url": "http://localhost/v1", "name": "m"}}
    assert len(Study.check({"experiments": {"a": experiment}}, "").runs()) == 7
    with pytest.raises(TabencError, match=message):
        Study.check({"experiments": {"a": experiment | changes}}, "")


def test_with_reasoning_the_prompt_asks_for_it_and_a_shot_ends_as_a_reply_should(tmp_path):
    with serving(reads_csv_alone) as server:
        settings = config(server, tmp_path, {"prompt": {"reasoning": True, "shots": 1}})
        experiment = settings["experiments"]["a"]
        experiment["encodings"] = {"T": "TCSV"}
        experiment["data"]["train"] = {"synthetic": "train"}
        tiny.finish(tiny.plan(tmp_path / "study", settings))
    shot, answer, asked = (one["content"] for one in server.requests[0]["messages"])
    assert "Think step by step" in shot and "Think step by step" in asked
    assert answer.startswith("Answer: ")
