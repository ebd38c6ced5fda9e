"""The same step for a small model on a CPU, with its weights joined into two long vectors.

Clipping and updating some hundred small tensors one by one costs several times their arithmetic.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from tabenc.training.passes import Part
from tabenc.training.step import TrainingStep

MOST_JOINED = 2**21  # parameters
MOMENTS = "exp_avg", "exp_avg_sq"


class JoinedStep(TrainingStep):
    """A step on joined weights. Its checkpoints have the same format as those of `TrainingStep`."""

    def _optimizer_of(self, decayed: list[Tensor], spared: list[Tensor]) -> torch.optim.AdamW:
        self.groups = decayed, spared
        self.parameters = [nn.Parameter(parameters_to_vector(group)) for group in self.groups]
        for joined, group in zip(self.parameters, self.groups, strict=True):
            vector_to_parameters(joined.data, group)  # which makes them views of it
            joined.grad = torch.zeros_like(joined)
            shares = joined.grad.split(list(map(torch.numel, group)))
            for one, share in zip(group, shares, strict=True):
                one.grad = share.view_as(one)
        return super()._optimizer_of([self.parameters[0]], [self.parameters[1]])

    def make_room(self) -> bool:
        self.optimizer.zero_grad(set_to_none=False)
        self.step_loss.zero_()
        return False

    def _add_gradient(self, part: Part) -> None:
        # oneDNN builds and keeps a kernel for each size of GELU, which only pays on large ones.
        with torch.backends.mkldnn.flags(self.model.precision == "bf16", None, None, None):
            super()._add_gradient(part)

    def _update(self) -> None:
        self._change_weights()
        self.optimizer.zero_grad(set_to_none=False)

    def state_dict(self) -> dict[str, Any]:
        saved, apart = super().state_dict(), []
        for number, joined in saved["moments"].items():
            group = self.groups[number]
            shares = {name: joined[name].split(list(map(torch.numel, group))) for name in MOMENTS}
            for place, one in enumerate(group):
                moments = {name: shares[name][place].view_as(one) for name in MOMENTS}
                apart.append({"step": joined["step"].clone(), **moments})
        return saved | {"moments": dict(enumerate(apart))}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        apart, joined = [moments for _, moments in sorted(saved["moments"].items())], {}
        if apart:
            count = len(self.groups[0])
            for number, group in enumerate([apart[:count], apart[count:]]):
                moments = {x: parameters_to_vector(one[x] for one in group) for x in MOMENTS}
                joined[number] = {"step": group[0]["step"], **moments}
        super().load_state_dict(saved | {"moments": joined})
