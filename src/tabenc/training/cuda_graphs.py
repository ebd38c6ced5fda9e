"""A training step that replays CUDA graphs, and the choice of the fastest step for a device.

A step is some thousands of short kernels, and launching them takes longer than running them. So
each shape of pass is captured in a graph, and so is the update of the weights.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from tabenc.config.execution import Execution
from tabenc.config.run import Recipe
from tabenc.core.compiler import NO_COMPILER, has_c_compiler
from tabenc.core.errors import TabencError
from tabenc.models.device import has_passed
from tabenc.models.model import TableModel
from tabenc.training.joined import MOST_JOINED, JoinedStep
from tabenc.training.passes import Part
from tabenc.training.step import TrainingStep

# Only a long run of a large model earns back the time that compiling takes.
WORTH_COMPILING = 2 * 10**12  # parameters × steps
LONGEST = 2048  # the longest input, in tokens, whose pass is captured
MOST_GRAPHS = 128  # shapes that first occur after this many are rare
# Compiled programs for one function. Past torch's own limit of 8, layers would go uncompiled.
MOST_PROGRAMS = 64


def step_for(model: TableModel, recipe: Recipe, execution: Execution) -> TrainingStep:
    """The step that the settings ask for. `auto` takes what has passed this card's self-test."""
    device, asked = model.device, execution.cuda_graphs
    size = sum(parameter.numel() for parameter in model.parameters())
    if device.type == "cpu" and model.reader.settings.scratch and size <= MOST_JOINED:
        return JoinedStep(model, recipe)
    if device.type != "cuda" or not (has_passed(device, "graphs") if asked == "auto" else asked):
        return TrainingStep(model, recipe)
    compiled = execution.compile
    if compiled == "auto":
        worth_it = recipe.steps * size >= WORTH_COMPILING
        compiled = worth_it and has_passed(device, "compiler") and has_c_compiler()
    elif compiled and not has_c_compiler():
        raise TabencError(f"execution.compile is true, but {NO_COMPILER}; set it to auto")
    return GraphedStep(model, recipe, compiled)


class GraphedStep(TrainingStep):
    """A step that replays graphs.

    Its gradient tensors are allocated once, outside any graph, and every graph adds to them in
    place.
    """

    def __init__(self, model: TableModel, recipe: Recipe, compiled: bool) -> None:
        super().__init__(model, recipe)
        self.stream = torch.cuda.Stream()
        self.pool = torch.cuda.graph_pool_handle()  # one graph runs at a time, so they share it
        self.seen: set[tuple[int, ...]] = set()
        self.graphs: dict[tuple[int, ...], tuple[torch.cuda.CUDAGraph, Part]] = {}
        self.most_graphed = math.inf  # tokens in a pass; lowered when the graphs leave no room
        self.updated = False
        self.update_graph: torch.cuda.CUDAGraph | None = None
        # Layer by layer: the layers of a stack share one compiled program, as do most encodings.
        layers = model.layers_to_compile() if compiled else []
        self.programs = {layer: torch.compile(layer.forward) for layer in layers}

    def _learn(self, part: Part) -> None:
        shape = (*part.tokens.shape[1:], part.labels.shape[1])
        if shape not in self.graphs:
            if len(self.graphs) == MOST_GRAPHS or not self._can_capture(*shape[:2]):
                # On long inputs the kernels take longer than their launches.
                return super()._learn(part)
            # Each replay overwrites these copies.
            inputs = Part(*(one.to(self.model.device, copy=True) for one in part))
            # The optimiser must allocate its state before any capture.
            if shape not in self.seen or not self.updated:
                self.seen.add(shape)
                return self._warm_up(lambda: self._add_gradient(inputs))
            self.graphs[shape] = self._capture(lambda: self._add_gradient(inputs)), inputs
        graph, inputs = self.graphs[shape]
        for fixed, new in zip(inputs, part, strict=True):
            fixed.copy_(new, non_blocking=True)
        return graph.replay()

    def _update(self) -> None:
        def update() -> None:
            self._change_weights()
            self.optimizer.zero_grad(set_to_none=False)

        if not self.updated:
            self.updated = True
            return self._warm_up(update)
        self.update_graph = self.update_graph or self._capture(update)
        return self.update_graph.replay()

    def make_room(self) -> bool:
        """Also drop the graphs, which hold memory and point at the gradients that are dropped."""
        torch.cuda.synchronize()
        if largest := max((batch * tokens for batch, tokens, _ in self.graphs), default=0):
            self.most_graphed = largest // 2
        self.seen, self.graphs, self.updated, self.update_graph = set(), {}, False, None
        self.pool = torch.cuda.graph_pool_handle()
        super().make_room()
        return largest > 0

    def _can_capture(self, batch: int, tokens: int) -> bool:
        small = tokens <= LONGEST and batch * tokens <= self.most_graphed
        return small and self.model.can_capture(batch, tokens)

    def _warm_up(self, work: Callable[[], None]) -> None:
        """Run the work eagerly, which compiles and allocates what a capture may not."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream), self._compiled():
            work()
        torch.cuda.current_stream().wait_stream(self.stream)

    def _capture(self, work: Callable[[], None]) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        # The data loader's thread pins memory meanwhile, which must not abort the capture.
        capture = torch.cuda.graph(graph, self.pool, self.stream, "thread_local")
        with capture, self._compiled(), self._capturable():
            work()
        return graph

    @contextmanager
    def _capturable(self) -> Iterator[None]:
        """Set the optimiser's `capturable` flag, only for the length of a capture.

        The fused update is the same either way, but torch warns if the flag is set outside a
        capture.
        """
        for group in self.optimizer.param_groups:
            group["capturable"] = True
        try:
            yield
        finally:
            for group in self.optimizer.param_groups:
                group["capturable"] = False

    @contextmanager
    def _compiled(self) -> Iterator[None]:
        """The context in which layers run compiled. Validation and long inputs run outside it."""
        for layer, program in self.programs.items():
            layer.forward = program
        try:
            with torch._dynamo.config.patch(recompile_limit=MOST_PROGRAMS):
                yield
        finally:
            for layer in self.programs:
                del layer.forward
