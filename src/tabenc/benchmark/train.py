"""A training step on synthetic data, data loading included, beside stock Transformers."""

import logging
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from tabenc.benchmark.decoding import decode_ms
from tabenc.benchmark.timing import with_peak_memory
from tabenc.config.execution import Execution
from tabenc.config.run import Model, Recipe
from tabenc.config.sources import Synthetic
from tabenc.config.spec import RunSpec
from tabenc.core.hub import CONFIG, WEIGHTS, backbone_type, locate
from tabenc.encoding.grid import PUBLISHED, Encoding
from tabenc.models import store
from tabenc.models.device import fastest_precision, hardware, open_device
from tabenc.tokens.reader import Reader, pad_targets
from tabenc.training.batches import Batches
from tabenc.training.tuned import step_for

STOCK, TUNED = "stock", "stock-tuned"
PADDED = 512, 128  # the lengths of the input and the answer in the paper's code
ROUNDS = 5
LEAD_IN = 32  # untimed steps on a GPU, which use up the batches made during the others' turns
# On a GPU, the last two show what the graphs and the compiler each give.
TUNINGS = {
    "tabenc": Execution(),
    "tabenc-graphs": Execution(cuda_graphs=True, compile=False),
    "tabenc-compiled": Execution(cuda_graphs=True, compile=True),
}
Learner = Callable[[], Tensor]  # takes a step, and returns the sum of the losses so far
logger = logging.getLogger(__name__)


def benchmark_training(
    backbone: str, batch_size: int, encoding: str, steps: int | None, device_name: str = "auto"
) -> list[dict[str, Any]]:
    """A row for each implementation. Each takes `steps` timed steps, in turns, on the same data."""
    device = open_device(device_name)
    on_gpu = device.type == "cuda"
    spec = RunSpec(
        encoding=str(Encoding.parse(encoding)),
        seed=0,
        model=Model(backbone=backbone),
        recipe=Recipe(batch_size=batch_size),
        train=Synthetic(synthetic="train"),
        validation=Path(),
    )
    if on_gpu:  # as many processes make batches as in a study
        torch.set_num_threads(min(torch.get_num_threads(), Execution().threads))
    error = _error_against_stock(spec, device)
    logger.info("decoding")
    decoding = decode_ms(spec, device)
    steps = steps or (250 if on_gpu else 5)
    warm_up, rounds = 150 if on_gpu else 2, min(ROUNDS, steps)

    learners: dict[str, Learner] = {}
    facts: dict[str, dict[str, Any]] = {}

    def start(name: str) -> tuple[float, float]:
        began = time.perf_counter()
        torch.manual_seed(0)
        learners[name] = (_own if name in TUNINGS else _stock)(spec, device, name)
        return _take(learners[name], warm_up) / warm_up, time.perf_counter() - began

    for name in [STOCK, TUNED, *(TUNINGS if on_gpu else ["tabenc"])]:
        logger.info("warming up %s", name)
        (loss, seconds), peak = with_peak_memory(partial(start, name), device)
        facts[name] = {"setup_ms": seconds * 1e3, "peak_mib": peak / 2**20, "warm_up_loss": loss}
        # Dropout differs between them, and nothing else should.
        plain = facts.get("tabenc", facts[name])["warm_up_loss"]
        if not abs(loss - plain) < 0.1 * plain:
            raise RuntimeError(f"the loss of {name} is {loss:.3f}, and should be {plain:.3f}")

    samples: dict[str, list[float]] = {name: [] for name in learners}
    for _ in range(rounds):
        for name, learner in learners.items():
            if on_gpu:
                _take(learner, LEAD_IN)
            began = time.perf_counter()
            _take(learner, steps // rounds)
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
            "precision": fastest_precision(device, spec.model) if name in TUNINGS else "fp32",
            "speedup_over_tuned": float(np.median(samples[TUNED]) / np.median(taken)),
        }
        for name, taken in samples.items()
    ]


def _quartiles(samples: list[float]) -> list[float]:
    return np.percentile(samples, [50, 25, 75]).tolist()


def _take(learner: Learner, steps: int) -> float:
    return [learner() for _ in range(steps)][-1].item()  # which waits for the GPU


def _own(spec: RunSpec, device: torch.device, tuning: str) -> Learner:
    model = store.build(Encoding.parse(spec.encoding), spec.model).to(device).train()
    model.precision = fastest_precision(device, spec.model)
    step, numbers = step_for(model, spec.recipe, TUNINGS[tuning]), count()
    batches = Batches(spec, model.reader, device.type == "cuda").starting_at(0)

    def learn() -> Tensor:
        step(next(batches).parts, next(numbers))
        return step.loss_sum

    return learn


def _stock_model(spec: RunSpec, device: torch.device, attention: str = "eager") -> Any:
    locate(spec.model.backbone, WEIGHTS)
    kind = store.BACKBONES[backbone_type(spec.model.backbone)].stock
    folder = locate(spec.model.backbone, CONFIG).parent
    model = kind.from_pretrained(folder, dtype=torch.float32, attn_implementation=attention)
    return model.to(device)


def _padded(
    spec: RunSpec, device: torch.device, lengths: tuple[int | None, int | None]
) -> Iterator[dict[str, Tensor]]:
    """Batches padded to these lengths, or to their longest. All are made before the timing."""
    reader = Reader.load(Encoding.parse(spec.encoding), spec.model)
    source, ready = Batches(spec, reader, on_gpu=False), []
    for step in range(400 if device.type == "cuda" else 32):
        examples = source.examples(step)
        tokens = reader.pad([reader.input(example) for example in examples], lengths[0])
        labels = pad_targets([reader.target(example) for example in examples], lengths[1])
        ready.append({"input_ids": tokens[0], "attention_mask": tokens[2] > 0, "labels": labels})
    for step in count():
        yield {key: torch.from_numpy(x).to(device) for key, x in ready[step % len(ready)].items()}


def _stock(spec: RunSpec, device: torch.device, name: str) -> Learner:
    """Stock Transformers in fp32, with no table structure.

    `stock` is as the paper's code trains: eager attention, and padding to fixed lengths.
    `stock-tuned` has SDPA, a fused optimiser, and padding to each batch's longest.
    """
    tuned, recipe = name == TUNED, spec.recipe
    model = _stock_model(spec, device, "sdpa" if tuned else "eager").train()
    optimizer = torch.optim.AdamW(model.parameters(), recipe.learning_rate, fused=tuned or None)
    batches = _padded(spec, device, (None, None) if tuned else PADDED)
    total = torch.zeros((), device=device)

    def learn() -> Tensor:
        batch = next(batches)
        labels = batch.pop("labels")
        ids = model.prepare_decoder_input_ids_from_labels(labels)
        logits = model(**batch, decoder_input_ids=ids, use_cache=False).logits.flatten(0, 1)
        loss = cross_entropy(logits, labels.flatten(), label_smoothing=recipe.label_smoothing)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), recipe.max_grad_norm)
        optimizer.step()
        optimizer.zero_grad()
        return total.add_(loss.detach())

    return learn


@torch.no_grad()
def _error_against_stock(spec: RunSpec, device: torch.device) -> float:
    """With the additions at zero, M0 and TPE must give the stock model's logits."""
    own = store.build(PUBLISHED["TAPAS"], spec.model).to(device).eval()
    for parameter in own.structure.parameters():
        parameter.zero_()
    tokens, labels = (x.to(device) for x in Batches(spec, own.reader, on_gpu=False)[0].parts[0])
    stock = _stock_model(spec, device).eval()
    expected = stock(tokens[0], attention_mask=tokens[2] > 0, labels=labels).logits
    error = (own(tokens, labels) - expected)[labels >= 0].abs().max().item()
    if not error < 1e-2:
        raise RuntimeError(f"the logits differ from stock Transformers' by {error:.2g}")
    return error
