"""A decoder-only model as stock Transformers and peft train it, in the precision that we use."""

from itertools import count
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from tabenc.benchmark.learners import Learner, stock_model
from tabenc.config.spec import RunSpec
from tabenc.core.table import Example
from tabenc.encoding.grid import Encoding
from tabenc.models.device import fastest_precision
from tabenc.tokens.reader import IGNORED, Reader
from tabenc.training.examples import TrainingExamples


def as_texts(reader: Reader, examples: list[Example], device: torch.device) -> dict[str, Tensor]:
    """Each prompt with its answer, padded on the left. `labels` are of the last tokens alone."""
    answers = [torch.tensor(reader.target(example)) for example in examples]
    prompts = (torch.from_numpy(reader.input(example).tokens[0]) for example in examples)
    texts = [torch.cat(pair)[:-1] for pair in zip(prompts, answers, strict=True)]
    ids, labels = (pad_sequence(x, True, IGNORED, "left").to(device) for x in (texts, answers))
    mask = ids != IGNORED
    given = {"input_ids": ids.clamp(min=0), "attention_mask": mask, "labels": labels}
    return given | {"position_ids": (mask.cumsum(1) - 1).clamp(min=0)}


def stock_decoder(spec: RunSpec, device: torch.device, tuned: bool) -> Learner:
    """With SDPA, padding to each batch's longest, and no table structure.

    If `tuned`, it also has a fused optimiser, and computes only the logits of the last tokens.
    """
    recipe, half = spec.recipe, fastest_precision(device, spec.model) == "bf16"
    dtype = torch.bfloat16 if half and spec.model.lora else torch.float32
    model: Any = stock_model(spec, device, "sdpa", dtype).train()
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, recipe.learning_rate, fused=tuned or None)
    reader = Reader.load(Encoding.parse(spec.encoding), spec.model)
    source, steps = TrainingExamples(spec), range(400 if device.type == "cuda" else 32)
    ready = [as_texts(reader, source.of_step(step), device) for step in steps]
    total, numbers = torch.zeros((), device=device), count()

    def learn() -> Tensor:
        batch = dict(ready[next(numbers) % len(ready)])
        labels = batch.pop("labels")
        if not tuned:  # as `labels=` does, it takes the loss of every token and ignores most
            missing = batch["input_ids"].shape[1] - labels.shape[1]
            labels = torch.nn.functional.pad(labels, (missing, 0), value=IGNORED)
        with torch.autocast(device.type, torch.bfloat16, half):
            logits = model(**batch, use_cache=False, logits_to_keep=labels.shape[1]).logits
        logits, smoothing = logits.flatten(0, 1).float(), recipe.label_smoothing
        loss = cross_entropy(logits, labels.flatten(), label_smoothing=smoothing)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, recipe.max_grad_norm)
        optimizer.step()
        optimizer.zero_grad()
        return total.add_(loss.detach())

    return learn
