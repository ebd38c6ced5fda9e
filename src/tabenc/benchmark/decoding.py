"""The time to decode a validation example, if every answer is as long as the longest true one."""

import time
from statistics import median

import torch
from torch import Tensor

from tabenc.config.run import Decoding
from tabenc.config.sources import Synthetic
from tabenc.config.spec import RunSpec
from tabenc.data.synthetic import Generator
from tabenc.encoding.grid import Encoding
from tabenc.models import model_io
from tabenc.models.predict import predict_all
from tabenc.tokens.reader import Reader

# The size of the paper's validation set, and the examples that are timed on a CPU.
EXAMPLES, ON_CPU = 1000, 20
SAMPLES = 3


def decode_ms(spec: RunSpec, device: torch.device) -> float:
    encoding, beams = Encoding.parse(spec.encoding), Decoding().beams
    reader = Reader.load(encoding, spec.model)
    examples = list(Generator(Synthetic(synthetic="validation", n=EXAMPLES)))
    longest = max(len(reader.target(example)) for example in examples)
    model = model_io.build(encoding, spec.model.model_copy(update={"max_answer_tokens": longest}))
    inputs = [reader.input(one) for one in examples[: ON_CPU if device.type == "cpu" else None]]

    def never_end(_: object, __: object, logits: Tensor) -> None:
        for end in reader.ends:
            logits[..., end].fill_(-torch.inf)

    model.to(device).backbone.get_output_embeddings().register_forward_hook(never_end)
    predict_all(model, inputs[:2], beams)
    seconds = []
    for _ in range(SAMPLES):
        began = time.perf_counter()
        answers = predict_all(model, inputs, beams)  # on the host, so the GPU has finished
        seconds.append(time.perf_counter() - began)
        if not all(one.cut for one in answers):
            raise RuntimeError(f"an answer ended before {longest} tokens")
    return median(seconds) * 1e3 / len(inputs)
