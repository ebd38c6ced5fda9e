"""How large an experiment's model is, from those of its files that are on this machine."""

from contextlib import suppress
from math import prod
from typing import NamedTuple

from safetensors import SafetensorError, safe_open

from tabenc.config.experiment import Experiment
from tabenc.config.run import Size
from tabenc.core.files import read_json
from tabenc.core.hub import CONFIG, DECODERS, ENCODERS, SHARDS, WEIGHTS, cached

BART_BASE = 140_000_000  # parameters; assumed of a backbone that has not been downloaded
BART_BASE_HEADS = 72  # of its encoder, over all layers
BART_BASE_READING = 0.36  # the share of its parameters that work on each token of an input
FROZEN_WORK = 2 / 3  # of a step, where the weights need no gradient
ADAPTED = 0.003  # parameters for each of the backbone's and each rank; SmolLM2-135M has 0.0022


class ModelSize(NamedTuple):
    parameters: int
    trained: int  # and so stored
    work: float  # for each token of an input, where bart-base has 1
    heads: float  # that attend within an input, where bart-base has 1


def size_of(experiment: Experiment) -> ModelSize:
    model = experiment.model
    if model.scratch:
        return _from_scratch(model.scratch, model.selects)
    parameters = trained = _stored_parameters(model.backbone) or BART_BASE
    work, heads = parameters / BART_BASE, 1.0
    path = cached(model.backbone, CONFIG)
    config = read_json(path) if path else {}
    if config.get("model_type") in (*DECODERS, *ENCODERS):  # all its layers read the input
        layers = config.get("num_hidden_layers") or config.get("n_layer", 12)
        heads = layers * (config.get("num_attention_heads") or config.get("n_head", 12))
        work, heads = work / BART_BASE_READING, heads / BART_BASE_HEADS
    if config.get("model_type") in ENCODERS:  # its embeddings are many, and cost no work
        embeddings = config["vocab_size"] * (config.get("hidden_size") or config["dim"])
        work *= max(1 - embeddings / parameters, 0.01)
    if experiment.zero_shot:
        trained = 0
    elif model.lora:
        trained, work = round(ADAPTED * model.lora.rank * parameters), work * FROZEN_WORK
    return ModelSize(parameters, trained, work, heads)


def _from_scratch(size: Size, selects: bool) -> ModelSize:
    decoder_layers = 0 if selects else size.decoder_layers
    feed_forward = 2 * size.width * (size.feed_forward or 4 * size.width)
    layers = size.encoder_layers + decoder_layers
    attention = 4 * size.width**2 * (layers + decoder_layers)
    count = layers * feed_forward + attention + 4000 * size.width
    heads = size.heads * size.encoder_layers / BART_BASE_HEADS
    return ModelSize(count, count, count / BART_BASE, heads)


def _stored_parameters(backbone: str) -> int:
    """0 if the weights are not here, or are damaged, which a run will report."""
    paths = [cached(backbone, WEIGHTS)]
    if not paths[0] and (index := cached(backbone, SHARDS)):
        paths = list(index.parent.glob("*-of-*.safetensors"))
    count = 0
    for path in filter(None, paths):
        with suppress(SafetensorError), safe_open(path, "numpy") as file:
            count += sum(prod(file.get_slice(name).get_shape()) for name in file.keys())  # noqa: SIM118
    return count
