"""A training step on synthetic data, data loading included, beside stock Transformers."""

import logging
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tabenc.benchmark.decoding import decode_ms
from tabenc.benchmark.language import as_texts, stock_decoder
from tabenc.benchmark.learners import Learner, own, stock, stock_model, take
from tabenc.benchmark.timing import with_peak_memory
from tabenc.config.execution import Execution
from tabenc.config.run import Lora, Model, Recipe
from tabenc.config.sources import Synthetic
from tabenc.config.spec import RunSpec
from tabenc.core.hub import DECODERS, backbone_type
from tabenc.encoding.grid import PUBLISHED, Encoding
from tabenc.models import model_io
from tabenc.models.device import fastest_precision, hardware, open_device
from tabenc.tokens.reader import pad_targets
from tabenc.training.examples import TrainingExamples

STOCK, TUNED = "stock", "stock-tuned"
ROUNDS = 5
LEAD_IN = 32  # untimed steps on a GPU, which use up the batches made during the others' turns
# On a GPU, the last two show what the graphs and the compiler each give.
TUNINGS = {
    "tabenc": Execution(cuda_graphs=False),
    "tabenc-graphs": Execution(cuda_graphs=True, compile=False),
    "tabenc-compiled": Execution(cuda_graphs=True, compile=True),
}
logger = logging.getLogger(__name__)


def benchmark_training(
    backbone: str,
    batch_size: int,
    encoding: str,
    steps: int | None,
    device_name: str = "auto",
    lora: int | None = None,
) -> list[dict[str, Any]]:
    """A row for each implementation. Each takes `steps` timed steps, in turns, on the same data."""
    device = open_device(device_name)
    on_gpu = device.type == "cuda"
    spec = RunSpec(
        encoding=str(Encoding.parse(encoding)),
        seed=0,
        model=Model(backbone=backbone, lora=Lora(rank=lora) if lora else None),
        recipe=Recipe(batch_size=batch_size),
        train=Synthetic(synthetic="train"),
        validation=Path(),
    )
    if on_gpu:  # as many processes make batches as in a study
        torch.set_num_threads(min(torch.get_num_threads(), Execution().threads))
    decoder_only = backbone_type(backbone) in DECODERS
    precision = fastest_precision(device, spec.model)
    error = _error_against_stock(spec, device, decoder_only)
    logger.info("decoding")
    decoding = decode_ms(spec, device)
    steps = steps or (250 if on_gpu else 5)
    warm_up, rounds = 150 if on_gpu else 2, min(ROUNDS, steps)

    learners: dict[str, Learner] = {}
    facts: dict[str, dict[str, Any]] = {}

    def start(name: str) -> tuple[float, float]:
        began = time.perf_counter()
        torch.manual_seed(0)
        if name in TUNINGS:
            learners[name] = own(spec, device, TUNINGS[name])
        else:
            learners[name] = (stock_decoder if decoder_only else stock)(spec, device, name == TUNED)
        return take(learners[name], warm_up) / warm_up, time.perf_counter() - began

    for name in [STOCK, TUNED, *(TUNINGS if on_gpu else ["tabenc"])]:
        logger.info("warming up %s", name)
        (loss, seconds), peak = with_peak_memory(partial(start, name), device)
        facts[name] = {"setup_ms": seconds * 1e3, "peak_mib": peak / 2**20, "warm_up_loss": loss}
        # Their losses may differ only by the draws of dropout.
        plain = facts.get("tabenc", facts[name])["warm_up_loss"]
        if not abs(loss - plain) < 0.1 * plain:
            raise RuntimeError(f"the loss of {name} is {loss:.3f}, and should be {plain:.3f}")

    samples: dict[str, list[float]] = {name: [] for name in learners}
    for _ in range(rounds):
        for name, learner in learners.items():
            if on_gpu:
                take(learner, LEAD_IN)
            began = time.perf_counter()
            take(learner, steps // rounds)
            samples[name].append((time.perf_counter() - began) * 1e3 / (steps // rounds))
    return [
        {
            "implementation": name,
            "speedup": float(np.median(samples[STOCK]) / np.median(taken)),
            **dict(zip(("median_ms", "p25_ms", "p75_ms"), _quartiles(taken), strict=True)),
            "steps": steps // rounds * rounds,
            **facts[name],
            "decode_ms": decoding if name in TUNINGS else None,
            "error": error,
            "backbone": backbone,
            "encoding": spec.encoding,
            "batch_size": batch_size,
            "device": device.type,
            "hardware": "{name}, {threads} threads".format_map(hardware(device)),
            "torch": torch.__version__,
            "precision": precision if name in TUNINGS or decoder_only else "fp32",
            "speedup_over_tuned": float(np.median(samples[TUNED]) / np.median(taken)),
            "lora_rank": lora,
        }
        for name, taken in samples.items()
    ]


def _quartiles(samples: list[float]) -> list[float]:
    return np.percentile(samples, [50, 25, 75]).tolist()


@torch.no_grad()
def _error_against_stock(spec: RunSpec, device: torch.device, decoder_only: bool) -> float:
    """The error of our logits against the stock model's, with M0, TPE and the additions at zero."""
    settings = spec.model.model_copy(update={"prefix": "causal"} if decoder_only else {})
    ours = model_io.build(PUBLISHED["TAPAS"], settings).to(device).eval()
    for parameter in ours.structure.parameters():
        parameter.zero_()
    examples = TrainingExamples(spec).of_step(0)
    inputs = ours.reader.pad(list(map(ours.reader.input, examples)))
    targets = pad_targets(list(map(ours.reader.target, examples)))
    tokens, labels = (torch.from_numpy(array).to(device) for array in (inputs, targets))
    theirs = stock_model(spec, device).eval()
    if decoder_only:
        texts = as_texts(ours.reader, examples, device)
        is_label = texts.pop("labels") >= 0
        expected = theirs(**texts, logits_to_keep=labels.shape[1]).logits[is_label]
    else:
        given = {"input_ids": tokens[0], "attention_mask": tokens[2] > 0, "labels": labels}
        expected = theirs(**given).logits[labels >= 0]
    error = (ours(tokens, labels)[labels >= 0] - expected).abs().max().item()
    if not error < 1e-2:
        raise RuntimeError(f"the logits differ from stock Transformers' by {error:.2g}")
    return error
