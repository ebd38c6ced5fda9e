"""One update of the weights. Nothing here waits for the GPU."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from tabenc.config.run import Recipe
from tabenc.models.device import arithmetic
from tabenc.models.model import TableModel
from tabenc.tokens.reader import IGNORED
from tabenc.training.batches import Part


def learning_rate(recipe: Recipe, step: int) -> float:
    """The rate of the update after `step` earlier ones: it rises, stays, and falls to zero."""
    if step < recipe.warmup_steps:
        return recipe.learning_rate * step / recipe.warmup_steps
    falling = min(recipe.decay_steps or recipe.steps, recipe.steps - recipe.warmup_steps)
    return recipe.learning_rate * min(recipe.steps - step, falling) / falling


def summed_loss(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    logits, labels = logits.flatten(0, 1).float(), labels.flatten()
    return cross_entropy(logits, labels, reduction="sum", label_smoothing=smoothing)


class Step:
    def __init__(self, model: TableModel, recipe: Recipe) -> None:
        self.model = model
        self.recipe = recipe
        self.loss = summed_loss
        self.loss_sum = torch.zeros((), device=model.device)  # of the steps since it was last read
        self.rate = torch.zeros((), device=model.device)
        self.parameters = list(model.parameters())
        decayed: list[Tensor] = []
        spared: list[Tensor] = []
        for name, parameter in model.named_parameters():  # biases and norms do not decay
            (spared if parameter.ndim < 2 or "bias" in name else decayed).append(parameter)
        groups: list[dict[str, Any]] = [{"params": decayed}, {"params": spared, "weight_decay": 0}]
        self.optimizer = torch.optim.AdamW(
            groups,
            self.rate,
            (0.9, recipe.adam_beta2),
            weight_decay=recipe.weight_decay,
            fused=True,
        )

    def __call__(self, parts: list[Part], step: int) -> None:
        self.rate.fill_(learning_rate(self.recipe, step))
        self._run(parts)

    def _run(self, parts: list[Part]) -> None:
        self._update([self._on_device(part) for part in parts])

    def _on_device(self, part: Part) -> Part:
        return Part(*(tensor.to(self.model.device, non_blocking=True) for tensor in part))

    def _update(self, parts: list[Part]) -> None:
        labelled = sum((part.labels != IGNORED).sum() for part in parts)
        for tokens, labels in parts:
            with arithmetic(self.model.device, self.model.precision):
                logits, labels = self.model.for_loss(tokens, labels)
            loss = self.loss(logits, labels, self.recipe.label_smoothing) / labelled
            loss.backward()
            self.loss_sum += loss.detach()
        torch.nn.utils.clip_grad_norm_(self.parameters, self.recipe.max_grad_norm, foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {"moments": self.optimizer.state_dict()["state"], "loss_sum": self.loss_sum}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.loss_sum.copy_(saved["loss_sum"])
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": saved["moments"]})
        for group in self.optimizer.param_groups:
            group["lr"] = self.rate  # loading put a copy in its place
