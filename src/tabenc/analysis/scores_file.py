"""Select the runs of one ANOVA from a user's file of scores, and check them."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from tabenc.analysis.spreadsheet import numbers, read_rows
from tabenc.core.errors import TabencError
from tabenc.encoding.grid import FACTORS, LEVELS

log = logging.getLogger(__name__)
MAX_LEVELS = 50


def read_scores(
    path: Path, factors: Sequence[str], response: str, selection: Mapping[str, str | None]
) -> pd.DataFrame:
    """The factors, the response and any seed of the rows that match `selection` and have a score.

    `selection` maps a column to its wanted value, or to None if the column must not vary. If
    `factors` is empty, the five factors and any swept settings are used.
    """
    if response.lower() in map(str.lower, factors or FACTORS):
        raise TabencError(f"{response} cannot be both a factor and the response")
    rows = read_rows(path, [*(factors or FACTORS), response])
    # Given values are applied first, because a test set may belong to only one experiment.
    for column, wanted in sorted(selection.items(), key=lambda choice: choice[1] is None):
        rows = _select(path, rows, column, wanted)
    swept = _swept(rows)
    factors = factors or [*FACTORS, *swept]
    if ignored := [name for name in swept if name not in map(str.lower, factors)]:
        raise TabencError(
            f"{path} sweeps {ignored[0]}, and its levels are not replicates. Add it to --factors; "
            "--terms says what is fitted"
        )

    scores = pd.DataFrame({factor: rows[factor.lower()].str.upper() for factor in factors})
    scores[response] = numbers(path, rows[response.lower()])
    if unscored := scores.index[scores[response].isna()].tolist():
        log.warning(
            "%s: left out %d rows with no %s (first: line %d)",
            *(path, len(unscored), response, unscored[0]),
        )
    scores = scores.dropna(subset=response)
    for factor in factors:
        scores = _without_missing(path, factor, scores)
    if scores.empty:
        raise TabencError(f"{path} has no row with a value of {response}")
    for factor in factors:
        scores[factor] = _one_spelling(path, factor, scores[factor])
        _check_levels(path, factor, scores[factor])
    others = rows.loc[scores.index].drop(columns=[name.lower() for name in scores])
    _check_replicates(path, scores[list(factors)], others)
    return scores.assign(seed=others["seed"]) if "seed" in others else scores


def _swept(rows: pd.DataFrame) -> list[str]:
    """The columns that vary, among those that a study's `variant` column names."""
    variants = rows["variant"].unique() if "variant" in rows else []
    names = [part.partition("=")[0] for variant in variants for part in variant.split("+")]
    return [name for name in dict.fromkeys(names) if name in rows and rows[name].nunique() > 1]


def _without_missing(path: Path, factor: str, scores: pd.DataFrame) -> pd.DataFrame:
    """The scores without rows whose level is marked missing. `none` and `null` are levels."""
    missing = scores[factor].isin(["NA", "N/A", "#N/A", "NAN", "<NA>", "?"])
    if lines := scores.index[missing].tolist():
        log.warning(
            "%s: left out %d rows whose %s is %s (first: line %d); if that is a level, rename it",
            *(path, len(lines), factor, scores[factor][lines[0]], lines[0]),
        )
    return scores[~missing]


def _one_spelling(path: Path, factor: str, levels: pd.Series) -> pd.Series:
    """The levels with one spelling for each number, so that 1e-4 and 0.0001 are one level."""
    firsts: dict[object, str] = {}
    same = {}
    for level in levels.unique():
        value = pd.to_numeric(
            level.replace(",", ".") if level.startswith("0,") else level, "coerce"
        )
        same[level] = firsts.setdefault(" ".join(level.split()) if pd.isna(value) else value, level)
        if same[level] != level:
            log.warning(
                "%s: %s and %s count as one level of %s; if they are two, rename one",
                path,
                same[level],
                level,
                factor,
            )
    return levels.map(same)


def _check_levels(path: Path, factor: str, levels: pd.Series) -> None:
    if lines := levels.index[levels == ""].tolist():
        raise TabencError(f"{path}, line {lines[0]}: no level of {factor}; fill it in")
    if levels.nunique() > MAX_LEVELS:
        raise TabencError(f"{path}: {factor} has over {MAX_LEVELS} levels; is it a factor?")
    known = levels.isin(list(LEVELS.get(factor.upper(), ())))
    # An unknown level may be the user's own or a typo. Only the user can tell, so warn.
    for line, level in levels[~known].drop_duplicates().items() if known.any() else ():
        if not level.isalnum():
            raise TabencError(
                f"{path}, line {line}: {level!r} is not a level of {factor}; "
                "write it in letters and digits only"
            )
        log.warning("%s, line %d: %r counts as a new level of %s", path, line, level, factor)


def _check_replicates(path: Path, levels: pd.DataFrame, others: pd.DataFrame) -> None:
    """Refuse or warn of rows that only look like replicates, since they change every p value."""
    if "seed" in others:
        if lines := levels.index[levels.assign(seed=others["seed"]).duplicated()].tolist():
            raise TabencError(
                f"{path}, line {lines[0]}: these levels and this seed occur on an earlier line. "
                "Remove the repeat, or add the column that tells them apart to --factors; "
                "--terms says what is fitted"
            )
    elif repeats := levels.duplicated().sum():
        cells = others.groupby([levels[factor] for factor in levels])
        varying = [name for name in others if cells[name].nunique().max() > 1]
        log.warning(
            "%s has no seed column, and %d rows repeat earlier levels: they count as replicates%s",
            *(path, repeats),
            f". They differ in {', '.join(varying)}; add a factor to --factors" if varying else "",
        )


def _select(path: Path, rows: pd.DataFrame, column: str, wanted: str | None) -> pd.DataFrame:
    option = "--" + column.replace("_", "-")
    if column not in rows:
        if wanted is not None:
            raise TabencError(f"{path} has no column {column}: leave out {option}")
        return rows
    found = list(rows[column].unique())
    if wanted is None:
        if len(found) > 1:
            line = rows.index[rows[column] == found[1]][0]
            raise TabencError(
                f"{path} mixes several values of {column} (line {line} has {found[1]!r}), and one "
                f"ANOVA covers one. Choose with {option}: {', '.join(found[:20])}"
            )
        return rows
    if wanted not in found:
        raise TabencError(f"{path} has no {column} {wanted!r}; it has {', '.join(found[:20])}")
    return rows[rows[column] == wanted]
