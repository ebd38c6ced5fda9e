"""One update of the weights. Nothing here waits for the GPU."""

import logging
from typing import Any

import torch
from torch import Tensor

from tabenc.config.run import Recipe
from tabenc.core.errors import TabencError
from tabenc.models.device import arithmetic, unless_out_of_memory
from tabenc.models.model import TableModel, coordinates_of
from tabenc.training.passes import Part, within

logger = logging.getLogger(__name__)


class ExampleTooLargeError(TabencError):
    """One example alone does not fit the device's memory."""

    def __init__(self, tokens: int) -> None:
        super().__init__(f"an example of {tokens:,} tokens does not fit the GPU's memory")
        self.tokens = tokens


def learning_rate(recipe: Recipe, step: int) -> float:
    """The rate of the update after `step` earlier ones: it rises, stays, and falls to zero."""
    if step < recipe.warmup_steps:
        return recipe.learning_rate * step / recipe.warmup_steps
    falling = min(recipe.decay_steps or recipe.steps, recipe.steps - recipe.warmup_steps)
    return recipe.learning_rate * min(recipe.steps - step, falling) / falling


class TrainingStep:
    def __init__(self, model: TableModel, recipe: Recipe) -> None:
        model.prepare_for_training()
        self.model = model
        self.recipe = recipe
        # The sum of the losses since it was last read.
        self.loss_sum = torch.zeros((), device=model.device)
        # These describe the current step. They are tensors, so that a CUDA graph sees them change.
        self.rate, self.labelled, self.step_loss = (self.loss_sum.clone() for _ in range(3))
        # The most tokens in a pass; set once a larger pass has run out of memory.
        self.most_tokens: int | None = None
        trained = {name: one for name, one in model.named_parameters() if one.requires_grad}
        self.parameters = list(trained.values())
        decayed: list[Tensor] = []
        spared: list[Tensor] = []
        for name, parameter in trained.items():  # biases and norms do not decay
            (spared if parameter.ndim < 2 or "bias" in name else decayed).append(parameter)
        self.optimizer = self._optimizer_of(decayed, spared)

    def _optimizer_of(self, decayed: list[Tensor], spared: list[Tensor]) -> torch.optim.AdamW:
        groups: list[dict[str, Any]] = [{"params": decayed}, {"params": spared, "weight_decay": 0}]
        betas, decay = (0.9, self.recipe.adam_beta2), self.recipe.weight_decay
        return torch.optim.AdamW(groups, self.rate, betas, weight_decay=decay, fused=True)

    def __call__(self, parts: list[Part], step: int) -> None:
        self.rate.fill_(learning_rate(self.recipe, step))
        self.labelled.fill_(sum(self.model.terms(part.labels) for part in parts))
        while failed := self._first_too_large(within(parts, self.most_tokens)):
            if self.make_room():
                continue
            if len(failed.labels) == 1:
                raise ExampleTooLargeError(int(coordinates_of(failed.tokens).is_token.sum()))
            self.most_tokens = failed.size * 3 // 4
            logger.warning(f"out of memory: a pass now has at most {self.most_tokens:,} tokens")
        with unless_out_of_memory():
            return self._update()
        raise TabencError(
            "the model and its optimiser do not fit the GPU's memory, whatever the batch; "
            "use a larger GPU, or one that runs nothing else"
        )

    def _first_too_large(self, parts: list[Part]) -> Part | None:
        """Add up the parts' gradients, and return the part at which memory ran out, if any."""
        for part in parts:
            with unless_out_of_memory():
                self._learn(part)
                continue
            return part
        return None

    def make_room(self) -> bool:
        """Forget the step's gradients so far, and return whether the same work may now fit."""
        self.optimizer.zero_grad()
        self.step_loss.zero_()
        torch.cuda.empty_cache()
        return False

    def _learn(self, part: Part) -> None:
        self._add_gradient(self._on_device(part))

    def _update(self) -> None:
        self._change_weights()
        self.optimizer.zero_grad()

    def _on_device(self, part: Part) -> Part:
        return Part(*(tensor.to(self.model.device, non_blocking=True) for tensor in part))

    def _add_gradient(self, part: Part) -> None:
        with arithmetic(self.model.device, self.model.precision), self.model.dropout_kernel():
            loss = self.model.loss(*part, self.recipe.label_smoothing) / self.labelled
        loss.backward()
        self.step_loss += loss.detach()

    def _change_weights(self) -> None:
        torch.nn.utils.clip_grad_norm_(self.parameters, self.recipe.max_grad_norm, foreach=True)
        self.optimizer.step()
        self.loss_sum += self.step_loss
        self.step_loss.zero_()

    def state_dict(self) -> dict[str, Any]:
        return {"moments": self.optimizer.state_dict()["state"], "loss_sum": self.loss_sum}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        self.loss_sum.copy_(saved["loss_sum"])
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": saved["moments"]})
        for group in self.optimizer.param_groups:
            group["lr"] = self.rate  # loading put a copy in its place
