"""A tokenizer that is learnt from the training examples, for a model from scratch."""

from collections import Counter
from collections.abc import Iterable, Iterator

import tokenizers
from tokenizers import Regex, decoders, models, normalizers, pre_tokenizers, trainers

from tabenc.config.run import FREQUENT_WORDS, SUBWORDS, Model
from tabenc.core.errors import TabencError
from tabenc.core.table import Example, Table
from tabenc.tokens.words import NUMBER, WORD

SPECIAL = ["<s>", "<pad>", "</s>"]
MARKERS = "col row : | ||"  # of T1 and T2
A_NUMBER = "<number>"


def learn(settings: Model, examples: Iterable[Example]) -> tokenizers.Tokenizer:
    """The tokenizer that the settings name. The same examples always give the same one."""
    texts: Iterable[str] = _by_table(examples)
    if settings.lowercase:
        texts = map(str.lower, texts)
    kind = _subwords if settings.tokenizer == SUBWORDS else _frequent_words
    return kind(texts, settings.vocabulary_size)


def _by_table(examples: Iterable[Example]) -> Iterator[str]:
    """For each table, one text of its questions, its answers and its cells."""
    tables: dict[int, tuple[Table, list[str]]] = {}
    for example in examples:
        _, asked = tables.setdefault(id(example.table), (example.table, []))
        asked += [example.question, *example.answers]
    for table, asked in tables.values():
        cells = (cell for row in [table.header, *table.rows] for cell in row)
        yield " ".join(["", MARKERS, *asked, *cells])


def _subwords(texts: Iterable[str], size: int) -> tokenizers.Tokenizer:
    """Byte-pair encoding, as BART has, which can spell any text."""
    backend = tokenizers.Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=2,
        special_tokens=SPECIAL,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator(texts, trainer)
    return backend


def _frequent_words(texts: Iterable[str], size: int) -> tokenizers.Tokenizer:
    """A token for each word that comes with the most tables, one for numbers, and one for the rest.

    A model can then learn nothing by heart of a name or a value. Single digits stay themselves,
    since they count things, as in LIMIT 2.
    """
    normalizer = normalizers.Replace(
        Regex(rf"(?![0-9](?!\w|[.,][0-9]))(?<!\w)(?:{NUMBER})"), A_NUMBER
    )
    splitter = pre_tokenizers.Split(Regex(f"{A_NUMBER}|{WORD}"), "removed", invert=True)
    tables = Counter(
        word
        for text in texts
        for word in {word for word, _ in splitter.pre_tokenize_str(normalizer.normalize_str(text))}
    )
    # A word of one table alone would leave <unk> untrained, and tells nothing of another table.
    frequent = sorted((word for word in tables if tables[word] > 1), key=lambda x: (-tables[x], x))
    if not frequent:
        raise TabencError(
            f"the tokenizer {FREQUENT_WORDS} keeps the words that come with several tables, and "
            f"the training data has only one; use {SUBWORDS}"
        )
    tokens = list(dict.fromkeys([*SPECIAL, "<unk>", A_NUMBER, *frequent]))[:size]
    backend = tokenizers.Tokenizer(models.WordLevel({x: i for i, x in enumerate(tokens)}, "<unk>"))
    backend.normalizer, backend.pre_tokenizer = normalizer, splitter
    backend.add_special_tokens(SPECIAL)
    return backend
