"""The role of a test set: which of the paper's sets it stands for.

The role follows from the test set's source or, for a user's file, from its name.
"""

from collections.abc import Sequence

from tabenc.config.experiment import Experiment
from tabenc.config.sources import Dataset, Source, Synthetic, has_generated_lookups
from tabenc.scoring.scored_study import WHOLE

ALL = "ALL (mean)"  # no test set can have this name
GENERALISATION = ("structure", "consistency", "compositional")
SYNTHETIC = (ALL, "in_domain", *GENERALISATION, "mixability")
VALIDATION = "validation (steps)"


def role(name: str, source: Source) -> str | None:
    if source.shuffle or has_generated_lookups(source):
        return None
    if isinstance(source, Synthetic):
        only_lookups = source.decoys and not source.templates
        return None if only_lookups and source.synthetic == "compositional" else source.synthetic
    if source.max_cells:  # an easier set than the paper's
        return None
    return source.dataset if isinstance(source, Dataset) else name.removesuffix(WHOLE)


def parts_of_all(experiment: Experiment) -> list[str]:
    """The three test sets whose mean the paper calls ALL, or none if one is lacking."""
    found = [find(experiment, [kind]) for kind in GENERALISATION]
    return [name for name in found if name] if all(found) else []


def parts(experiment: Experiment, test_set: str) -> list[str]:
    return parts_of_all(experiment) if test_set == ALL else [test_set]


def find(experiment: Experiment, roles: Sequence[str]) -> str | None:
    """The test set that has the first of these roles, preferring a test split to a dev split."""
    for wanted in roles:
        if wanted == ALL and parts_of_all(experiment):
            return ALL
        sources = {n: s for n, s in experiment.data.test.items() if role(n, s) == wanted}
        if sources:
            return min(sources, key=lambda n: getattr(sources[n], "split", "test") != "test")
    return None


def names(experiment: Experiment) -> list[str]:
    """The names of the experiment's test sets, and ALL if it has the three parts of that."""
    return [*experiment.data.test, *([ALL] if parts_of_all(experiment) else [])]


def headline(experiment: Experiment) -> str:
    """The test set that ranks an experiment's encodings, unless it is too easy."""
    return find(experiment, [ALL]) or next(iter(experiment.data.test))


def similarities(experiment: Experiment) -> dict[str, float]:
    """The similarity S of each mixability set, highest first. Empty unless there are several."""
    found: dict[float, str] = {}
    for name, source in experiment.data.test.items():
        if isinstance(source, Synthetic) and role(name, source) == "mixability":
            similarity = 1.0 if source.similarity is None else source.similarity
            # Of two sets with one S, the one that lists more table sizes belongs to the sweep.
            rival = experiment.data.test[found[similarity]] if similarity in found else None
            if rival is None or (source.rows and not getattr(rival, "rows", None)):
                found[similarity] = name
    return {found[s]: s for s in sorted(found, reverse=True)} if len(found) > 1 else {}
