"""What was trained, in words: a scaled-down or unfinished study says so beside its numbers."""

from collections.abc import Iterable

import pandas as pd

from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.config.experiment import Experiment
from tabenc.config.study import Study
from tabenc.encoding.grid import FACTORS
from tabenc.figures.drawn import IMPROVING
from tabenc.scoring.improving import PLATEAU, RISING
from tabenc.scoring.scale import scaled_down
from tabenc.scoring.scored_study import DIVERGED, FINISHED, MISSING, where


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def facts(results: AnalysedStudy, name: str) -> list[str]:
    """An experiment's model, steps and seeds, and its sweep and budget if it has them."""
    experiment, runs = results.study.experiments[name], where(results.runs, experiment=name)
    variants = experiment.at_each_variant
    found = [model_in_words(variants)]
    if any(one.model.selects for one in variants):
        found.append(_answering_in_words(results.study, name))
    models = [results.model(name, variant) for variant in experiment.variants]
    if experiment.model.server:
        found.append("behind a server")
    elif runs["decoder_only"].eq(True).any():
        found.append(f"{either(one.prefix for one in models)} input")
        found += ["chat template"] * all(one.prompt.chat for one in models)
    if any(one.prompt.shots for one in models):
        found.append(f"{either(one.prompt.shots for one in models)}-shot")
    if len(millions := runs["parameters"].dropna() / 1e6):
        form = ",.0f" if millions.min() >= 10 else ".2f"
        found.append(f"{_span(millions, form)}M parameters")
    taken = where(runs, status=FINISHED)["steps_taken"]
    steps = taken if len(taken) else pd.Series([one.recipe.steps for one in variants])
    sizes = either(one.recipe.batch_size for one in variants)
    found.append(f"{_span(steps)} steps of {sizes}" if steps.any() else "no training")
    found += [count(runs["seed"].nunique(), "seed")] * (not experiment.trains_nothing)
    for factor, levels in list(results.levels(name).items())[len(FACTORS) :]:
        found.append(f"swept {factor} ({', '.join(levels)})")
    grid = len(experiment.encodings.select()) * len(variants)
    if (chosen := runs["label"].nunique()) < grid:
        found.append(f"a budget of {chosen} from a grid of {grid}")
    return found


def model_in_words(variants: list[Experiment]) -> str:
    if parent := variants[0].init_from:
        return f"the models of {parent}"
    if not (sizes := [one.model.scratch for one in variants if one.model.scratch]):
        text = either(one.model.name for one in variants)
        if ranks := [
            one.model.lora.rank for one in variants if one.model.lora and one.recipe.steps
        ]:
            text += f" with LoRA of rank {either(ranks)}"
        return text
    kind = either("an encoder" if one.model.selects else "BART" for one in variants)
    layers = either(
        f"{size.encoder_layers}" + f"+{size.decoder_layers}" * (not one.model.selects)
        for one in variants
        if (size := one.model.scratch)
    )
    return f"{kind} from scratch, width {either(size.width for size in sizes)}, {layers} layers"


def _answering_in_words(study: Study, experiment: str) -> str:
    return either(
        f"selecting cells ({'told the cells' if study.told_cells(run) else 'from answers alone'})"
        if study.settings(run).model.selects
        else "generating the answer"
        for run in study.runs(experiment)
    )


def either(values: Iterable[object]) -> str:
    return " or ".join(dict.fromkeys(map(str, values)))


def _span(values: pd.Series, form: str = ",.0f") -> str:
    return " to ".join(dict.fromkeys(format(end, form) for end in (values.min(), values.max())))


def largest_share(scores: pd.DataFrame, column: str) -> str:
    """The largest share of a test set's examples that the column counts, as in `2.5%`, or ''."""
    share = (scores[column] / scores["n"]).max()
    return f"{max(share, 0.001):.1%}" if share > 0 else ""


def notice(results: AnalysedStudy, experiments: Iterable[str]) -> str:
    """The notice under a figure or table: what these experiments trained, and any warnings."""
    parts = []
    for name in dict.fromkeys(experiments):
        experiment, runs = results.study.experiments[name], where(results.runs, experiment=name)
        text = f"{name}: {', '.join(facts(results, name))}"
        if scaled_down(experiment, results.study.experiments):
            text += " (scaled down from the paper)"
        if len(experiment.variants) > 1:
            text += "; a mean over encodings includes all their variants"
        if seeds := results.seeds_lacking(name):
            text += f"; TOO FEW RUNS FOR AN INTERVAL OR A VERDICT, which take {seeds} seeds"
        elif name in results.sizes() and not results.learnt(name):
            text += f"; {results.nothing_learnt(name).upper()}"
        if improving := len(where(runs, convergence=RISING)):
            text += f"; {count(improving, 'run')} still improving ({IMPROVING})"
        if stuck := len(where(runs, convergence=PLATEAU)):
            text += f"; {count(stuck, 'run')} on a plateau"
        if leaked := largest_share(where(results.scores, experiment=name), "leaked"):
            text += f"; up to {leaked} of a test set leaked from training or validation"
        if diverged := len(where(runs, status=DIVERGED)):
            text += f"; {count(diverged, 'diverged run')} left out"
        if missing := len(where(runs, status=MISSING)):
            text += f"; UNFINISHED, {missing:,} of {count(len(runs), 'run')} missing"
        parts.append(text + ".")
    return " ".join(parts)
