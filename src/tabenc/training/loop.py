"""The training loop. Stopped anywhere and resumed on a CPU, it ends with the same weights."""

import logging
import math
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from tabenc.config.execution import Execution
from tabenc.config.spec import RunSpec
from tabenc.encoding.grid import Encoding
from tabenc.models import model_io
from tabenc.models.device import hardware
from tabenc.models.model import MOST_TOKENS_HELD, NotFiniteError
from tabenc.models.predict import NoRoomError
from tabenc.training import checkpoints
from tabenc.training.batches import Batch, Batches
from tabenc.training.cuda_graphs import step_for
from tabenc.training.curves import Curves
from tabenc.training.examples import TrainingExamples
from tabenc.training.step import ExampleTooLargeError, learning_rate
from tabenc.training.validation import Validation
from tabenc.training.watch import Stopped, Watch

logger = logging.getLogger(__name__)


@dataclass
class Progress:
    threads: int  # the order of a CPU's sums depends on it
    step: int = 0  # also the position in the data and in the schedule
    logged_step: int = 0
    validated_step: int = 0
    best_step: int | None = None
    best_accuracy: float | None = None
    validations_since_best: int = 0
    shortened: int = 0
    long_answers: int = 0
    seconds: float = 0
    validation_seconds: float = 0
    metrics: list[dict[str, float]] = field(default_factory=list)


class Trainer:
    def __init__(
        self,
        spec: RunSpec,
        execution: Execution,
        device: torch.device,
        folder: Path,
        work: Path,
        watch: Watch,
    ) -> None:
        """The curves and the model go into `folder`, and the checkpoints into `work`."""
        self.work = work
        self.spec, self.recipe, self.execution = spec, spec.recipe, execution
        self.folder, self.watch, self.on_gpu = folder, watch, device.type == "cuda"
        self.card = hardware(device)["name"]
        self.clock = self.saved_at = time.monotonic()

        examples, encoding = TrainingExamples(spec), Encoding.parse(spec.encoding)
        torch.manual_seed(spec.seed)
        self.model = model_io.build(
            encoding, spec.model, spec.zero_shot, examples.tokenizer(), examples.shots()
        )
        if spec.init_from:
            model_io.start_from(self.model, spec.init_from)
        self.size = sum(map(torch.numel, self.model.parameters()))  # before bf16 unties the head
        self.model.run_as(execution)
        self.model.to(device).train()
        torch.manual_seed(spec.seed)  # dropout does not depend on how many weights were drawn

        self.step = step_for(self.model, self.recipe, execution)
        self.batches = Batches(spec, self.model, self.on_gpu, execution.batch_tokens, examples)
        self.validation = Validation(self.model, spec.validation, self.recipe.validation_beams)
        self.progress = Progress(torch.get_num_threads())
        if not self.recipe.steps and spec.validation:  # its only validation is that of step 0
            self.progress.validated_step = -1
        self.best: dict[str, Tensor] = {}
        if saved := checkpoints.load(work):
            self._resume(saved)
        self.curves = Curves(folder, self.progress.metrics)

    def run(self) -> dict[str, Any]:
        """Train to the end, save the best model, and return what happened."""
        try:
            stopped = self._loop()
        except (Stopped, ExampleTooLargeError) as error:
            with suppress(NotFiniteError):  # then the next job meets the NaN again, or does not
                self._checkpoint()
            if isinstance(error, ExampleTooLargeError):
                raise self._too_large(error.tokens) from None
            raise Stopped(
                f"stopped at step {self.progress.step:,}; the same command goes on from there"
            ) from None
        except NotFiniteError:
            logger.warning("the loss was no longer finite by step %d", self.progress.step)
            return self._outcome("diverged", "nan")
        if self.spec.validation:
            model_io.restore(self.model, self.best, self.folder)
        model_io.save(self.model, self.folder / "model")
        return self._outcome("finished", stopped)

    def _loop(self) -> str:
        progress, recipe = self.progress, self.recipe
        batches = self.batches.starting_at(progress.step)
        with tqdm(total=recipe.steps, initial=progress.step, unit="step", disable=None) as bar:
            while True:
                self.watch.report(progress.step, recipe.steps, self.work)
                last = progress.step == recipe.steps
                validate = last or progress.step % recipe.validate_every == 0
                log = validate or progress.step % recipe.log_every == 0
                if log and progress.logged_step < progress.step:
                    bar.set_postfix(loss=self._log_loss(), best=progress.best_accuracy)
                if validate and progress.validated_step < progress.step:
                    bar.clear()
                    self._validate()
                if last:
                    return "steps"
                if progress.validations_since_best == recipe.patience:
                    return "patience"
                if recipe.stop_at and (progress.best_accuracy or 0) >= recipe.stop_at:
                    return "stop_at"
                if time.monotonic() - self.saved_at > 60 * self.execution.checkpoint_minutes:
                    self._checkpoint()
                self._learn(next(batches))
                bar.update()

    def _learn(self, batch: Batch) -> None:
        self.step(batch.parts, self.progress.step)
        self.progress.step += 1
        self.progress.shortened += batch.shortened
        self.progress.long_answers += batch.long_answers

    def _too_large(self, tokens: int) -> NoRoomError:
        """The error that names the present step's example of that length."""
        inputs = map(self.model.reader.input, self.batches.examples.of_step(self.progress.step))
        return NoRoomError(next(one for one in inputs if len(one) == tokens))

    def _log_loss(self) -> float:
        progress = self.progress
        loss = self.step.loss_sum.item() / (progress.step - progress.logged_step)
        if not math.isfinite(loss):
            raise NotFiniteError
        self.step.loss_sum.zero_()
        progress.logged_step = progress.step
        self._record(loss=loss, learning_rate=learning_rate(self.recipe, progress.step - 1))
        return loss

    def _validate(self) -> None:
        progress, began = self.progress, time.monotonic()
        accuracy = self._accuracy()
        progress.validation_seconds += time.monotonic() - began
        progress.validated_step = progress.step
        progress.validations_since_best += 1
        if progress.best_accuracy is None or accuracy > progress.best_accuracy:
            progress.best_step, progress.best_accuracy = progress.step, accuracy
            progress.validations_since_best = 0
            self.best = {k: v.to("cpu", copy=True) for k, v in model_io.weights(self.model).items()}
        self._record(validation_accuracy=accuracy)
        logger.info("step %d: validation accuracy %.1f%%", progress.step, accuracy)

    def _accuracy(self) -> float:
        try:
            return self.validation.accuracy(lambda _: self.watch.check())
        except NoRoomError:
            if not self.step.make_room():
                raise
        self.model.most_tokens_held = MOST_TOKENS_HELD
        return self._accuracy()

    def _seconds(self) -> float:
        """Over all the jobs of this run."""
        now = time.monotonic()
        self.progress.seconds += now - self.clock
        self.clock = now
        return round(self.progress.seconds, 2)

    def _record(self, **values: float) -> None:
        line = {"step": self.progress.step, **values, "seconds": self._seconds()}
        self.progress.metrics.append(line)
        self.curves.add(line)

    def _checkpoint(self) -> None:
        """Save the run, unless it holds a NaN: the run must be able to go back to before that."""
        numbers = [self.step.loss_sum, *self.step.parameters]
        if not torch.nn.utils.get_total_norm(numbers, math.inf).isfinite():
            raise NotFiniteError
        self._seconds()
        state = {
            "progress": asdict(self.progress),
            "weights": model_io.weights(self.model),
            "best": self.best,
            "optimizer": self.step.state_dict(),
            "fits": [self.card, self.step.most_tokens, self.model.most_tokens_held],
            "random": torch.get_rng_state(),
            "gpu_random": torch.cuda.get_rng_state() if self.on_gpu else None,
        }
        checkpoints.save(self.work, self.progress.step, state)
        self.saved_at = time.monotonic()

    def _resume(self, saved: dict[str, Any]) -> None:
        self.progress, self.best = Progress(**saved["progress"]), saved["best"]
        model_io.restore(self.model, saved["weights"], self.work)
        self.step.load_state_dict(saved["optimizer"])
        card, *sizes = saved.get("fits", [None])
        if card == self.card:
            self.step.most_tokens, self.model.most_tokens_held = sizes
        torch.set_rng_state(saved["random"])
        if not self.on_gpu:
            torch.set_num_threads(self.progress.threads)
        elif saved["gpu_random"] is not None:
            torch.cuda.set_rng_state(saved["gpu_random"])
        logger.info("resuming at step %d", self.progress.step)

    def _outcome(self, status: str, stopped: str) -> dict[str, Any]:
        progress, total = self.progress, self._seconds()
        validation = round(progress.validation_seconds, 2)
        seen = {
            "seen": progress.step * self.recipe.batch_size,
            "shortened": progress.shortened,
            "long_answers": progress.long_answers,
        }
        return {
            "status": status,
            "stopped": stopped,
            "steps": progress.step,
            "best_step": progress.best_step,
            "best_accuracy": progress.best_accuracy,
            "most_tokens_a_pass": self.step.most_tokens,
            "parameters": self.size,
            "trained_parameters": sum(map(torch.numel, self.step.parameters)),
            "decoder_only": self.model.reader.decoder_only,
            "model": self.model.reader.settings.model_dump(mode="json"),
            "data": {
                "train": self.batches.examples.origin | seen,
                "validation": self.validation.origin,
            },
            "seconds": {
                "training": round(total - validation, 2),
                "validation": validation,
                "total": total,
            },
        }
