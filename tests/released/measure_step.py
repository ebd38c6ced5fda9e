"""Time a training step on one thread, with the making of its batch, beside another checkout.

    python tests/released/measure_step.py OTHER_CHECKOUT [ENCODING ...]

Each checkout trains the same small model in a process of its own, and the two take turns.
"""

import os
import resource
import subprocess
import sys
import time
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from statistics import median

ENCODINGS = ["T0-M1-TPE-B0-E1", "T1-M0-CPE-B0-E0", "T2-M3-TPE-B1-E1"]
ROUNDS, STEPS = 15, 10
SIZE = {"width": 64, "heads": 4, "encoder_layers": 3, "decoder_layers": 1, "feed_forward": 64}
TABLES = {"rows": [3, 4], "columns": [3, 4], "values": 20, "shuffle_header": False}
TEMPLATES = ["select", "limit", "equals", "equals", "in", "in"]


def work(encoding):
    """For each line of input, take some steps, and print a step's time and the peak memory."""
    import torch

    from tabenc.config.execution import Execution
    from tabenc.config.spec import RunSpec
    from tabenc.training.batches import Batches

    if find_spec("tabenc.training.cuda_graphs"):
        from tabenc.models.model_io import Encoding, build
        from tabenc.training.cuda_graphs import step_for
    else:  # the release that this one is compared with
        from tabenc.models.store import Encoding, build
        from tabenc.training.tuned import step_for

    torch.set_num_threads(1)
    torch.manual_seed(0)
    spec = RunSpec(
        encoding=encoding,
        seed=0,
        model={"scratch": SIZE},
        recipe={"batch_size": 32, "learning_rate": 2e-3, "warmup_steps": 50, "label_smoothing": 0},
        train={"synthetic": "train", "templates": TEMPLATES, **TABLES},
        validation=Path(),
    )
    model = build(Encoding.parse(encoding), spec.model).train()
    step, numbers = step_for(model, spec.recipe, Execution()), count()
    batches = Batches(spec, model if hasattr(model, "target") else model.reader, False).starting_at(
        0
    )
    for _ in sys.stdin:
        began = time.perf_counter()
        for _ in range(STEPS):
            step(next(batches).parts, next(numbers))
        ms = (time.perf_counter() - began) * 1e3 / STEPS
        print(ms, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, flush=True)


def turn(worker):
    print(file=worker.stdin, flush=True)
    return [float(word) for word in worker.stdout.readline().split()]


def compare(released, encoding):
    command = [sys.executable, __file__, "--work", encoding]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen(command, env=os.environ | {"PYTHONPATH": released}, **pipes) as old,
        subprocess.Popen(command, **pipes) as new,
    ):
        turns = [(*turn(old), *turn(new)) for _ in range(1 + ROUNDS)][1:]
    old_ms, old_mib, new_ms, new_mib = zip(*turns, strict=True)
    ratio = median(after / before for before, after in zip(old_ms, new_ms, strict=True))
    print(
        f"{encoding}: the other {median(old_ms):.1f} ms and {old_mib[-1]:.0f} MiB, "
        f"now {median(new_ms):.1f} ms and {new_mib[-1]:.0f} MiB, {ratio:.2f} of its time"
    )


if __name__ == "__main__":
    if sys.argv[1] == "--work":
        work(sys.argv[2])
    else:
        for name in sys.argv[2:] or ENCODINGS:
            compare(str(Path(sys.argv[1], "src").resolve()), name)
