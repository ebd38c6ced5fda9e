"""LoRA: small adapters, added by peft, that are trained in the place of a frozen backbone."""

from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from tabenc.config.run import Lora
from tabenc.core.errors import TabencError

LINEAR = nn.Linear, Conv1D  # GPT-2's linear layers are Conv1D


def adapted_layers(backbone: Any, lora: Lora) -> list[str]:
    """The last part of the names of the linear layers that get adapters."""
    kinds = sorted({name.rpartition(".")[2] for name in _linear_layers(backbone)})
    for name in lora.layers or ():
        if name not in kinds:  # peft would silently skip this name if another one matched
            raise TabencError(
                f"model.lora.layers: the backbone has no {name!r}; it has {', '.join(kinds)}"
            )
    return list(lora.layers or kinds)


def add_adapters(backbone: Any, lora: Lora) -> None:
    """Freeze the backbone, and give its linear layers adapters that start as no change."""
    from peft import LoraConfig, inject_adapter_in_model

    config = LoraConfig(
        r=lora.rank,
        lora_alpha=lora.alpha or 2 * lora.rank,  # type: ignore[arg-type]
        target_modules=adapted_layers(backbone, lora),
        fan_in_fan_out=any(isinstance(module, Conv1D) for module in backbone.modules()),
    )
    inject_adapter_in_model(config, backbone)


def cast_frozen_layers_to_bf16(backbone: Any) -> None:
    """Convert frozen linear layers to bf16, since each pass would otherwise make a bf16 copy."""
    for layer in _linear_layers(backbone).values():
        if not layer.weight.requires_grad:
            layer.to(torch.bfloat16)
    head = backbone.get_output_embeddings()
    if head is not None and not head.weight.requires_grad:
        # A new weight, since the embeddings may share the old one, and must stay in fp32.
        head.weight = nn.Parameter(head.weight.to(torch.bfloat16), requires_grad=False)


def _linear_layers(backbone: Any) -> dict[str, Any]:
    """The backbone's linear layers by name, without the output head, which may be tied."""
    head, modules = backbone.get_output_embeddings(), backbone.named_modules()
    return {name: one for name, one in modules if isinstance(one, LINEAR) and one is not head}
