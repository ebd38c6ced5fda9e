"""The ways to take a training step that are timed against each other."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from tabenc.config.execution import Execution
from tabenc.config.spec import RunSpec
from tabenc.core.hub import weight_files
from tabenc.encoding.grid import Encoding
from tabenc.models import model_io
from tabenc.models.device import fastest_precision
from tabenc.models.pretrained import BACKBONES, config_of
from tabenc.tokens.reader import Reader, pad_targets
from tabenc.training.batches import Batches
from tabenc.training.cuda_graphs import step_for
from tabenc.training.examples import TrainingExamples

PADDED = 512, 128  # the lengths of the input and the answer in the paper's code
Learner = Callable[[], Tensor]  # takes a step, and returns the sum of the losses so far


def take(learner: Learner, steps: int) -> float:
    """The sum of the losses so far, after that many more steps."""
    return [learner() for _ in range(steps)][-1].item()  # which waits for the GPU


def own(spec: RunSpec, device: torch.device, execution: Execution) -> Learner:
    """tabenc's own training step, including the time to make its batches."""
    model = model_io.build(Encoding.parse(spec.encoding), spec.model).to(device).train()
    model.run_as(execution.model_copy(update={"precision": fastest_precision(device, spec.model)}))
    step, numbers = step_for(model, spec.recipe, execution), count()
    batches = Batches(spec, model, device.type == "cuda").starting_at(0)

    def learn() -> Tensor:
        step(next(batches).parts, next(numbers))
        return step.loss_sum

    return learn


def stock_model(
    spec: RunSpec,
    device: torch.device,
    attention: str = "eager",
    dtype: torch.dtype = torch.float32,
) -> Any:
    """The backbone as Transformers loads it, with peft's adapters if the spec asks for them."""
    config, folder = config_of(spec.model), weight_files(spec.model.backbone)[0].parent
    kind = BACKBONES[config.model_type].stock_for(config, spec.model)
    model = kind.from_pretrained(
        folder, dtype=dtype, attn_implementation=attention, use_kernels=False
    )
    if lora := spec.model.lora:
        from peft import LoraConfig, get_peft_model

        adapters = LoraConfig(r=lora.rank, lora_alpha=2 * lora.rank, target_modules="all-linear")
        model = get_peft_model(model, adapters)
        for frozen in model.parameters() if device.type == "cpu" else ():
            frozen.data = frozen.data.clone()  # the profiler misses what other threads have loaded
    return model.to(device)


def _padded(
    spec: RunSpec, device: torch.device, lengths: tuple[int | None, int | None]
) -> Iterator[dict[str, Tensor]]:
    """Batches padded to these lengths, or to their longest. All are made before the timing."""
    reader = Reader.load(Encoding.parse(spec.encoding), spec.model)
    source, ready = TrainingExamples(spec), []
    for step in range(400 if device.type == "cuda" else 32):
        examples = source.of_step(step)
        tokens = reader.pad([reader.input(example) for example in examples], lengths[0])
        labels = pad_targets([reader.target(example) for example in examples], lengths[1])
        ready.append({"input_ids": tokens[0], "attention_mask": tokens[2] > 0, "labels": labels})
    for step in count():
        yield {key: torch.from_numpy(x).to(device) for key, x in ready[step % len(ready)].items()}


def stock(spec: RunSpec, device: torch.device, tuned: bool) -> Learner:
    """Stock Transformers in fp32, with no table structure.

    As the paper's code trains, it has eager attention and padding to fixed lengths.
    If `tuned`, it has SDPA, a fused optimiser, and padding to each batch's longest.
    """
    recipe = spec.recipe
    model = stock_model(spec, device, "sdpa" if tuned else "eager").train()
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
