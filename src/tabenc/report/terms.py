"""Plain-language explanations of the report's terms, levels and test sets."""

import re
from collections import Counter
from collections.abc import Iterable

from tabenc.analysis import roles
from tabenc.analysis.analysed_study import AnalysedStudy, Place
from tabenc.config.sources import Dataset, File, Sampled, Source, Synthetic
from tabenc.data.synthetic.settings import resolve
from tabenc.encoding.grid import FACTORS, PUBLISHED, Encoding
from tabenc.scoring.scored_study import WHOLE, where

FACTOR_NAMES = {
    "T": "special tokens or format",
    "M": "attention mask",
    "PE": "positions",
    "B": "attention bias",
    "E": "embeddings",
}
LEVELS = {
    "T0": "cells with no markers",
    "T1": "markers for rows and cells",
    "T2": "markers for the table, columns, rows and cells",
    "TMD": "a Markdown table",
    "THTML": "an HTML table",
    "TJSON": "a JSON object for each row",
    "TCSV": "a CSV table",
    "TKV": "a block of keys and values for each row",
    "TYAML": "a YAML list",
    "TLATEX": "a LaTeX tabular",
    "M0": "no mask",
    "M1": "attention within a row or a column",
    "M2": "attention within a column",
    "M3": "attention within a row",
    "M4": "attention within a column and through markers",
    "M5": "attention within a row and through markers",
    "M6": "attention within a cell and through markers",
    "TPE": "positions that run through the table",
    "CPE": "positions that restart in each cell",
    "RPE": "positions that restart in each row",
    "B0": "no attention bias",
    "B1": "a learnt bias for each relation between tokens",
    "BMATCH": "a learnt bias that also knows equal words, the order of numbers, rows and the "
    "question's tokens, and balances its relations",
    "BNOWORDS": "BMATCH without equal words",
    "BNONUMBERS": "BMATCH without the order of numbers",
    "BNOORDER": "BMATCH without the order of rows",
    "BNOOFFSETS": "BMATCH without distances in the question",
    "BNOBALANCE": "BMATCH without balance",
    "E0": "no row or column embeddings",
    "E1": "row and column embeddings",
}
DATASETS = {"wikisql": "WikiSQL", "wtq": "WikiTableQuestions"}
METRICS = {
    "multiset": "an answer is right if it has the right values, in any order and as often",
    "set": "an answer is right if it has the right values, in any order and however often",
    "wtq": "an answer is right if the official evaluator of WikiTableQuestions says so",
    "f1": "an answer earns the harmonic mean of its precision and recall over the values",
}
# Each term's name and meaning, under a regular expression that finds the term in a text.
TERMS = {
    r"\bseeds?\b": ("seed", "one repetition of training, with other random numbers"),
    r"\bpoints\b": ("points", "a difference between two percentages"),
    "95%": ("95% interval", "a range that would hold the true value in 95 of 100 such studies"),
    "ANOVA|η²": ("η²", "the share of the variance between runs that a term of the ANOVA explains"),
    r"\b(T|M|PE|B|E) × ": ("×", "an interaction: the effect of one factor depends on the other"),
    "Holm": ("Holm p", "how often luck alone gives such an effect, corrected for the many tests"),
    r"\b[Pp]airs?\b": ("pair", "two encodings that differ in one factor alone"),
    r"\bCPE − under|M0 − under": ("under", "among the encodings with that level"),
    r"\b[Hh]ard\b": ("hard example", "one that every shortcut gets wrong"),
    "(?i)ignore.where": ("ignore WHERE", "answers from the selected column without a look-up"),
    "(?i)guess.the.column": (
        "guess the column",
        "finds the right rows, and guesses which other column is asked for",
    ),
    "(?i)guess.the.value": (
        "guess the value",
        "reads both columns' names, and takes a value that stands twice for the one that is sought",
    ),
    "(?i)ignore.limit": ("ignore LIMIT", "answers as if a LIMIT after WHERE were not there"),
    "(?i)seek anywhere": ("seek anywhere", "looks for a condition's value in every column"),
    "(?i)seek in one column": (
        "seek in one column",
        "guesses the condition's column from where its values stand",
    ),
    "(?i)word overlap": ("word overlap", "picks the cells whose row and column the question names"),
    "(?i)one answer for all": ("one answer for all", "always gives the set's most frequent answer"),
    "(?i)ambiguous cells": (
        "ambiguous cells",
        "a value stands in several cells, so either the row or the column may be wrong",
    ),
    "(?i)other cells": ("other cells", "from neither the right rows alone nor the right column"),
    "(?i)wrong result": ("wrong result", "a wrong count, label or other answer that is no look-up"),
    "(?i)values, refused": ("right values, refused", "your metric asks for more, such as an order"),
    r"\bdf\b": ("df", "degrees of freedom: the independent comparisons in a term"),
    r"\bF\b": ("F", "the variance that a term explains over that of the residual, for each df"),
    "[Rr]esidual": ("residual", "what the terms of the ANOVA leave unexplained"),
    r"\bS = ": ("S", "the probability that a cell follows from the one on its left"),
    r"\b[Vv]ariants?\b": ("variant", "one combination of the swept settings"),
    r"\btemplate": ("template", "a form of SQL query, such as equals: WHERE C2 = 7"),
    r"\bSDPA\b": ("SDPA", "PyTorch's own attention"),
    r"\bChanged\b": ("Changed", "the percentage of answers that change when the table is shuffled"),
    r"\bShortened\b": ("Shortened", "the inputs that lost rows to fit max_tokens"),
    r"\bCut\b": ("Cut", "the answers that decoding stopped at max_answer_tokens"),
    r"\bUnread\b": ("Unread", "the texts from which no answer could be read"),
    r"\bLeaked\b": ("Leaked", "the test examples that also occur in training or validation"),
    "told the cells": (
        "told the cells",
        "trained on the right cells and operation, which is more than the paper's models are told",
    ),
    r"\bLoRA\b": ("LoRA", "small adapters that are trained while the backbone stays as it is"),
    r"\bcausal\b": ("causal input", "no token sees a later one"),
    r"\bbidirectional\b": ("bidirectional input", "a token sees later ones too"),
    r"the paper's +T\d|[01†] the paper's|The paper's(,| \()": (
        "the paper's",
        "the encoding that the paper proposes",
    ),
    **{
        rf"\b{name}\b": (name, f"{one}, the encoding of that model")
        for name, one in PUBLISHED.items()
    },
}
Explained = list[tuple[str, str]]


class Glossary:
    """Explains each term once, to a reader who takes the page in order."""

    def __init__(self) -> None:
        self.unexplained = dict(TERMS)

    def new_in(self, text: str) -> Explained:
        found = [pattern for pattern in self.unexplained if re.search(pattern, text)]
        return [self.unexplained.pop(pattern) for pattern in found]


def level_in_words(factor: str, level: str) -> str:
    return LEVELS.get(level, f"your own {FACTOR_NAMES[factor]} {level}")


def metric_in_words(metric: str) -> str:
    return METRICS.get(metric, "a metric of your own judges an answer")


def in_words(encoding: str) -> str:
    *first, last = (level_in_words(*pair) for pair in Encoding.parse(encoding).levels.items())
    return f"{'; '.join(first)}; and {last}"


def used_levels(results: AnalysedStudy, experiment: str | None = None) -> dict[str, Explained]:
    """For each factor, the levels that are run."""
    runs = results.runs
    runs = runs[runs["experiment"] == experiment] if experiment else runs
    return {
        factor: [
            (one, level_in_words(factor, one)) for one in results.ordered(factor, runs[factor])
        ]
        for factor in FACTORS
    }


def set_in_words(results: AnalysedStudy, place: Place) -> str:
    experiment = results.study.experiments[place[0]]
    if place[1] == roles.ALL:
        return "the mean of {}, {} and {}".format(*roles.parts_of_all(experiment))
    counts = where(results.scores, experiment=place[0], test_set=place[1])["n"]
    n = int(counts.iloc[0]) if len(counts) else None
    if (name := place[1].removesuffix(WHOLE)) != place[1]:
        return f"the {n:,} examples of {name} that every level of T read whole"
    return source_in_words(experiment.data.test[place[1]], experiment.data.train, n)


def source_in_words(source: Source, like: Source | None = None, n: int | None = None) -> str:
    """A description of the source, without what it shares with `like`. `n` counts its examples."""
    if isinstance(source, Synthetic):
        known = _details(like) if isinstance(like, Synthetic) else []
        details = "; ".join(one for one in _details(source) if one not in known)
        text = _generated(source) + f" [{details}]" * bool(details)
    elif source.lookups:
        sample = f"up to {source.n:,} questions drawn from " if source.n else ""
        text = f"{source.lookups:,} made-up look-ups in parts of the tables of {sample}"
    elif source.n:
        text = f"{'' if n else 'up to '}{n or source.n:,} questions drawn from "
    else:
        text = f"the {f'{n:,} ' if n else ''}questions of "
    if isinstance(source, File):
        text += source.file.name
    if isinstance(source, Dataset):
        text += f"the {source.split} split of {DATASETS[source.dataset]}"
    if isinstance(source, Sampled) and source.max_cells:
        text += f", on tables of at most {source.max_cells:,} cells"
    if isinstance(source, Sampled) and source.comparisons:
        text += f", and {source.comparisons:,} made-up questions that compare its tables' numbers"
    return text + f", with the {source.shuffle} shuffled" * bool(source.shuffle)


def _details(source: Synthetic) -> list[str]:
    settings = resolve(source)
    templates = Counter(settings.templates).items()
    return [
        f"integers from 0 to {settings.values - 1}",
        f"column names {'shuffled' if source.shuffle_header else 'in a fixed order'}",
        "templates " + ", ".join(name + f" × {n}" * (n > 1) for name, n in templates),
    ]


def _generated(source: Synthetic) -> str:
    settings = resolve(source)
    text = f"{source.n:,}" if source.n else "an endless stream of"
    text += " SQL queries"
    text += ", some with LIMIT after WHERE," * any(t.endswith("_limit") for t in settings.templates)
    text += f" on generated tables of {_sizes(settings.rows)} rows and "
    text += f"{_sizes(settings.columns)} columns"
    text += ", where one value is often repeated" * any(settings.repetition)
    if settings.decoys:
        which = "of the condition's column" if settings.decoys == "every_row" else "that is sought"
        text += f", where each value {which} has a decoy in another column"
    text += f", with {settings.missing:.0%} of the cells empty" * bool(settings.missing)
    if settings.similarity or source.synthetic == "mixability":
        text += ", where a cell follows from the one on its left with probability "
        text += f"S = {settings.similarity:g}"
    return text


def _sizes(counts: Iterable[int]) -> str:
    *first, last = sorted(set(counts))
    if len(first) > 1 and last - first[0] == len(first):
        return f"{first[0]} to {last}"
    return f"{', '.join(map(str, first))} or {last}" if first else str(last)
