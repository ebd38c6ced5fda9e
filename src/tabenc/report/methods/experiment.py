"""The paragraph that describes an experiment, from its settings."""

import json
from collections.abc import Iterable
from importlib.metadata import version

from tabenc.analysis.analysed_study import AnalysedStudy
from tabenc.config.experiment import BUILT_IN_READING, Experiment
from tabenc.config.prompt import Prompt
from tabenc.config.run import FREQUENT_WORDS, SUBWORDS, WORDS, Model, Recipe
from tabenc.config.sources import Dataset, Source
from tabenc.core.words import listed
from tabenc.encoding.grid import FACTORS
from tabenc.figures.scale import count, either, largest_share, model_in_words
from tabenc.report import terms
from tabenc.report.methods.text import Cite, Text
from tabenc.scoring.improving import PLATEAU, RISING
from tabenc.scoring.scale import scaled_down
from tabenc.scoring.scored_study import DIVERGED, MISSING, where
from tabenc.tokens.prompt_text import text_of

OF_BACKBONES = {
    "facebook/bart-": "lewis2020",
    "google-t5/": "raffel2020",
    "HuggingFaceTB/SmolLM2": "allal2025",
}
OF_DATASETS = {"wikisql": "zhong2017", "wtq": "pasupat2015"}


def paragraph(results: AnalysedStudy, name: str) -> Text:
    experiment, runs = results.study.experiments[name], where(results.runs, experiment=name)
    variants = experiment.at_each_variant
    encodings, seeds = count(runs["encoding"].nunique(), "encoding"), runs["seed"].nunique()
    yield f"In the experiment {name}, we" if len(results.study.experiments) > 1 else "We"
    yield f" tested {encodings} of a table with tabenc {version('tabenc')}, "
    yield "which implements a published study of such encodings"
    yield Cite("mouravieff2025")
    factors = (
        f"the {terms.FACTOR_NAMES[factor]} ({'; '.join(f'{a}: {b}' for a, b in levels)})"
        for factor, levels in terms.used_levels(results, name).items()
    )
    yield f". An encoding is a choice of {listed(list(factors))}. "
    for factor, levels in list(results.levels(name).items())[len(FACTORS) :]:
        yield f"We also varied {factor} ({', '.join(levels)}). "
    if (chosen := runs["label"].nunique()) < (
        grid := len(experiment.encodings.select()) * len(variants)
    ):
        yield f"A design chose {chosen} of the {grid} combinations. "
    yield from _model(results, name, variants)
    yield from _prompts(results, name)
    yield from _training(experiment, [one.recipe for one in variants], seeds)
    yield "The test data were "
    for number, (test_set, source) in enumerate(experiment.data.test.items()):
        yield "; " * bool(number) + f"{test_set}: "
        yield terms.set_in_words(results, (name, test_set))
        yield from _credit(source)
    yield ". "
    yield from _answering(results, name, variants)
    yield f"In scoring, {terms.metric_in_words(experiment.metrics[0])}. "
    for metric in experiment.metrics[1:]:
        yield f"We also scored by {metric}, in which {terms.metric_in_words(metric)}. "
    if experiment.baselines:
        yield f"The answers of {listed(list(experiment.baselines))} were scored alike. "
    yield from _reservations(results, name)


def _answering(results: AnalysedStudy, name: str, variants: list[Experiment]) -> Text:
    generating = [one for one in variants if not one.model.selects]
    selecting = [one for one in variants if one.model.selects]
    if generating and not generating[0].model.server:
        beams, models = generating[0].decoding.beams, _models(results, name)
        yield "Generated answers" if selecting else "Answers"
        yield f" were decoded {'greedily' if beams == 1 else f'with {beams} beams'}, "
        yield f"to at most {either(x.max_answer_tokens for x in models if not x.selects)} tokens. "
    if any(one.zero_shot for one in variants):
        reading = variants[0].reading
        yield "An untrained model's answer was read from its whole reply by "
        yield "tabenc's rule" if reading == BUILT_IN_READING else f"our own rule {reading}"
        yield ", and a reply that held none counted as wrong. "
    if not selecting:
        return
    yield "A selecting model answered with cells of one column, or with their count, sum, average, "
    yield from ("minimum or maximum", Cite("herzig2020"), ". It learnt from ")
    yield either(
        "the right cells and operation, which the original study's models were not told"
        if results.study.told_cells(run)
        else "the answers alone"
        for run in results.study.runs(name)
        if results.study.settings(run).model.selects
    )
    yield ". "
    scores = where(results.scores, experiment=name, metric=results.metric(name))
    if shares := [
        f"{share:.1f}% of {test_set}"
        for test_set, share in scores.groupby("test_set", sort=False)["reachable"].first().items()
        if share < 100
    ]:
        yield f"Some selection could answer {listed(shares)}; the rest were scored too. "


def _models(results: AnalysedStudy, name: str) -> list[Model]:
    return [results.model(name, variant) for variant in results.study.experiments[name].variants]


def _prompts(results: AnalysedStudy, name: str) -> Text:
    """The prompts word for word, and their solved examples."""
    experiment, runs = results.study.experiments[name], where(results.runs, experiment=name)
    decoder_only = runs["decoder_only"].eq(True).any()
    prompts = [x.prompt for x in _models(results, name) if decoder_only or x.prompt != Prompt()]
    if not prompts:
        return
    yield f"The prompt was {either(f'“{_escaped(text_of(one))}”' for one in prompts)}, "
    yield "where \\n is a new line and a name in braces stands for that part of the example. "
    if experiment.data.train and any(one.shots for one in prompts):
        yield f"Before it came {either(one.shots for one in prompts)} solved examples in the same "
        yield "form, which were the same in every run, from "
        yield from (terms.source_in_words(experiment.data.train), *_credit(experiment.data.train))
        yield ". "


def _escaped(text: str) -> str:
    return text.replace("\n", "\\n")


def _served(models: list[Model]) -> Text:
    yield f"We asked {either(one.name for one in models)} through a server's chat API, "
    yield "which was given every table whole, with the options "
    yield either(json.dumps(one.request_options) for one in models)
    yield ". The questions and tables were lower-cased" * all(one.lowercase for one in models)
    yield ". "


def _model(results: AnalysedStudy, name: str, variants: list[Experiment]) -> Text:
    runs, models = where(results.runs, experiment=name), _models(results, name)
    if models[0].server:
        yield from _served(models)
        return
    yield "We used " if all(one.zero_shot for one in variants) else "We started from "
    yield model_in_words(variants)
    if not variants[0].init_from:
        names = [one.backbone for one in models if not one.scratch]
        names += ["facebook/bart-" for one in models if one.scratch and not one.selects]
        yield from (
            Cite(key)
            for start, key in OF_BACKBONES.items()
            if any(n.startswith(start) for n in names)
        )
        if all(one.scratch and one.scratch.init == "mimetic" for one in models):
            yield from (", with mimetic initialisation", Cite("trockman2023"))
    if any(one.model.lora and one.recipe.steps for one in variants):
        yield from (", and left the backbone frozen under its adapters", Cite("hu2022"))
    yield f". Inputs had at most {either(one.max_tokens for one in models)} tokens"
    if runs["decoder_only"].eq(True).any():
        yield f", with {either(one.prefix for one in models)} attention"
        yield ", in the model's chat template" * all(one.prompt.chat for one in models)
    yield ". The questions and tables were lower-cased" * all(one.lowercase for one in models)
    yield ". "
    if any(one.scratch or one.tokenizer for one in models):
        size = either(f"{one.vocabulary_size:,}" for one in models)
        own = {
            WORDS: "tabenc's small vocabulary of words and numbers",
            SUBWORDS: f"a byte-pair encoding of up to {size} tokens, learnt from the training data",
            FREQUENT_WORDS: f"a vocabulary of up to {size} of the training data's most frequent "
            "words, with one token for numbers of several digits and one for all other words",
        }
        used = either(own.get(one.tokenizer_name, one.tokenizer_name) for one in models)
        yield f"The tokenizer was {used}. "
    if any(one.bias_scale != 1 for one in models):
        yield f"Any attention bias was scaled by {either(f'{x.bias_scale:g}' for x in models)}. "


def _training(experiment: Experiment, recipes: list[Recipe], seeds: int) -> Text:
    def each(values: Iterable[float | None]) -> str:
        return either("any number of" if x is None else f"{x:,.10g}" for x in values)

    def setting(key: str) -> str:
        return each(getattr(recipe, key) for recipe in recipes)

    train, longest = experiment.data.train, max(recipe.steps for recipe in recipes)
    if train is None or not longest:
        yield "We did no training. "
        return
    patient = any(x.patience and x.patience * x.validate_every < x.steps for x in recipes)
    targets = [recipe.stop_at for recipe in recipes if recipe.stop_at]
    yield f"Each encoding was trained with {count(seeds, 'seed')}, for "
    yield "up to " * (patient or bool(targets))
    yield f"{setting('steps')} steps of {setting('batch_size')} examples, on "
    yield from (terms.source_in_words(train), *_credit(train))
    if heights := sorted({height for one in recipes for height in one.cut_to_rows or ()}):
        yield f". Training tables were cut to {either(heights)} rows, or to more if the answer "
        yield "needed them, and test tables were not"
    done = 0
    for lesson in experiment.data.curriculum:
        if done < longest:
            yield f". Steps {done + 1:,} to {min(done + lesson.steps, longest):,} instead used "
            yield terms.source_in_words(lesson.train, train)
        done += lesson.steps
    yield from (". The optimiser was AdamW", Cite("loshchilov2019"))
    yield f", with a second beta of {setting('adam_beta2')}, "
    yield f"a weight decay of {setting('weight_decay')} "
    yield f"and gradients clipped at a norm of {setting('max_grad_norm')}. "
    yield f"Label smoothing was {setting('label_smoothing')}. "
    yield f"The learning rate was {setting('learning_rate')}"
    if any(one.warmup_steps for one in recipes):
        yield f" after {setting('warmup_steps')} steps of warm-up"
    falling = (min(x.decay_steps or x.steps, x.steps - x.warmup_steps) for x in recipes)
    if last := each(steps for steps in falling if steps > 0):
        yield f", and fell linearly to zero over the last {last} steps"
    yield f". We validated by exact match every {setting('validate_every')} steps, on "
    validation = experiment.data.validation
    assert validation
    yield from (terms.source_in_words(validation, train), *_credit(validation))
    yield f", stopped after {setting('patience')} validations without a gain" * patient
    yield f", stopped once it reached {each(targets)}%" if targets else ""
    yield ", and kept the most accurate weights. "


def _credit(source: Source) -> Text:
    if isinstance(source, Dataset):
        yield Cite(OF_DATASETS[source.dataset])


def _reservations(results: AnalysedStudy, name: str) -> Text:
    runs, experiments = where(results.runs, experiment=name), results.study.experiments
    if len(known := runs.dropna(subset="hardware")):
        yield "The runs were trained on " if known["steps_taken"].any() else "The model ran on "
        yield either(known["hardware"])
        yield f", in {used}. " if (used := either(known["precision"].dropna())) else ". "
    for rows, words in (
        (where(runs, convergence=RISING), "had not stopped improving"),
        (where(runs, convergence=PLATEAU), "ended on a plateau"),
        (where(runs, status=DIVERGED), "diverged, and got no score"),
        (where(runs, status=MISSING), "had not finished"),
    ):
        yield f"Of {count(len(runs), 'run')}, {len(rows)} {words}. " * bool(len(rows))
    scores = where(results.scores, experiment=name)
    for column, words in (
        ("shortened", "lost rows to fit"),
        ("leaked", "also occur in training or validation"),
    ):
        if share := largest_share(scores, column):
            yield f"Up to {share} of a test set's examples {words}. "
    yield "The experiment is smaller than the original study." * scaled_down(
        experiments[name], experiments
    )
