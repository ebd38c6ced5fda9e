"""The same step on a GPU, replayed from a CUDA graph for each shape of batch.

A step is some thousands of short kernels, and launching them takes longer than running them.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from tabenc.attention.choose import can_capture
from tabenc.config.execution import Execution
from tabenc.config.run import Recipe
from tabenc.models.model import TableModel
from tabenc.training.batches import Part
from tabenc.training.step import Step, summed_loss

# Only a long run of a large model earns back the time that compiling takes.
WORTH_COMPILING = 2 * 10**12  # parameters × steps
LONGEST = 2048  # tokens
MOST_PROGRAMS = 64  # of one function. Past torch's own limit of 8, layers would go uncompiled


def step_for(model: TableModel, recipe: Recipe, execution: Execution) -> Step:
    if model.device.type != "cuda" or not execution.cuda_graphs:
        return Step(model, recipe)
    work = recipe.steps * sum(parameter.numel() for parameter in model.parameters())
    compiled = work >= WORTH_COMPILING if execution.compile == "auto" else execution.compile
    return GraphedStep(model, recipe, compiled)


class GraphedStep(Step):
    def __init__(self, model: TableModel, recipe: Recipe, compiled: bool) -> None:
        super().__init__(model, recipe)
        self.stream = torch.cuda.Stream()
        self.pool = torch.cuda.graph_pool_handle()  # one graph runs at a time, so they share it
        self.seen: set[tuple[int, ...]] = set()
        self.graphs: dict[tuple[int, ...], tuple[torch.cuda.CUDAGraph, Part]] = {}
        # Layer by layer: the layers of a stack share one compiled program, as do most encodings.
        layers = [*model.encoder_layers(), *model.decoder_layers()] if compiled else []
        self.programs = {layer: torch.compile(layer.forward) for layer in layers}
        self.compiled_loss = torch.compile(summed_loss) if compiled else summed_loss

    def _run(self, parts: list[Part]) -> None:
        part = parts[0]
        shape = (*part.tokens.shape[1:], part.labels.shape[1])
        if len(parts) > 1 or not self._can_capture(*shape[:2]):
            super()._run(parts)  # long inputs: their kernels outlast the launches
        elif shape not in self.seen:
            self.seen.add(shape)
            self._warm_up(part)
        else:
            if shape not in self.graphs:
                self.graphs[shape] = self._capture(part)
            graph, inputs = self.graphs[shape]
            for fixed, new in zip(inputs, part, strict=True):
                fixed.copy_(new, non_blocking=True)
            graph.replay()

    def _can_capture(self, batch: int, tokens: int) -> bool:
        model, encoding = self.model, self.model.reader.encoding
        work = (encoding.M, encoding.biased, batch, tokens, model.heads)
        return tokens <= LONGEST and can_capture(*work, model.device, model.kernel)

    def _warm_up(self, part: Part) -> None:
        """A real step, which also compiles and allocates what a graph may not."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream), self._compiled():
            self._update([self._on_device(part)])
        torch.cuda.current_stream().wait_stream(self.stream)

    def _capture(self, part: Part) -> tuple[torch.cuda.CUDAGraph, Part]:
        graph, inputs = torch.cuda.CUDAGraph(), self._on_device(part)
        # The loader's thread pins memory meanwhile, which is no concern of the graph's.
        capture = torch.cuda.graph(graph, self.pool, self.stream, "thread_local")
        with capture, self._compiled(), self._capturable():
            self._update([inputs])
        return graph, inputs

    @contextmanager
    def _capturable(self) -> Iterator[None]:
        """The fused update is the same either way, but torch warns if this is set for nothing."""
        for group in self.optimizer.param_groups:
            group["capturable"] = True
        yield
        for group in self.optimizer.param_groups:
            group["capturable"] = False

    @contextmanager
    def _compiled(self) -> Iterator[None]:
        """Validation and long inputs run outside this, and so never cause a compilation."""
        for layer, program in self.programs.items():
            layer.forward = program
        self.loss = self.compiled_loss
        try:
            with torch._dynamo.config.patch(recompile_limit=MOST_PROGRAMS):
                yield
        finally:
            self.loss = summed_loss
            for layer in self.programs:
                del layer.forward
