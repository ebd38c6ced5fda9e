"""A model that is not trained is the stock model: its input, and its whole reply."""

import json
from dataclasses import replace

import backbones
import decoders
import pytest
import torch

from tabenc.config.experiment import Experiment
from tabenc.config.zero_shot import FORMATS
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.encoding.coordinates import Role
from tabenc.encoding.grid import Encoding
from tabenc.models import model_io
from tabenc.models.predict import predict_all
from tabenc.tokens.prompt_text import whole_text

EXAMPLE = Example("x", Table(["City", "c1"], [["Oslo", "12"], ["Bern", ""]]), "Which C1?", ["12"])
SHOT = Example("y", Table(["c0"], [["4"], ["5"]]), "All?", ["4", "5"])


def untrained(folder, layout="TMD", shots=(), **settings):
    """The model that the shortest config gives."""
    given = {"data": {"train": "a.csv", "test": {"a": "a.csv"}}, "recipe": {"steps": 0}}
    model = {"backbone": str(folder), "max_answer_tokens": 12} | settings
    own = Experiment.check(given | {"model": model}, "").at("").model
    encoding = Encoding.parse(f"{layout}-M0-TPE-B0-E0")
    return model_io.build(encoding, own, zero_shot=True, shots=shots).eval()


def stock_reply(stock, tokenizer, ids, beams=1):
    given = {"input_ids": torch.tensor([ids]), "attention_mask": torch.ones(1, len(ids))}
    written = stock.generate(**given, max_new_tokens=12, num_beams=beams)[0]
    written = written if stock.config.is_encoder_decoder else written[len(ids) :]
    return tokenizer.decode(written, skip_special_tokens=True)


@pytest.mark.parametrize("layout", [*FORMATS, "T1"])
@pytest.mark.parametrize("chat", [None, False])
def test_the_input_and_the_reply_are_stock_transformers(tmp_path, layout, chat):
    stock, tokenizer = decoders.saved("llama", tmp_path), decoders.tokenizer()
    model = untrained(tmp_path, layout, [SHOT], prompt={"chat": chat, "shots": 1})
    shot, text = (whole_text(model.reader.settings, layout, one) for one in (SHOT, EXAMPLE))
    assert "Oslo" in text and "Which C1?" in text and text.endswith("Answer:")
    turns = zip(["user", "assistant", "user"], [shot, "4 | 5", text], strict=True)
    messages = [{"role": role, "content": content} for role, content in turns]
    ids = (
        tokenizer.encode(f"{shot} 4 | 5\n\n{text}")
        if chat is False
        else tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    )
    model_io.save(model, tmp_path / "saved")
    for one in (model, model_io.load(tmp_path / "saved")):
        given = one.reader.input(EXAMPLE)
        assert given.tokens[0].tolist() == ids
        (found,) = predict_all(one, [given], one.usual_beams)
        assert found.details["text"] == stock_reply(stock, tokenizer, ids)
    place = given.coordinates
    cell = given.tokens[0][(place.role == Role.TEXT) & (place.row == 1) & (place.col == 1)]
    assert tokenizer.decode(cell).strip() == "Oslo"


@pytest.mark.parametrize("place", ["question", "cell", "shot"])
def test_no_text_of_the_user_becomes_a_special_token(llama, place):
    def specials(text):
        texts = dict.fromkeys(["question", "cell", "shot"], "x") | {place: text}
        model = untrained(
            llama, shots=[replace(SHOT, answers=[texts["shot"]])], prompt={"shots": 1}
        )
        example = Example("x", Table(["a"], [[texts["cell"]]]), texts["question"], [])
        ids = model.reader.input(example).tokens[0].tolist()
        return [one for one in ids if one in model.reader.tokenizer.special]

    assert specials(decoders.END + "x") == specials("x")


def test_the_lengths_are_within_the_models_context(tmp_path):
    decoders.saved("llama", tmp_path / "long", max_position_embeddings=8192)
    decoders.saved("mistral", tmp_path / "window", sliding_window=600)
    for name, expected in {"long": (7168, 1024), "window": (300, 300)}.items():
        settings = untrained(tmp_path / name, max_answer_tokens=1024).reader.settings
        assert (settings.max_tokens, settings.max_answer_tokens) == expected


def dictated(model, text):
    """What the model predicts if it is made to write that text."""
    script = iter(decoders.tokenizer().encode(text)[1:])

    def dictate(_, __, logits):
        logits[..., next(script)] += 100

    model.backbone.lm_head.register_forward_hook(dictate)
    return predict_all(model, [model.reader.input(EXAMPLE)], 1)[0]


def test_a_reply_is_kept_to_its_end_by_any_end_token(tmp_path):
    decoders.saved("llama", tmp_path)
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": [1, 2]}))
    reply = "Row 1.\n\nAnswer: 12"
    found = dictated(untrained(tmp_path, max_answer_tokens=40), f"{reply}{decoders.TURN} and on")
    assert (found.values, found.details["text"], found.cut) == (["12"], reply, False)


def test_a_model_that_does_not_chat_stops_before_a_question_of_its_own(llama):
    model = untrained(llama, max_answer_tokens=40, prompt={"chat": False})
    found = dictated(model, " 7 | 3\n\nQuestion: more\nAnswer: 5")
    assert (found.values, found.details["text"], found.cut) == (["7", "3"], " 7 | 3\n", False)


@pytest.mark.parametrize("beside", [True, False])
def test_a_peft_adapter_is_refused_by_name(tmp_path, beside):
    decoders.saved("llama", tmp_path)
    (tmp_path / "adapter_config.json").write_text("{}")
    if not beside:
        (tmp_path / "config.json").unlink()
    with pytest.raises(TabencError, match=r"holds a peft adapter.*merge_and_unload"):
        untrained(tmp_path)


def test_t5_reads_an_instruction(tmp_path):
    backbones.saved("t5", tmp_path)
    reader = untrained(tmp_path, "T1").reader
    text = (
        "Table:\ncol : City | c1 row 1 : Oslo | 12 row 2 : Bern |\nAnswer the question from "
        "the table. Give only the answer, with | between several values.\n"
        "Question: Which C1?\nAnswer:"
    )
    assert reader.input(EXAMPLE).tokens[0].tolist() == reader.tokenizer.backend.encode(text).ids
