"""Test sets that a shortcut nearly solves, and what can show the task to be learnt instead."""

from tabenc.analysis import roles
from tabenc.config.sources import Source, Synthetic
from tabenc.core.words import listed
from tabenc.data.synthetic.settings import resolve
from tabenc.scoring.scored_study import ScoredStudy, where

TOO_EASY = 90  # a test set whose shortcut scores more cannot show that the task was learnt


def learnt_on(scored: ScoredStudy, experiment: str) -> str:
    """The test set that tells whether an encoding has learnt the task.

    It is that in domain, or else the first, unless that is too easy and another is not.
    """
    settings = scored.study.experiments[experiment]
    usual = roles.find(settings, ["in_domain"]) or next(iter(settings.data.test))
    if usual in too_easy(scored, experiment):
        return harder_set(scored, experiment) or usual
    return usual


def too_easy(scored: ScoredStudy, experiment: str) -> list[str]:
    """The experiment's test sets whose shortcut scores over TOO_EASY."""
    return [name for name, value in scored.shortcuts[experiment].items() if value > TOO_EASY]


def harder_set(scored: ScoredStudy, experiment: str) -> str | None:
    """The experiment's test set that can best show the task to be learnt, if any can.

    Sets with decoys come first, in the config's order, and then that with the lowest shortcut. A
    shuffled set is the last resort.
    """
    sources = scored.study.experiments[experiment].data.test
    shortcuts = scored.shortcuts[experiment]

    def rank(name: str) -> tuple[bool, float]:
        return bool(sources[name].shuffle), -1 if _has_decoys(sources[name]) else shortcuts[name]

    usable = [name for name in sources if name in shortcuts and shortcuts[name] <= TOO_EASY]
    return min(usable, key=rank, default=None)


def warning(scored: ScoredStudy, experiment: str) -> str:
    """Sentences that name the sets which are too easy, and what to use. Empty if there is none."""
    if not (easy := too_easy(scored, experiment)):
        return ""
    shortcuts = scored.shortcuts[experiment]
    sets = listed([f"{name} ({shortcuts[name]:.1f}%)" for name in easy])
    return (
        f"A shortcut scores over {TOO_EASY}% on {sets}, which therefore cannot show the task to "
        f"be learnt. {remedy(scored, experiment, easy[0])}"
    )


def remedy(scored: ScoredStudy, experiment: str, test_set: str) -> str:
    """The sentence that says what can show the task to be learnt, where `test_set` cannot."""
    if harder := harder_set(scored, experiment):
        shortcut = scored.shortcuts[experiment][harder]
        return f"The set {harder} can: its shortcut is {shortcut:.1f}%."
    data = scored.study.experiments[experiment].data
    source = data.test[test_set]
    if isinstance(source, Synthetic) and (
        resolve(source).decoys != "every_row" or min(resolve(source).columns) < 4
    ):
        added = "synthetic: decoys"
        if _has_decoys(source) or _has_decoys(data.train):
            added += ", decoys: every_row"
        return (
            f"Add a test set that can: {{{added}}}, with the rows, columns, values and "
            "shuffle_header of the training tables, which then need four columns or more."
        )
    place = {"experiment": experiment, "test_set": test_set, "metric": scored.metric(experiment)}
    if hard := where(scored.scores, **place)["hard_n"].iloc[0]:
        examples = f"{hard:,.0f} hard example{'s' * bool(hard > 1)}"
        return f"Only the {examples} of {test_set} can, so add more questions of that kind."
    return "Add questions that its shortcut gets wrong."


def _has_decoys(source: Source | None) -> bool:
    return isinstance(source, Synthetic) and bool(resolve(source).decoys)
