"""What each Ray Train worker runs: the plain loop, with the workdir and the driver behind its hooks."""

import logging
import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import torch
import torch.distributed as dist

from cluster.channel import Channel
from pipelines.console.errors import FULL_DISK, UserError
from pipelines.console.terminal import OUR_LOGGERS
from pipelines.corpora.texts import HeldOut
from pipelines.scoring import Extras
from pipelines.stages.clean.layout import DEV, TRAIN
from pipelines.stages.train.messages import (
    Ended,
    Fatal,
    Job,
    Notice,
    Progress,
    Ready,
    Recorded,
    Saved,
    Sized,
    Started,
    Timed,
    Traced,
)
from pipelines.stages.train.selection import steps_to_keep
from pipelines.stages.train.trainings import watching
from pipelines.stages.vocab import read_vocabulary
from pipelines.store.files import Damaged, Files
from transformer.backends.allocator import reuse_freed_memory
from transformer.backends.devices import find_device
from transformer.config import DecodeConfig
from transformer.errors import ModelError, TrainingError
from transformer.folder import WEIGHTS_FILE
from transformer.model.transformer import Transformer
from transformer.model.weights import read_tensors
from transformer.text.shards import Pairs
from transformer.training.checkpoint import Checkpoint
from transformer.training.loop import total_steps, train
from transformer.training.step import Trainer
from transformer.training.workers import Workers

PROGRESS_SECONDS = 0.2
FIRST_TIMING_SECONDS = 5  # or a quarter of the steps, if that is less


def work(job: Job, channel: Channel, device: torch.device) -> None:
    attempt(partial(_train, job, channel, device), channel, device)


def attempt(task: Callable[[], None], channel: Channel, device: torch.device) -> None:
    """The driver hears of its notices, and of a failure that a restart would not cure."""
    reuse_freed_memory()
    for name in OUR_LOGGERS:
        logging.getLogger(name).addHandler(_Notices(channel, Workers()))
        logging.getLogger(name).setLevel(logging.INFO)
    try:
        find_device(str(device))  # a node that joined late has not been checked
        task()
    except (Damaged, UserError, ModelError, TrainingError) as error:
        channel.send(Fatal(error))
    except OSError as error:
        if error.errno not in FULL_DISK:
            raise  # storage or the network may be back when Ray restarts the workers
        channel.send(Fatal(error))


def open_pairs(job: Job, stack: ExitStack) -> tuple[Pairs, Pairs]:
    """Those to train on, and the dev set's."""
    folder = job.shards.cached() if job.cache_shards else stack.enter_context(job.shards.reading())
    return Pairs([folder / name for name in job.shards.only(TRAIN).files]), Pairs([folder / DEV])


def parents_weights(job: Job, stack: ExitStack) -> dict[str, torch.Tensor] | None:
    return read_tensors(stack.enter_context(job.parent.reading()) / WEIGHTS_FILE) if job.parent else None


def workers_in_words(device: torch.device) -> str:
    """What their speed depends on."""
    is_gpu = device.type == "cuda"
    each = torch.cuda.get_device_name(device) if is_gpu else f"{torch.get_num_threads()} core(s)"
    return f"{Workers().count} worker(s) of {each}"


def _train(job: Job, channel: Channel, device: torch.device) -> None:
    recipe, workers = job.recipe, Workers()
    with ExitStack() as stack:
        pairs, dev = open_pairs(job, stack)
        last_step = total_steps(recipe.train, pairs)
        resume = _agreed_checkpoint(job, last_step, workers)
        if workers.rank == 0:
            step, history = (resume.step, resume.history) if resume else (0, [])
            name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
            channel.send(Started(step, last_step, workers.count, name, list(history)))
        hooks = Hooks(job, channel)
        weights = parents_weights(job, stack) if recipe.train.keeps_weights or not resume else None
        outcome = train(
            recipe.model,
            recipe.train,
            len(hooks.vocabulary),
            pairs,
            dev,
            hooks,
            device=device,
            special=hooks.vocabulary.special,
            resume=resume,
            weights=weights,
            ready=partial(_tell_paths, channel),
            sized=lambda weights, steps: channel.send(Sized(weights, steps, workers_in_words(device))),
        )
    if workers.rank == 0:
        channel.send(
            Ended(
                outcome.step,
                outcome.reason,
                outcome.tokens_per_second,
                outcome.parameters,
                outcome.flops,
                outcome.history,
            )
        )


def _tell_paths(channel: Channel, trainer: Trainer) -> None:
    own = f"{trainer.path} (a fallback)" if trainer.fallback else trainer.path
    paths = [own] * trainer.workers.count
    if trainer.workers.count > 1:
        dist.all_gather_object(paths, own)
    if trainer.workers.rank == 0:
        channel.send(Ready(paths))


def _agreed_checkpoint(job: Job, last_step: int, workers: Workers) -> Checkpoint | None:
    """Rank 0 chooses, since nodes may see a shared folder's listing at different times."""
    chosen = [job.checkpoints.newest_whole(last_step) if workers.rank == 0 else None]
    if workers.count > 1:
        dist.broadcast_object_list(chosen, device=torch.device("cpu"))
    if chosen[0] is None:
        return None
    with chosen[0].reading() as folder:
        return Checkpoint.read(folder)


class Hooks:
    def __init__(self, job: Job, channel: Channel) -> None:
        self.job, self.channel = job, channel
        self.vocabulary = read_vocabulary(job.vocabulary)
        self._dev = HeldOut.read(job.dev_text, DEV)
        self._last_progress = 0.0
        self._first: tuple[int, float] | None = None  # a step, and when it ended
        self._is_timed = False

    def progress(self, step: int, total_steps: int, tokens_per_second: float | None) -> None:
        self._time(step, total_steps)
        if time.monotonic() - self._last_progress > PROGRESS_SECONDS:
            self._last_progress = time.monotonic()
            self.channel.send(Progress(step, total_steps, tokens_per_second))

    def record(self, step: int, metrics: dict[str, float]) -> None:
        self.channel.send(Recorded(step, metrics))

    def score(self, model: Transformer) -> dict[str, float]:
        recipe = self.job.recipe
        return self.score_on(model, recipe.train.validation_sentences, recipe.task.validation_extra_length)

    def score_on(self, model: Transformer, sentences: int, extra_length: int) -> dict[str, float]:
        recipe, task = self.job.recipe, self.job.recipe.task
        if not task.has_sources:  # there is nothing to decode, and the loss is the score
            return {}
        rows = self._dev.head(sentences)
        decode = DecodeConfig(beam=recipe.train.validation_beam, extra_length=extra_length)
        trained = task.kind()(
            model, self.vocabulary, decode, recipe.clean.normalisation, recipe.data.directions
        )
        answers = task.answer(trained, rows)
        # Not evaluate.tokenizer, which is no part of this stage's key.
        return {
            f"dev/{task.headline}": task.headline_score(answers, rows, recipe.data.languages[1], Extras())
        }

    def save(self, checkpoint: Checkpoint) -> None:
        job, recipe = self.job, self.job.recipe
        with job.checkpoints.saving(checkpoint.step) as saved, saved.writing() as folder:
            checkpoint.write(folder)
            saved.manifest.settings = watching(recipe.settings("train"))
            for step, metrics in checkpoint.history:
                saved.metrics.update(metrics if step == checkpoint.step else {})
        kept = steps_to_keep(job.checkpoints.up_to(checkpoint.step), recipe)
        job.checkpoints.prune(checkpoint.step, kept | job.pinned_steps)
        self.channel.send(Saved(job.checkpoints.table(checkpoint.step)))

    def should_stop(self) -> bool:
        return self.channel.stop_requested

    def trace(self, path: Path) -> None:
        files = Files(self.job.trace_folder)
        with files.writing() as folder:
            shutil.copy(path, folder)
        self.channel.send(Traced(files))

    def _time(self, step: int, total_steps: int) -> None:
        """Early on, and then after each checkpoint, when its cost and validation's are in the mean."""
        if self._first is None:
            self._first = step, time.monotonic()
            return
        steps, seconds = step - self._first[0], time.monotonic() - self._first[1]
        if self._is_timed:
            is_due = (step - 1) % self.job.recipe.train.checkpoint_every == 0
        else:
            is_due = seconds >= FIRST_TIMING_SECONDS or 4 * steps >= total_steps - self._first[0]
        if is_due:
            self._is_timed = True
            self.channel.send(Timed(seconds / steps))


class _Notices(logging.Handler):
    """Every rank's warnings, and rank 0's other news."""

    def __init__(self, channel: Channel, workers: Workers) -> None:
        super().__init__(logging.WARNING if workers.rank else logging.INFO)
        self._channel, self._workers = channel, workers

    def emit(self, record: logging.LogRecord) -> None:
        named = self._workers.count > 1 and record.levelno >= logging.WARNING
        whose = f"Rank {self._workers.rank}: " if named else ""
        self._channel.send(Notice(record.levelno, whose + record.getMessage()))
