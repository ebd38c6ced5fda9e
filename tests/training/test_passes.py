"""A batch of real tables is cut into passes that hold little padding, in few shapes."""

from itertools import product
from pathlib import Path

import pytest
import tiny
from hypothesis import given
from hypothesis import strategies as st

from tabenc.config.run import Model, Recipe
from tabenc.config.sources import Archive, Dataset
from tabenc.config.spec import RunSpec
from tabenc.data.prepare import prepare
from tabenc.tokens.reader import IGNORED
from tabenc.training.batches import Batches
from tabenc.training.cuda_graphs import MOST_GRAPHS
from tabenc.training.passes import PASS_TOKENS, least_padding

ARCHIVES = {"wikisql": "wikisql/data.tar.bz2", "wtq": "wtq/WikiTableQuestions.zip"}


@given(st.lists(st.integers(1, 1024), min_size=1, max_size=9), st.integers(500, 9000))
def test_every_input_is_in_one_pass_within_the_limit(lengths, most_tokens):
    lengths.sort(reverse=True)
    passes = [lengths[cut] for cut in least_padding(lengths, most_tokens)]
    assert [length for one in passes for length in one] == lengths
    assert all(len(one) == 1 or len(one) * one[0] <= most_tokens for one in passes)


@given(st.lists(st.integers(1, 1024), min_size=8, max_size=8))
def test_no_cut_into_powers_of_two_costs_less(lengths):
    def cost(sizes):
        return sum(PASS_TOKENS + size * lengths[sum(sizes[:i])] for i, size in enumerate(sizes))

    lengths.sort(reverse=True)
    every = (s for n in range(1, 5) for s in product((2, 4, 8), repeat=n) if sum(s) == 8)
    found = [cut.stop - cut.start for cut in least_padding(lengths, 10**6)]
    assert cost(found) <= min(map(cost, every))


@pytest.mark.parametrize("dataset", ARCHIVES)
def test_padding_on_real_tables(public_data, tmp_path, dataset):
    source = Dataset(dataset=dataset, split="train", n=960)
    prepare(
        source, tmp_path / "train.jsonl", Archive(location=str(public_data / ARCHIVES[dataset]))
    )
    for encoding in ("T0-M0-TPE-B0-E1", "T2-M3-TPE-B1-E1"):
        settings = {"model": Model(max_tokens=1024), "recipe": Recipe(batch_size=24)}
        spec = RunSpec(
            encoding=encoding, seed=0, train=tmp_path / "train.jsonl", validation=Path(), **settings
        )
        model = tiny.model(
            encoding, tokenizer=Model().backbone, max_tokens=1024, max_answer_tokens=128
        )
        reader = model.reader
        batches, parts, real = Batches(spec, model, on_gpu=True), [], 0
        for step in range(40):
            own, examples = batches[step].parts, batches.examples.of_step(step)
            found = [
                (tokens[0, tokens[2] > 0].tolist(), labels[labels != IGNORED].tolist())
                for part in own
                for tokens, labels in zip(part.tokens.unbind(1), part.labels, strict=True)
            ]
            expected = [(reader.input(x).tokens[0].tolist(), reader.target(x)) for x in examples]
            assert sorted(found) == sorted(expected)
            parts, real = parts + own, real + sum(len(ids) for ids, _ in expected)
        shapes = {(*part.tokens.shape, *part.labels.shape) for part in parts}
        padded = sum(part.size for part in parts) / real
        print(f"{dataset} {encoding}: {padded:.2f}, {len(parts) / 40} passes, {len(shapes)} shapes")
        assert padded <= 1.35
        assert len(shapes) <= MOST_GRAPHS / 2
