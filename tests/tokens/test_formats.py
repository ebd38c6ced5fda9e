"""The formats against standard parsers, prompts against the stock tokenizer, and RPE."""

import copy
import csv
import io
import json
import re
from html.parser import HTMLParser

import decoders
import pytest
import tokenizers
import yaml
from decoders import TABLE
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tabenc.config.run import Model
from tabenc.core.errors import TabencError
from tabenc.core.files import read_json, write_json
from tabenc.core.table import Example, Table
from tabenc.encoding.coordinates import Role
from tabenc.encoding.grid import Encoding
from tabenc.encoding.layouts import LAYOUTS
from tabenc.tokens.chat import split_chat_template
from tabenc.tokens.reader import Reader
from tabenc.tokens.sequence import Around, lay_out
from tabenc.tokens.tokenizer import Tokenizer, load_backend

BITS = [
    *"aZ1 \t\n\r|\\\"',<>&*_`~[](){}#-:!é東%$^?",
    "no",
    "1.5",
    ": ",
    " & ",
    "&amp;",
    "</td>",
    "<br>",
    *decoders.SPECIAL,
    "</s>",
]
CELLS = st.lists(st.sampled_from(BITS), max_size=5).map("".join)
TABLES = st.integers(1, 3).flatmap(
    lambda width: st.lists(st.lists(CELLS, min_size=width, max_size=width), min_size=2, max_size=4)
)


def from_html(text):
    rows, inside = [], []

    class Parser(HTMLParser):
        def handle_starttag(self, tag, _):
            assert tag in ("table", "thead", "tbody", "tr", "th", "td")
            inside[:] = [tag] if tag in ("th", "td") else []
            rows.append([]) if tag == "tr" else rows[-1].append("") if inside else None

        def handle_endtag(self, _):
            inside.clear()

        def handle_data(self, data):
            if inside:
                rows[-1][-1] += data

    Parser().feed(text)
    return rows


def from_objects(objects):
    return [list(objects[0]), *(list(one.values()) for one in objects)]


def from_key_values(text):
    def plain(written):
        return re.sub(r"\\(.)", lambda x: {"n": "\n", "r": "\r"}.get(x[1], x[1]), written)

    line = re.compile(r"((?:[^\\:]|\\.)*): (.*)")
    blocks = [block.split("\n") for block in text.removesuffix("\n\n").split("\n\n")]
    pairs = [[line.fullmatch(one).groups() for one in block] for block in blocks]
    return [[plain(key) for key, _ in pairs[0]], *([plain(x) for _, x in row] for row in pairs)]


def from_latex(text):
    commands = {"textbackslash{}": "\\", "textasciitilde{}": "~", "textasciicircum{}": "^"}
    commands |= {"newline{}": "\n", "symbol{13}": "\r"} | {one: one for one in "&%$#_{}"}
    command = re.compile(rf"\\({'|'.join(map(re.escape, commands))})")
    begin, header, rule, *rows, end, _ = text.split("\n")
    assert re.fullmatch(r"\\begin\{tabular\}\{l+\}", begin)
    assert (rule, end) == (r"\hline", r"\end{tabular}")
    assert not any(row.lstrip().startswith(("[", "*")) for row in rows)
    lines = [row.removeprefix("{}").removesuffix(r" \\").split(" & ") for row in [header, *rows]]
    assert not any(set(command.sub("", x)) & set("\\&%$#_{}~^") for row in lines for x in row)
    return [[command.sub(lambda x: commands[x[1]], cell) for cell in row] for row in lines]


PARSERS = {
    "TMD": lambda text: from_html(MarkdownIt().enable(["table", "strikethrough"]).render(text)),
    "THTML": from_html,
    "TJSON": lambda text: from_objects(json.loads(text)),
    "TYAML": lambda text: from_objects(yaml.safe_load(text)),
    "TKV": from_key_values,
    "TLATEX": from_latex,
    "TCSV": lambda text: list(csv.reader(io.StringIO(text, newline=""))),
}


def reader(folder, encoding, **settings):
    return Reader.load(
        Encoding.parse(encoding), Model.check({"backbone": str(folder)} | settings, "")
    )


def table_text(reader, read):
    return reader.tokenizer.backend.decode(read.tokens[0][read.tokens[2] > 1].tolist(), False)


@pytest.mark.parametrize("tokenizer", [None, "words"])
@pytest.mark.parametrize("lowercase", [False, True])
@pytest.mark.parametrize("layout", PARSERS)
def test_a_format_parses_back_to_its_table(llama, layout, lowercase, tokenizer):
    own = reader(
        llama, f"{layout}-M0-TPE-B0-E0", lowercase=lowercase, tokenizer=tokenizer, max_tokens=9999
    )

    @given(TABLES)
    @example([["a", "A", "a", "a (2)"], ["", " ", "x\\|y\\", "__b__ c_d"]])
    @example([[""], [""], [" "]])
    @example([["k" * 1100, "Null"], ["[1]", "~"], ["* x", "2024-01-31"]])
    def check(lines):
        read = own.input(Example("x", Table(lines[0], lines[1:]), decoders.END, []))
        header, *rows = ([cell.lower() if lowercase else cell for cell in row] for row in lines)
        found, *found_rows = PARSERS[layout](table_text(own, read))
        assert found_rows == rows
        if layout in ("TJSON", "TYAML") and len(set(header)) < len(header):
            assert all(key.startswith(name) for key, name in zip(found, header, strict=True))
        else:
            assert found == header
        assert not set(read.tokens[0, 1:].tolist()) & set(own.tokenizer.special)

    check()


@pytest.mark.parametrize("layout", ["TKV", "TYAML", "TLATEX"])
@given(st.lists(st.text(max_size=6), min_size=2, max_size=2))
def test_any_character_survives(layout, texts):
    text = "".join(span[0] for span in LAYOUTS[layout].spans(Table(texts[:1], [texts[1:]])))
    assert PARSERS[layout](text) == [texts[:1], texts[1:]]


@pytest.mark.parametrize("layout", PARSERS)
def test_a_shortened_table_has_the_most_rows_that_fit_and_still_parses(llama, layout):
    def read(rows, limit=512):
        own = reader(llama, f"{layout}-M0-TPE-B0-E0", max_tokens=limit)
        return own, own.input(Example("x", Table(TABLE.header, rows), "q", []))

    for kept in (1, 2):
        for limit in (len(read(TABLE.rows[:kept])[1]), len(read(TABLE.rows[: kept + 1])[1]) - 1):
            own, found = read(TABLE.rows, limit)
            assert PARSERS[layout](table_text(own, found))[1:] == TABLE.rows[:kept]
            assert found.dropped_rows == 3 - kept


def test_a_token_has_the_place_of_its_first_character_that_is_no_space(llama):
    tokenizer = reader(llama, "TMD-M0-TPE-B0-E0").tokenizer

    def places(layout, row, cells):
        found = lay_out(tokenizer, layout, Table(["c0", "c1"], [cells]), Around((), ()))
        tokens = zip(found.input_ids.tolist(), *found.coordinates, strict=True)
        return [(tokenizer.text([i]), Role(r).name, c) for i, r, at, c in tokens if at == row]

    assert places("TMD", 1, ["12", "z"]) == [
        *[("|", "ROW", 0), (" 12", "TEXT", 1), (" |", "CELL", 2), (" ", "ROW", 0)],
        *[("z", "TEXT", 2), (" |", "ROW", 0), ("\n", "ROW", 0)],
    ]
    assert places("TJSON", 1, ["1", "2"]) == [
        *[('{"', "ROW", 0), ("c", "CELL", 1), ("0", "CELL", 1), ('":', "CELL", 1)],
        *[(' "', "CELL", 1), ("1", "TEXT", 1), ('",', "CELL", 2), (' "', "CELL", 2)],
        *[("c", "CELL", 2), ("1", "CELL", 2), ('":', "CELL", 2), (' "', "CELL", 2)],
        *[("2", "TEXT", 2), ('"}', "ROW", 0), ("\n", "ROW", 0)],
    ]
    assert "---" in "".join(text for text, _, _ in places("TMD", 0, ["1", "2"]))
    assert "".join(text for text, _, _ in places("THTML", 0, ["1", "2"])).endswith("</table>\n")


def test_a_tokenizer_that_adds_a_space_in_front_adds_none_to_a_line():
    vocabulary = ["<unk>", "<pad>", "</s>", "▁", *(f"<0x{byte:02X}>" for byte in range(256))]
    model = tokenizers.models.BPE(
        dict(zip(vocabulary, range(999), strict=False)), [], byte_fallback=True
    )
    backend = tokenizers.Tokenizer(model)
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    steps = [tokenizers.decoders.Replace("▁", " "), tokenizers.decoders.ByteFallback()]
    backend.decoder = tokenizers.decoders.Sequence(steps)
    own = Reader(Tokenizer(backend), Encoding.parse("TCSV-M0-TPE-B0-E0"), Model())
    read = own.input(Example("x", TABLE, "q", []))
    assert PARSERS["TCSV"](table_text(own, read)) == [TABLE.header, *TABLE.rows]


def test_a_tokenizer_that_loses_newlines_cannot_write_a_format():
    backend = load_backend("words")
    backend.normalizer = tokenizers.normalizers.Replace("\n", " ")
    with pytest.raises(TabencError, match=r"loses newlines .* cannot write TMD"):
        Reader(Tokenizer(backend), Encoding.parse("TMD-M0-TPE-B0-E0"), Model())


@pytest.mark.parametrize("chat", [False, True])
def test_the_prompt_has_the_tokens_that_the_stock_tokenizer_gives_its_text(llama, chat):
    prompt = {"text": "Use {{it}}.\n{table}Q: {question}\nA:", "chat": chat}
    own = reader(llama, "TCSV-M0-TPE-B0-E0", prompt=prompt, lowercase=False)
    read = own.input(Example("x", Table(["a", "B"], [["1", "2"]]), "Is {table} here?", []))
    text, stock = "Use {it}.\na,B\n1,2\nQ: Is {table} here?\nA:", decoders.tokenizer()
    turn = [{"role": "user", "content": text}]
    expected = stock.apply_chat_template(turn, add_generation_prompt=True) if chat else stock(text)
    assert read.tokens[0].tolist() == expected["input_ids"]
    assert table_text(own, read) == "a,B\n1,2\n"


@pytest.mark.parametrize("in_its_config", [False, True])
def test_a_chat_template_that_asks_for_the_date_gets_a_fixed_one(tmp_path, in_its_config):
    dated = (
        "  {% if strftime_now is defined %}{% set day = strftime_now('%d %b %Y') %}{% endif %}\n"
        " {{ day }}, {% set style = '%A, %-d %B' %}{{ strftime_now(style) }}, "
        "{{ strftime_now('%Y') | int - 1 }}\n"
    )
    stock = copy.deepcopy(decoders.tokenizer())
    stock.chat_template = dated + decoders.CHAT
    stock.save_pretrained(tmp_path)
    if in_its_config:
        config = read_json(tmp_path / "tokenizer_config.json")
        write_json(
            tmp_path / "tokenizer_config.json", config | {"chat_template": dated + decoders.CHAT}
        )
        (tmp_path / "chat_template.jinja").unlink()
    before, _ = split_chat_template(str(tmp_path))
    assert before == " 01 Jan 2025, Wednesday, 1 January, 2024\n<|begin|><|turn|>user\n"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prompt": "{question}\nAnswer:"}, "{table} once"),
        ({"prompt": "{question} {table}"}, "with a cue"),
        ({"prompt": {"chat": True}, "tokenizer": "words"}, "no chat template"),
        ({"prefix": "causal", "scratch": {}}, "for a decoder-only backbone"),
    ],
)
def test_a_wrong_prompt_is_refused(llama, settings, message):
    with pytest.raises(TabencError, match=message):
        reader(llama, "TAPAS", **settings)


@pytest.mark.parametrize("layout", ["T0", "T2", *PARSERS])
def test_rpe_equals_a_plain_loop(llama, layout):
    own = reader(llama, f"{layout}-M0-RPE-B0-E0")

    @given(TABLES)
    def check(lines):
        _, found, _, rows, _ = own.input(Example("x", Table(lines[0], lines[1:]), "q", [])).tokens
        expected, start, before = [], None, 0
        for row in rows:
            if row and start is None:
                start = len(expected)
            if row == before:
                expected.append(expected[-1] + 1 if expected else 0)
            else:
                expected.append(start if row else max(expected) + 1)
            before = row
        assert found.tolist() == expected

    check()
