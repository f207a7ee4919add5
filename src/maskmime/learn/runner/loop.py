"""The training loop: a budget of wall time, checkpoints, and stopping."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from maskmime.body import Body, load_body
from maskmime.errors import InputError
from maskmime.learn.algorithms.base import Learner, configure_thread
from maskmime.learn.config import GeneratorSettings, RunSettings, StageSettings, StudentSettings
from maskmime.learn.envs.tracking_env import TrackingEnv
from maskmime.learn.runner import resume
from maskmime.learn.runner.logger import Logger
from maskmime.learn.utils import checkpoint, distributed
from maskmime.learn.utils.checkpoint import Card
from maskmime.learn.utils.device import check_device
from maskmime.learn.utils.lock import holding
from maskmime.learn.utils.precision import bf16_autocast
from maskmime.learn.utils.soap import Soap
from maskmime.motion.clip import Clip
from maskmime.motion.library import load_library

CHECKPOINT_SECONDS = 45
_LOG_SECONDS = 15

Build = Callable[[Sequence[Clip], Path, int], Learner]
"""Makes a learner, given this rank's clips, the run's folder and a seed."""


@dataclass(frozen=True)
class Stage:
    """What the training loop needs to know of one stage."""

    name: str
    settings: StageSettings | StudentSettings | GeneratorSettings
    build: Build
    first_weights: Callable[[], checkpoint.Saved | None]
    export: Callable[[Path, Body], None]
    """Writes the ONNX graph of the weights saved in a run."""
    product: str | None = None
    """The name of its weights, if that is not its own."""


def train(stage: Stage, library: Path, run: Path, settings: RunSettings, console: Console) -> None:
    """Train until the run has had its minutes or updates in all, going on from its checkpoint if it has one."""
    began = time.monotonic()
    product = stage.product or stage.name
    configure_thread()
    check_device(settings.device)
    with holding(run):
        learner, card, unapplied = _begin(stage, library, run, settings, console)

        def save() -> None:
            tensors = resume.snapshot(learner)
            if distributed.is_main():
                checkpoint.save_progress(run, product, tensors, learner.networks, card)

        def export() -> None:
            stage.export(run, load_body(settings.body))
            checkpoint.mark_exported(run, product, card)

        save()
        stop = threading.Event()
        if settings.progress(card["minutes"], card["iterations"]) < 1:
            try:
                with bf16_autocast():
                    learner.prepare(settings.device)
                logger = Logger(run / "logs" / stage.name, card, console)
                with _setting_on_signal(stop):
                    with bf16_autocast():
                        _loop(learner, logger, began - 60 * card["minutes"], settings, save, stop)
                    card.update(learner.conclude(console))
                    save()
            finally:
                learner.close()
        if stop.is_set():
            console.print("Saved, and writing the graph; the same command resumes")
        distributed.on_main(export)
    if stop.is_set():
        raise KeyboardInterrupt
    if unapplied:
        spent = "minutes" if card["minutes"] >= settings.minutes else "updates"
        raise InputError(f"{run}: has had its {spent}; give more --{spent} to train with {', '.join(unapplied)}")


def _begin(
    stage: Stage, library: Path, run: Path, settings: RunSettings, console: Console
) -> tuple[Learner, Card, list[str]]:
    """The learner with its weights, its card, and any changed settings for which no time is left."""
    body = load_body(settings.body)
    saved = checkpoint.load_checkpoint(run, stage.name, body)
    card = resume.new_card(stage.name, stage.settings, settings, run, saved[1] if saved else None)
    earlier = saved or stage.first_weights()
    clips = load_library(
        library, body, split="train", kinds=settings.kinds, share=(distributed.rank(), distributed.size())
    )
    card["data"] = resume.describe_clips(clips)
    console.print(f"{card['data']['clips']} clips, {card['data']['hours']} hours, and their mirror images")

    seed = (settings.seed + card["iterations"]) * distributed.size() + distributed.rank()
    torch.manual_seed(seed)
    learner = stage.build(clips, run, seed)
    changed = resume.changes(saved[1], card, type(stage.settings)()) if saved else []
    if saved:
        resume.resume(learner, saved, card, changed, run)
        console.print(", with ".join([f"Resuming after {card['minutes']:.1f} minutes", *changed]), soft_wrap=True)
        if settings.progress(card["minutes"], card["iterations"]) >= 1:
            return learner, saved[1], changed
    elif earlier:
        card["earlier_minutes"] = earlier[1]["earlier_minutes"] + earlier[1]["minutes"]
        for name, network in learner.networks.items():
            checkpoint.restore(network, earlier[0], name)
        learner.inherit()
    card |= learner.review(earlier[1] if earlier else {}, console)
    distributed.broadcast(list(learner.networks.state_dict().values()))
    return learner, card, []


@contextmanager
def _setting_on_signal(stop: threading.Event) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM only sets the event, so that no update is saved half made. A second acts at once."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    usual = {number: signal.getsignal(number) for number in numbers}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def note(*details: object) -> None:
        stop.set()
        restore()

    for number in numbers:
        signal.signal(number, note)
    try:
        yield
    finally:
        restore()


def _tally(learner: Learner, card: Card) -> None:
    """Add an iteration to the card, with the steps and the faults of all ranks."""
    diverged = 0
    for module in learner.modules():
        if isinstance(module, Soap):
            card["skipped_updates"] = card["skipped_updates"] + module.skipped
            module.skipped = 0
        elif isinstance(module, TrackingEnv):
            diverged = module.diverged
            module.diverged = 0
    card["iterations"] += 1
    for steps, count in distributed.all_gather([learner.steps_per_iteration, diverged]):
        card["steps"] += steps
        card["diverged_simulations"] += count


def _loop(
    learner: Learner, logger: Logger, zero: float, run: RunSettings, save: Callable[[], None], stop: threading.Event
) -> None:
    card = logger.card
    console = logger.console
    minutes = run.minutes

    def look() -> tuple[float, bool]:
        """The run's seconds by the main rank's clock, and whether any rank is to stop: they must all act alike."""
        clocks, stops = zip(*distributed.all_gather([time.monotonic() - zero, stop.is_set()]), strict=True)
        return clocks[0], any(stops)

    columns = TextColumn(card["stage"]), BarColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=console, disable=not console.is_terminal) as progress:
        bar = progress.add_task("", total=1)
        now, stopping = look()
        saved_at = logged_at = now
        while run.progress(card["minutes"], card["iterations"]) < 1 and not stopping:
            logger.add(learner.iterate(run.progress(now / 60, card["iterations"])))
            _tally(learner, card)
            now, stopping = look()
            card["minutes"] = round(now / 60, 4)
            done = run.progress(card["minutes"], card["iterations"])
            left = card["minutes"] * (1 / done - 1) if done else minutes
            status = f"{max(0, left):.1f} min left  {card['steps'] / 1e6:.2f}M steps"
            progress.update(bar, completed=done, description=status)
            if now - saved_at > CHECKPOINT_SECONDS:
                save()
                saved_at = now
            if now - logged_at > _LOG_SECONDS or done >= 1:
                logger.flush(status)
                logged_at = now
    if stopping:
        stop.set()
