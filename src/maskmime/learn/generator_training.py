"""Trains the generator for a budget of wall time, with checkpoints, and writes its graph."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from rich.console import Console
from torch import nn

from maskmime.body import Body, humanoid
from maskmime.control.generator import ARM_BEHAVIOURS, BODY_BEHAVIOURS, NOISE, SIDES, STAGE, Request
from maskmime.control.weights import FORMAT_VERSION, weights_folder
from maskmime.errors import InputError
from maskmime.geometry.rotations import Array, norm
from maskmime.learn import checkpoint
from maskmime.learn.export import export
from maskmime.learn.generator import Coordinates, MotionModel
from maskmime.learn.generator_cycles import HELD, Cycles, closed, features_of, find_cycles, poses_of
from maskmime.learn.generator_samples import Samples
from maskmime.learn.learner import configure_thread, decay
from maskmime.learn.settings import GeneratorSettings, RunSettings
from maskmime.learn.soap import Soap
from maskmime.motion.clip import Clip
from maskmime.motion.library import load_library

_SAVE_SECONDS = 30
_STARTING_POSES = 6000
_TRIALS, _TRIAL_CHUNKS = 8, 30
_LEAST_SWING = 0.5


def _own_motions(model: MotionModel, name: str) -> list[Array]:
    """Features of the last few seconds of some generated motions."""
    request = Request(name, SIDES) if name in ARM_BEHAVIOURS else Request(whole=name)
    asked = {key: torch.from_numpy(row).repeat_interleave(_TRIALS, 0) for key, row in request.inputs().items()}
    chunks = [model.examples()["qpos"][:1].repeat(_TRIALS, 1, 1)]
    with torch.no_grad():
        for _ in range(_TRIAL_CHUNKS):
            chunks.append(model(chunks[-1], noise=torch.randn(_TRIALS, NOISE), **asked)["next_qpos"])
    return list(features_of(model.coordinates, torch.cat(chunks[_TRIAL_CHUNKS // 2 :], 1).numpy()))


def _fades(model: MotionModel, name: str, cycles: list[Array]) -> bool:
    """Whether the model's motion swings much less than even the calmest of its examples."""
    made, shown = ([norm(motion.std(0)) for motion in group] for group in (_own_motions(model, name), cycles))
    return name not in HELD and bool(np.mean(made) < _LEAST_SWING * np.min(shown))


def _starting_poses(coordinates: Coordinates, clips: Sequence[Clip], cycles: Cycles, rng: np.random.Generator) -> Array:
    """Features of still poses: a third each from the clips, from the arms' gestures, and from the other behaviours."""
    groups = [[clip.qpos for clip in clips]] + [
        [poses_of(coordinates, cycle) for name in names for cycle in cycles.get(name, [])]
        for names in (ARM_BEHAVIOURS, BODY_BEHAVIOURS)
    ]
    picks = [group[i] for group in groups if group for i in rng.integers(len(group), size=_STARTING_POSES // 3)]
    poses = np.array([qpos[rng.integers(len(qpos))] for qpos in picks])
    poses[:: _STARTING_POSES // 500] = coordinates.body.standing
    return features_of(coordinates, np.repeat(poses[:, None], 2, 1))[:, 0]


def _write_graph(run: Path, body: Body, settings: GeneratorSettings) -> None:
    """From the saved weights, which are of half precision."""
    model = MotionModel(body, settings.arm_width, settings.body_width)
    checkpoint.restore(model, checkpoint.load_weights(run, STAGE, body)[0], STAGE)
    export(model, run / f"{STAGE}.onnx")


def _loop(
    update: Callable[[float], dict[str, float]],
    card: checkpoint.Card,
    zero: float,
    minutes: float,
    save: Callable[[], None],
    console: Console,
) -> None:
    losses, saved_at = defaultdict(list), time.monotonic()
    while card["minutes"] < minutes:
        for name, loss in update(card["minutes"] / minutes).items():
            losses[name].append(loss)
        now = time.monotonic()
        card["minutes"], card["iterations"] = round((now - zero) / 60, 4), card["iterations"] + 1
        if now - saved_at > _SAVE_SECONDS or card["minutes"] >= minutes:
            means = "  ".join(f"{name} {fmean(values):.3g}" for name, values in losses.items())
            left = max(0, minutes - card["minutes"])
            console.print(f"{left:.1f} min left  {card['iterations']} updates  {means}", highlight=False)
            save()
            losses, saved_at = defaultdict(list), now


def train_generator(
    library: Path, run: Path, settings: GeneratorSettings, options: RunSettings, console: Console
) -> None:
    """Train until the run has had `options.minutes` in all, going on from its checkpoint if it has one."""
    began, body = time.monotonic(), humanoid()
    configure_thread()
    saved = checkpoint.load_checkpoint(run, STAGE, body)
    origin = (
        checkpoint.load_weights(weights_folder(options.origin), STAGE, body) if options.origin and not saved else None
    )
    progress = {"minutes": 0.0, "iterations": 0, "earlier_minutes": 0.0}
    if saved:
        progress = {key: saved[1][key] for key in progress}
        console.print(f"Resuming after {progress['minutes']:.1f} minutes")
    elif origin:
        progress["earlier_minutes"] = origin[1]["earlier_minutes"] + origin[1]["minutes"]
    seed = options.seed + int(progress["iterations"])
    torch.manual_seed(seed)

    model = MotionModel(body, settings.arm_width, settings.body_width)
    optimisers = {"arms": Soap(model.arms), "whole": Soap(model.whole)}
    state = nn.ModuleDict({STAGE: model, **optimisers})
    tensors, earlier = saved or origin or ({}, {"behaviours": []})
    for name, module in state.items():
        checkpoint.restore(module, tensors, name)

    clips = load_library(library, body, split="train", kinds=options.kinds)
    cycles = find_cycles(model.coordinates, clips, settings.arm_examples, settings.body_examples)
    data = {"clips": len(clips), "cycles": sum(map(len, cycles.values()))}
    console.print(f"{len(clips)} clips show {len(cycles)} behaviours, in {data['cycles']} model-labelled cycles")
    if not cycles:
        raise InputError(f"{library}: its train clips show no behaviour that the generator knows of; add a walk, say")
    for name in earlier["behaviours"]:
        if name not in cycles:
            # The model's own examples stand in, so that training on does not erase the behaviour.
            cycles[name] = [closed(motion, 0.4, blur=0.3) for motion in _own_motions(model, name)]
    samples = Samples(model, cycles, _starting_poses(model.coordinates, clips, cycles, np.random.default_rng(seed)))
    samples.survey()
    card: checkpoint.Card = {
        "format_version": FORMAT_VERSION,
        "stage": STAGE,
        "body": {"name": body.name, "fingerprint": body.fingerprint},
        "versions": {package: version(package) for package in ("maskmime", "torch")},
        "data": data,
        "behaviours": [name for name in (*ARM_BEHAVIOURS, *BODY_BEHAVIOURS) if name in cycles],
        "settings": asdict(settings),
        **progress,
    }

    def update(share: float) -> dict[str, float]:
        losses = {}
        for name, flow, draw in (("arms", model.arms, samples.of_arms), ("whole", model.whole, samples.of_whole)):
            if batch := draw(settings.batch):
                loss = flow.loss(*batch)
                loss.backward()
                optimisers[name].step(settings.rate * decay(share))
                losses[name] = loss.item()
        return losses

    def save() -> None:
        checkpoint.save_checkpoint(run, STAGE, state, card)
        checkpoint.save_weights(run, STAGE, nn.ModuleDict({STAGE: model}), card)

    save()
    try:
        _loop(update, card, began - 60 * card["minutes"], options.minutes, save, console)
        card["fading"] = [name for name in card["behaviours"] if _fades(model, name, cycles[name])]
        if card["fading"]:
            console.print(f"These fade, and will get a warning: {', '.join(card['fading'])}", soft_wrap=True)
        save()
    finally:
        _write_graph(run, body, settings)
