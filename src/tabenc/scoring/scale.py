"""Whether an experiment is scaled down from the paper's, which the report must then say."""

from collections.abc import Mapping
from statistics import mean

from tabenc.config.experiment import Experiment
from tabenc.config.sources import Dataset, Synthetic, has_generated_lookups
from tabenc.data.synthetic.settings import resolve

# The paper's steps, batch size and max_tokens.
ON_SYNTHETIC_DATA, ON_REAL_DATA = (200_000, 8, 512), (20_000, 24, 1024)
MIXABILITY_TEMPLATES = ("equals",)  # all that the paper trains on at S = 1


def scaled_down(experiment: Experiment, others: Mapping[str, Experiment] | None = None) -> bool:
    """Whether any variant trains from scratch, or with less training or data than the paper's.

    A pretrained backbone's name does not tell its size, so that is not judged. A model that is
    not trained is judged by its test sets, and by that of the `others` which it starts from.
    """
    variants = experiment.at_each_variant
    parent = (others or {}).get(experiment.init_from or "")
    if parent and not all(one.recipe.steps for one in variants) and scaled_down(parent, others):
        return True
    return any(map(_smaller, variants))


def _smaller(one: Experiment) -> bool:
    if not one.recipe.steps:
        tests = one.data.test.values()
        return any(isinstance(test, Synthetic) and _smaller_tables(test) for test in tests)
    train = one.data.train
    ours = one.recipe.steps, one.recipe.batch_size, one.model.max_tokens
    papers = ON_SYNTHETIC_DATA if isinstance(train, Synthetic) else ON_REAL_DATA
    return bool(
        one.model.scratch
        or any(own < theirs for own, theirs in zip(ours, papers, strict=True))
        or (isinstance(train, Dataset | Synthetic) and train.n)
        or (isinstance(train, Dataset) and train.max_cells)
        or has_generated_lookups(train)
        or (isinstance(train, Synthetic) and _simpler(train))
    )


def _simpler(train: Synthetic) -> bool:
    ours, papers = resolve(train), resolve(Synthetic(synthetic="train"))
    enough = [papers.templates, *([MIXABILITY_TEMPLATES] if ours.similarity == 1 else [])]
    return _smaller_tables(train) or not any(set(one) <= set(ours.templates) for one in enough)


def _smaller_tables(source: Synthetic) -> bool:
    ours, papers = resolve(source), resolve(Synthetic(synthetic=source.synthetic))
    return (
        ours.values < papers.values
        or mean(ours.rows) < mean(papers.rows)
        or mean(ours.columns) < mean(papers.columns)
    )
