"""The training loop: a budget of wall time, progress, logs, checkpoints and resuming."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from torch.utils.tensorboard import SummaryWriter

from maskmime.body import Body, humanoid
from maskmime.control.weights import FORMAT_VERSION
from maskmime.errors import InputError
from maskmime.learn import checkpoint
from maskmime.learn.checkpoint import Card
from maskmime.learn.devices import check_device
from maskmime.learn.learner import Learner, Metrics, configure_thread
from maskmime.learn.playground import Playground
from maskmime.learn.references import References
from maskmime.learn.settings import RunSettings, StageSettings
from maskmime.learn.soap import is_sense
from maskmime.learn.staging import Staging
from maskmime.learn.state import Kinematics
from maskmime.motion.clip import Clip
from maskmime.motion.library import load_library

CHECKPOINT_SECONDS = 45
_LOG_SECONDS = 15


@dataclass(frozen=True)
class Stage:
    name: str
    settings: StageSettings
    rehearse: Callable[[Body, Sequence[Clip], Playground, np.random.Generator], Staging]
    """Makes the references that it needs besides the clips."""
    build: Callable[[References, Kinematics, int], Learner]
    """Makes the learner, given a seed."""
    first_weights: Callable[[], checkpoint.Saved | None]
    export: Callable[[Path, Body], None]
    """Writes the ONNX graph of the weights saved in a run."""
    product: str | None = None
    """The name of its weights, if that is not its own."""


def train(stage: Stage, library: Path, run: Path, settings: RunSettings, console: Console) -> None:
    """Train until the run has had `settings.minutes` in all, going on from its checkpoint if it has one."""
    began = time.monotonic()
    configure_thread()
    check_device(settings.device)
    body = humanoid()
    saved = checkpoint.load_checkpoint(run, stage.name, body)
    origin = None if saved else stage.first_weights()
    clips = load_library(library, body, split="train", kinds=settings.kinds)
    card = _card(stage, body, clips, settings.device, saved[1] if saved else None, origin[1] if origin else None)
    console.print(f"{len(clips)} clips, {card['data']['hours']} hours, and their mirror images")

    seed = settings.seed + card["iterations"]
    torch.manual_seed(seed)
    kinematics = Kinematics(body)
    rng = np.random.default_rng(seed)
    playground = Playground(body, rng)
    staging, clips = stage.rehearse(body, clips, playground, rng), [clip for clip in clips if clip.kind != "seat"]
    learner = stage.build(References(clips, kinematics, playground, staging), kinematics, seed)
    del clips, staging
    if saved:
        _resume(learner, saved[0], saved[1]["format_version"], same_clips=saved[1]["data"] == card["data"], run=run)
        console.print(f"Resuming after {card['minutes']:.1f} minutes")
    elif origin:
        for name, network in learner.networks.items():
            checkpoint.restore(network, origin[0], name)
        learner.inherit()

    def save() -> None:
        checkpoint.save_checkpoint(run, stage.name, learner, card)
        checkpoint.save_weights(run, stage.product or stage.name, learner.networks, card)

    save()
    try:
        if card["minutes"] < settings.minutes:
            learner.prepare(settings.device)
            with SummaryWriter(str(run / "logs" / stage.name)) as writer:
                _loop(learner, card, began - 60 * card["minutes"], settings.minutes, save, _Log(writer, console))
            save()
    finally:
        learner.close()
        stage.export(run, body)


def _card(
    stage: Stage, body: Body, clips: Sequence[Clip], device: str, saved: Card | None, origin: Card | None
) -> Card:
    names = "\n".join(f"{clip.name} {len(clip.qpos)}" for clip in clips)
    progress = {"minutes": 0.0, "iterations": 0, "steps": 0, "earlier_minutes": 0.0}
    if saved:
        progress = {key: saved[key] for key in progress}
    elif origin:
        progress["earlier_minutes"] = origin["earlier_minutes"] + origin["minutes"]
    return {
        "format_version": FORMAT_VERSION,
        "stage": stage.name,
        "body": {"name": body.name, "fingerprint": body.fingerprint},
        "versions": {package: version(package) for package in ("maskmime", "mujoco", "torch")},
        "data": {
            "clips": len(clips),
            "hours": round(sum(len(clip.qpos) for clip in clips) / 108_000, 3),
            "digest": hashlib.sha256(names.encode()).hexdigest()[:16],
        },
        "settings": asdict(stage.settings),
        "device": device,
    } | progress


def _resume(learner: Learner, tensors: checkpoint.Tensors, version_saved: int, *, same_clips: bool, run: Path) -> None:
    if version_saved < FORMAT_VERSION:
        # It lacks some senses, which begin as if blind, and their moments.
        own = learner.state_dict()
        tensors = {key: own[key] for key in own if is_sense(key) or ".moments." in key} | tensors
    if not same_clips:
        tensors = tensors | {key: value for key, value in learner.state_dict().items() if ".priorities." in key}
    try:
        learner.load_state_dict(tensors)
    except RuntimeError as error:
        raise InputError(
            f"{run}: was begun with another learner or other sizes; repeat its settings, or train into a new folder"
        ) from error


class _Log:
    """Averages metrics for TensorBoard and the console."""

    def __init__(self, writer: SummaryWriter, console: Console) -> None:
        self.writer, self.console = writer, console
        self.pending: defaultdict[str, list[float]] = defaultdict(list)

    def add(self, metrics: Metrics) -> None:
        for name, value in metrics.items():
            self.pending[name].append(value)

    def flush(self, steps: int) -> str:
        means = {name: fmean(values) for name, values in self.pending.items()}
        self.pending.clear()
        for name, value in means.items():
            self.writer.add_scalar(name, value, steps)
        return "  ".join(f"{name} {value:.3g}" for name, value in means.items() if "/" not in name)


def _loop(learner: Learner, card: Card, zero: float, minutes: float, save: Callable[[], None], log: _Log) -> None:
    columns = TextColumn(card["stage"]), BarColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=log.console, disable=not log.console.is_terminal) as progress:
        bar = progress.add_task("", total=minutes, completed=card["minutes"])
        saved_at = logged_at = time.monotonic()
        while card["minutes"] < minutes:
            log.add(learner.iterate((time.monotonic() - zero) / 60 / minutes))
            now = time.monotonic()
            card["minutes"] = round((now - zero) / 60, 4)
            card["iterations"] += 1
            card["steps"] += learner.steps_per_iteration
            status = f"{max(0, minutes - card['minutes']):.1f} min left  {card['steps'] / 1e6:.2f}M steps"
            progress.update(bar, completed=card["minutes"], description=status)
            if now - logged_at > _LOG_SECONDS or card["minutes"] >= minutes:
                log.console.print(f"{status}  {log.flush(card['steps'])}", highlight=False, soft_wrap=True)
                logged_at = now
            if now - saved_at > CHECKPOINT_SECONDS:
                save()
                saved_at = now
