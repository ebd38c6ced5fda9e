"""The rules by which an answer is read from what an untrained model writes.

docs/language-models.md states the built-in one. No rule is told the right answer or the format.
"""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, takewhile
from typing import NamedTuple

from tabenc.config.experiment import BUILT_IN_READING
from tabenc.config.zero_shot import FORMATS
from tabenc.core.table import Table
from tabenc.encoding.coordinates import Role
from tabenc.encoding.layouts import LAYOUTS


class Reply(NamedTuple):
    """All that a model wrote, and what it was asked."""

    text: str
    cut: bool  # it ran out of tokens
    question: str
    table: Table


Values = list[str]
Reading = Callable[[Reply], Values | None]  # None if the reply holds no answer

_ENCLOSED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}|<answer>(.*?)</answer>", re.DOTALL)
_ANSWER_LINE = re.compile(r"^[^\w\n]*(?:final )?answers?[^\w\n]{0,2}:\**", re.I | re.MULTILINE)
_ANSWER_IS = re.compile(r"\banswers?(?: is\b| are\b|[^\w\n]{0,2}:):?", re.IGNORECASE)
_OWN_QUESTION = re.compile(r"\n[^\w\n]*Question:")
_VERB = re.compile(r".*(?:\b(?:is|are|was|were)\b:?|:) ")
_BULLET = re.compile(r"\s*(?:[-*•]|\d{1,3}[.)])\s+")
_NUMBER = re.compile(r"[-+−]?[$€£]?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?%?")
_LABEL = re.compile(r"(yes|no|true|false)(?:(?:[,!:;]|\.(?! ?\d)).*)?", re.IGNORECASE)
_MATHS = re.compile(r"\\(?:text|textbf|mathrm)\{([^{}]*)\}|\{(,)\}|\\([%$])|\\[][()]|^\$(.+)\$\Z")
# What a format writes around a cell, between cells, and on a line that holds none.
_AROUND_A_CELL = re.compile(r"\A(?:<t[dhr]>)+|(?:(?:</t[dhr]>)+|\\\\)\Z")
_SEPARATORS = (r"\|", "</t[dh]><t[dh]>", " & ", ", ", ",", r",? and |, |; ")
_NO_CELLS = re.compile(r"```\w*|\|[-:| ]+--[-:| ]+|</?table>|\\hline|\\(begin|end)\{tabular\}.*")
_WRAPPING = " \t*`\"'“”[]{}"
MOST_PARTS = 4  # of a cell that holds the separator of a list, as "May 5, 1999" does
MOST_WORDS = 5  # of a value that is no cell; a longer one is taken for a sentence


def read_reply(reply: Reply) -> Values | None:
    """The answer's values, or None if the reply holds none that can be told from its other text."""
    text = reply.text.rpartition("</think>")[2]
    if "<think>" in text:
        return None
    reader, (before, *own_questions) = _Values(reply.table), _OWN_QUESTION.split(text.lstrip())
    candidates = [_given_outright(before, reader)] if own_questions else []
    if reply.cut:  # its last line may lack some values, and its end is no conclusion
        candidates.append(_given_outright(text.rpartition("\n")[0], reader))
    else:
        candidates += [_given_outright(text, reader), _concluded(text, reply.question, reader)]
    return next(filter(None, chain(*candidates)), None)


def _given_outright(text: str, reader: "_Values") -> Iterator[Values | None]:
    """What each way of marking an answer yields, the most explicit first."""
    if cell := reader.cell(text):
        yield [cell]
    for boxed, tagged in _ENCLOSED.findall(text)[-1:]:
        yield reader.at_the_start(boxed or tagged, loosely=True)
    for line in list(_ANSWER_LINE.finditer(text))[-1:]:
        yield reader.at_the_start(text[line.end() :], loosely=True)
    if not _introduces(text.strip().partition("\n")[0]):  # or the list may be its working
        yield reader.at_the_start(text, loosely=False)


def _concluded(text: str, question: str, reader: "_Values") -> Iterator[Values | None]:
    """What the end of the text yields, and then its beginning."""
    for words in list(_ANSWER_IS.finditer(text))[-1:]:
        yield reader.at_the_start(text[words.end() :], loosely=True)
    if not (paragraphs := _paragraphs(text)):
        return
    lines = paragraphs[-1]
    introduced = [number for number, line in enumerate(lines) if _introduces(line)]
    yield reader.after_their_names(lines[max(introduced, default=-1) + 1 :])
    yield reader.at_the_start("\n".join(lines[max(introduced, default=0) :]), loosely=False)
    yield reader.exactly(lines[-1]) or reader.in_a_sentence(lines[-1])
    if "how many" in question.casefold() and not _BULLET.match(lines[-1]):
        numbers = set(_NUMBER.findall(lines[-1])) - set(_NUMBER.findall(question))
        yield list(numbers) if len(numbers) == 1 else None
    is_a_greeting = paragraphs[0][0].endswith("!") and paragraphs != [lines[:1]]
    yield None if is_a_greeting else reader.at_the_start(text, loosely=True)


class _Values:
    """Finds values in text, and knows the cells of one table."""

    def __init__(self, table: Table) -> None:
        self.table, self.rows = table, [table.header, *table.rows]
        self.plain = {cell.strip().casefold() for row in self.rows for cell in row} - {""}

    @cached_property
    def escaped(self) -> dict[str, str]:
        """Each cell, by the way in which any format writes it."""
        return {
            written.strip().casefold(): self.rows[row][col - 1].strip()
            for name in FORMATS
            for written, role, row, col in LAYOUTS[name].spans(self.table)
            if role == Role.TEXT and written.strip()
        }

    def cell(self, text: str) -> str | None:
        """The cell that the text spells, after removing as few surrounding marks as possible."""
        text = text.strip()
        for form in (text, text.removesuffix("."), text.strip(_WRAPPING), _bare(text)):
            if form.casefold() in self.plain:
                return form
            if re.search(r'[\\&]|""', form) and (found := self.escaped.get(form.casefold())):
                return found
        return None

    def one(self, text: str) -> str | None:
        """The cell or the number that the text is."""
        return self.cell(text) or (bare if _NUMBER.fullmatch(bare := _bare(text)) else None)

    def exactly(self, line: str) -> Values | None:
        """The values of a line that holds only cells and numbers, or begins with yes or no."""
        if value := self.one(line):
            return [value]
        for separator in _SEPARATORS:
            if values := self._listed(re.split(f"({separator})", line)):
                return values
        label = _LABEL.fullmatch(_bare(line))
        return [label[1]] if label else None

    def _listed(self, pieces: list[str]) -> Values | None:
        """The values of parts and separators in turn. A cell may span several parts."""
        values, start = [], 0
        while start < len(pieces):
            ends = range(min(start + 2 * MOST_PARTS - 1, len(pieces)), start + 1, -2)
            end = next((x for x in ends if self.cell("".join(pieces[start:x]))), start + 1)
            if (part := "".join(pieces[start:end])).strip(_WRAPPING):
                if not (value := self.one(part)):
                    return None
                values.append(value)
            start = end + 1
        return values

    def in_a_sentence(self, line: str) -> Values | None:
        """The values after a sentence's last "is" or colon, or else those that it has in bold."""
        if (verb := _VERB.match(line)) and (values := self.exactly(line[verb.end() :])):
            return values
        bold = re.findall(r"\*\*(.+?)\*\*", line)
        return self.exactly(bold[0]) if len(bold) == 1 else None

    def loosely(self, line: str) -> Values | None:
        """The values of a line, which need not be cells, unless it is a sentence."""
        before_a_remark = re.split(r"\. (?!\d)| \(", line)[0]
        if (
            values := self.exactly(line)
            or self.exactly(before_a_remark)
            or self.in_a_sentence(line)
        ):
            return values
        parts = line.split("|" if "|" in line else ", ")
        values = list(filter(None, (self.cell(part) or _bare(part) for part in parts)))
        most = 2 if line.rstrip().endswith((".", "!", "?")) else MOST_WORDS
        is_a_sentence = any(len(one.split()) > most and not self.cell(one) for one in values)
        return None if is_a_sentence or _introduces(line) else values

    def after_their_names(self, lines: list[str]) -> Values | None:
        """The values of lines that hold only pairs of a column's name and a cell, as `a: 1`."""
        names = "|".join(re.escape(name.strip()) for name in self.table.header if name.strip())
        key = re.compile(rf'(?:^[- ]*|(?<=[{{\[ ]))"?(?:{names})"?: ', re.IGNORECASE)
        found = [self.exactly(key.sub("", line)) if key.search(line) else None for line in lines]
        return _if_all_were_read(found)

    def _is_a_header(self, lines: list[str]) -> bool:
        """Whether the first line only names columns, above a line of other values."""
        names = {name.strip().casefold() for name in self.table.header}
        found = [{x.casefold() for x in self.exactly(line) or ()} for line in lines[:2]]
        return len(found) == 2 and all(found) and found[0] <= names and not found[1] <= names

    def at_the_start(self, text: str, loosely: bool) -> Values | None:
        """The values of the first line, or of a list that starts there or that it introduces."""
        paragraphs = _paragraphs(text)
        if paragraphs and _introduces(first := paragraphs[0][0]) and not self.cell(first):
            paragraphs = list(filter(None, [paragraphs[0][1:], *paragraphs[1:]]))
        if not paragraphs:
            return None
        lines, read = paragraphs[0], self.loosely if loosely else self.exactly
        if loosely and (values := self.after_their_names(lines)):
            return values
        if self._is_a_header(lines):
            lines = lines[1:]
        if _BULLET.match(lines[0]) and not self.cell(lines[0]):
            items = takewhile(_BULLET.match, (line for some in paragraphs for line in some))
            found = [read(_BULLET.sub("", item, count=1)) for item in items]
        elif not all(found := list(map(self.exactly, lines))):
            found = [read(lines[0])]
        return _if_all_were_read(found)


def _if_all_were_read(lines: list[Values | None]) -> Values | None:
    """The values of all these lines together, unless one of them has none."""
    return [value for values in lines for value in values or ()] if all(lines) else None


def _paragraphs(text: str) -> list[list[str]]:
    """The lines of each paragraph, without those that only open or close a block."""
    blocks = (block.split("\n") for block in re.split(r"\n\s*\n", text))
    kept = ([x for x in lines if _bare(x) and not _NO_CELLS.fullmatch(x)] for lines in blocks)
    return list(filter(None, kept))


def _introduces(line: str) -> bool:
    return _bare(line).endswith(":")


def _bare(value: str) -> str:
    """The value without quotes, brackets, a format's markup and a closing mark."""
    value = re.sub(r"[.!,]\Z", "", _AROUND_A_CELL.sub("", value.strip()).strip().strip("*"))
    value = _MATHS.sub(lambda found: "".join(found.groups("")), value)
    return re.sub(r"[.!]\Z", "", value.strip(_WRAPPING)).strip(_WRAPPING)


READINGS: dict[str, Reading] = {BUILT_IN_READING: read_reply}
