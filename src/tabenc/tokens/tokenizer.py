"""Text to token ids and back. Text never yields a special token, whatever it says."""

from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import tokenizers
from tokenizers import Regex, decoders, models, pre_tokenizers

from tabenc.config.run import WORDS
from tabenc.core.errors import TabencError
from tabenc.core.hub import TOKENIZER, locate
from tabenc.tokens.words import Words, words_of

WORDS_IN_A_FORMAT = (
    "the tokenizer `words` spells a value in bytes unless a space comes before it, which favours "
    "TMD over the other formats"
)


class Tokenizer:
    def __init__(
        self, backend: tokenizers.Tokenizer, lowercase: bool = True, end: int | None = None
    ) -> None:
        """`end` is the token that ends a decoder-only model's answer. It also pads."""
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = True
        self.backend = backend
        self.lowercase = lowercase
        as_bert = backend.token_to_id("<pad>") is None and backend.token_to_id("[CLS]") is not None
        names = (
            ("[PAD]", "[SEP]", "[CLS]", "[UNK]") if as_bert else ("<pad>", "</s>", "<s>", "<unk>")
        )
        pad, eos, self.bos, self.unknown = map(backend.token_to_id, names)
        if end is not None:
            pad, eos, self.bos = end, end, None
        if pad is None or eos is None:
            raise TabencError("the tokenizer has no <pad> or no </s>; use BART's, T5's or BERT's")
        self.pad, self.eos = pad, eos
        self.start = self.pad if self.bos is None else self.bos  # T5 starts sequences with <pad>
        self.special = special_tokens(backend)
        self._never_text = set(self.special) - {self.unknown}
        self._alone = lru_cache(maxsize=2**12)(self._spans_alone)  # for both of the next two
        self.ids = lru_cache(maxsize=2**17)(self._ids)  # most cells have been seen before
        self.words = lru_cache(maxsize=2**17)(self._words)
        self.as_written = lru_cache(maxsize=2**12)(self._as_written)

    @classmethod
    def load(cls, name: str, lowercase: bool = True) -> "Tokenizer":
        return cls(load_backend(name), lowercase)

    def save(self, folder: Path) -> None:
        (folder / TOKENIZER).write_text(self.backend.to_str(), encoding="utf-8")

    def __len__(self) -> int:
        return self.backend.get_vocab_size()

    def _ids(self, text: str) -> tuple[int, ...]:
        """The text's ids, after a space, so that a value has the same tokens anywhere."""
        return tuple(self._alone(text)[1])

    def _words(self, text: str) -> Words:
        """The word and the number of each of those tokens."""
        read, _, spans = self._alone(text)
        return words_of(read, spans)

    def _spans_alone(self, text: str) -> tuple[str, list[int], list[tuple[int, int]]]:
        """The text as it is read, its ids, and where each of them starts and ends in it."""
        if not (text := text.strip()):
            return "", [], []
        text = text.lower() if self.lowercase else text
        found = self.backend.encode(" " + text, add_special_tokens=False)
        if not self._never_text.intersection(found.ids):
            return " " + text, found.ids, found.offsets
        # T5's vocabulary itself spells </s>.
        singly = [(i, at) for at, character in enumerate(text) for i in self._encode(character)]
        return text, [i for i, _ in singly], [(at, at + 1) for _, at in singly]

    def _as_written(self, text: str) -> tuple[tuple[int, int, bool], ...]:
        """The tokens of text that follows other text, in its own letter case and spacing.

        With each id comes where its first character that is no space lies, or else where it
        starts, and whether it is of spaces alone.
        """
        found = self._spans(text)
        if self._never_text.intersection(token for token, _, _ in found):
            singly = enumerate(map(self._spans, text))
            found = [(token, at, at + 1) for at, spans in singly for token, _, _ in spans]
        rests = ((token, start, end, text[start:end].lstrip()) for token, start, end in found)
        return tuple(
            (token, end - len(rest) if rest else start, not rest)
            for token, start, end, rest in rests
        )

    def spells_special(self, text: str) -> bool:
        """Whether a stock tokenizer would find a special token in the text."""
        return any(spelling in text for spelling in self.special.values())

    def as_stock(self, text: str, has_special_tokens: bool) -> tokenizers.Encoding:
        """A stock tokenizer's tokens. It adds its special ones, unless the text has them.

        No user's text in it may spell a special token.
        """
        self.backend.encode_special_tokens = False
        try:
            return self.backend.encode(text, add_special_tokens=not has_special_tokens)
        finally:
            self.backend.encode_special_tokens = True

    def words_as_written(self, text: str, worded: str | None = None) -> Words:
        """The word and the number of each token of `as_written`.

        `worded` is the same text with spaces in the place of its markers, which are no words.
        """
        starts = [start for _, start, _ in self.as_written(text)]
        spans = pairwise([*starts, len(text)])
        return words_of(worded or text, ((start, max(end, start + 1)) for start, end in spans))

    def _spans(self, text: str) -> list[tuple[int, int, int]]:
        """Each token's id, start and end.

        Some tokenizers add a space in front of a text. A newline is put first to absorb it.
        """
        newline, lead = self._encode("\n"), 1
        found = self.backend.encode("\n" + text, add_special_tokens=False)
        if found.ids[: len(newline)] != newline:  # it has merged with the text
            found, newline, lead = self.backend.encode(text, add_special_tokens=False), [], 0
        spans = list(zip(found.ids, found.offsets, strict=True))[len(newline) :]
        return [(token, max(start - lead, 0), max(end - lead, 0)) for token, (start, end) in spans]

    def lacks(self, character: str) -> bool:
        return self.unknown in self.ids(character)

    def keeps_lines(self) -> bool:
        """Whether newlines and punctuation come back from their tokens as they were."""
        text = 'a,"b"\n| c | {"d": [1]} <e>\n'
        return self.text([token for token, _, _ in self.as_written(text)]) == text

    def _encode(self, text: str) -> list[int]:
        return self.backend.encode(text, add_special_tokens=False).ids

    def text(self, ids: list[int]) -> str:
        return self.backend.decode(ids, skip_special_tokens=True)

    def token(self, token_id: int) -> str:
        return str(self.backend.id_to_token(token_id))


def load_backend(name: str) -> tokenizers.Tokenizer:
    """The tokenizer that `name` stands for: `words`, a folder, or a model on the hub."""
    if name == WORDS:
        return _words()
    path = locate(name, TOKENIZER)
    try:
        return tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises nothing narrower
        raise TabencError(f"{path} is not a tokenizer: {error}") from None


def special_tokens(backend: tokenizers.Tokenizer) -> dict[int, str]:
    """The text of each special token, by its id."""
    added = backend.get_added_tokens_decoder()
    return {number: token.content for number, token in added.items() if token.special}


def _words() -> tokenizers.Tokenizer:
    """One token for each word of the synthetic data; any other text is spelt in bytes."""
    special = ["<s>", "<pad>", "</s>"]
    sql = "select from w where and or in limit = != ( ) ,"
    markers = "col row : | ||"
    words = [*sql.split(), *markers.split(), *(f"c{i}" for i in range(14)), *map(str, range(1000))]
    tokens = [*special, *sorted(pre_tokenizers.ByteLevel.alphabet()), *(f"Ġ{w}" for w in words)]
    backend = tokenizers.Tokenizer(
        models.BPE({token: i for i, token in enumerate(tokens)}, [], ignore_merges=True)
    )
    # A number follows an opening bracket with no space, and must still be the same token.
    backend.normalizer = tokenizers.normalizers.Replace("(", "( ")
    backend.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(r" ?\w+| ?[^\s\w]+|\s"), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    backend.decoder = decoders.Sequence([decoders.ByteLevel(), decoders.Replace("( ", "(")])
    backend.add_special_tokens(special)
    return backend
