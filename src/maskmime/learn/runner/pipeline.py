"""`train all`: the stages in order, within one budget of wall time."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from rich.console import Console

from maskmime.body import Body, load_body
from maskmime.control.inference.weights import checksum, has_stage, read_card, weights_folder
from maskmime.control.text import motion_model
from maskmime.errors import InputError
from maskmime.learn.config import (
    AdapterSettings,
    ControllerSettings,
    Device,
    Preset,
    PriorSettings,
    RunSettings,
    StageSettings,
    TrackerSettings,
    default_settings,
)
from maskmime.learn.data.self_replay import record_self_replay
from maskmime.learn.runner.loop import train
from maskmime.learn.runner.resume import recorded_origin
from maskmime.learn.runner.stages import renew_expert, stage_for
from maskmime.learn.runner.text import train_motion_model
from maskmime.learn.utils import checkpoint, distributed
from maskmime.learn.utils.device import check_device
from maskmime.learn.utils.lock import holding
from maskmime.motion.clip import Clip
from maskmime.motion.library import as_library, list_library

_PLAN = "all"
_EXPORT_MINUTES = 0.2
"""Kept back from each stage, for writing its graph. If that takes longer, the later stages have less."""
_EXPERT_MINUTES = 1.5
"""Kept back for writing a new expert into the controller's graph, and trying the captions on it."""
_LEAST_FOR_PRIOR = 80
"""Minutes. A shorter run hardly moves the controller's own networks, so it is all spent on the expert."""
_TUNING_MODEL_RATE = 4e-4
_KEPT = ("prior_width", "layers", "width", "encoder_depth", "history", "vae", "residual", "masks", "invariance")
"""Of the settings of a controller that is fine-tuned."""

_Settings = TypeVar("_Settings", bound=StageSettings)
Recipe = dict[str, tuple[float, StageSettings]]
"""Each stage's share of the time, and its settings."""


def _as_expert(settings: TrackerSettings) -> TrackerSettings:
    """It keeps its balance already, so it learns with half the noise, and mostly to be precise."""
    return replace(
        settings,
        expert=True,
        rate=5e-4,
        anchor=0.0,
        batch=settings.batch * 4 // 3,
        rollout_noise=0.02,
        model=replace(settings.model, noise=0.06, steps=4, warm_up_steps=60),
        loss=replace(settings.loss, precision=2.5, acceleration=1.5, action_rate=3.5),
        env=replace(settings.env, terrain_share=0.1, corrupted_share=0.15),
    )


def _recipe(body: Body, origin: str | None, device: Device, preset: Preset) -> Recipe:
    def usual(kind: type[_Settings], **changes: Any) -> _Settings:
        return replace(default_settings(kind, body, device, preset), **changes)

    if preset == "paper":
        # As the paper's 30 billion steps to its 10.
        return {"tracker": (0.75, usual(TrackerSettings)), "controller": (0.25, usual(ControllerSettings))}
    if origin is None:
        return {
            "tracker": (0.2, usual(TrackerSettings)),
            "controller": (0.55, usual(ControllerSettings)),
            "prior": (0.13, usual(PriorSettings)),
            "adapter": (0.12, usual(AdapterSettings)),
        }
    # The origin's sizes, and gentle rates. The prior goes on from a controller, and keeps it fit for the adapter.
    cards = [read_card(weights_folder(origin, body), stage, body) for stage in ("tracker", "controller")]
    tracker, controller = (card["settings"] for card in cards)
    kept = {name: controller[name] for name in _KEPT if name in controller}
    sizes = {name: tracker[name] for name in ("width", "layers", "horizon") if name in tracker}
    gentle = usual(TrackerSettings, **sizes, rate=2e-4, anchor=0.02)
    recipe: Recipe = {
        "tracker": (0.25, _as_expert(gentle) if cards[1].get("expert") else gentle),
        "prior": (0.6, usual(PriorSettings, **kept, rate=1.5e-4, anchor=0.02)),
        "adapter": (0.15, usual(AdapterSettings, rate=1.5e-4)),
    }
    for name, (share, settings) in recipe.items():
        width = (tracker if name == "tracker" else controller)["model"]["width"]
        recipe[name] = share, replace(settings, model=replace(settings.model, width=width, rate=_TUNING_MODEL_RATE))
    return recipe


def _is_for_expert_alone(recipe: Recipe, run: Path, minutes: float, clips: Sequence[Clip]) -> bool:
    """The expert learns nothing from seats, and a prior that was begun is not left unfinished."""
    tracker = recipe["tracker"][1]
    teaches = isinstance(tracker, TrackerSettings) and tracker.expert and any(clip.kind != "seat" for clip in clips)
    return teaches and minutes < _LEAST_FOR_PRIOR and not checkpoint.checkpoint_path(run, "prior").exists()


def _standing(body: Body, run: Path, stage: str) -> tuple[float, bool]:
    """The minutes that a stage has had, and whether the run's graph is that of its checkpoint."""
    if not (saved := checkpoint.load_checkpoint(run, stage, body)):
        return 0.0, False
    card = saved[1]
    product = "controller" if stage == "prior" else stage
    written = read_card(run, product, body) if has_stage(run, product) else {}
    written.pop("sha256", None)
    return card["minutes"], written == card | {"exported": True}


def _check_preset(body: Body, run: Path, origin: str | None, preset: Preset, device: Device) -> None:
    if preset == "paper" and (origin or device != "cpu"):
        raise InputError(f"{run}: with --from or --device, --preset paper needs the stages to be run one at a time")
    if not origin and has_stage(run, "tracker"):
        began = "paper" if read_card(run, "tracker", body)["settings"].get("layers") else "default"
        if began != preset:
            raise InputError(f"{run}: was begun with --preset {began}; repeat that, or train into a new folder")


def _learn_captions(library: Path, run: Path, origin: str, options: RunSettings, console: Console) -> None:
    """Make the clips' captions into prompts, unless that was done for this controller."""
    stage = motion_model.STAGE
    made_for = read_card(run, stage, load_body(options.body)).get("controller") if has_stage(run, stage) else None
    captioned = any(clip.caption or clip.segments for clip in list_library(library, split="train", kinds=options.kinds))
    if not captioned or made_for == checksum(run / "controller.onnx"):
        return
    if origin != "pretrained" and has_stage(Path(origin), stage):
        console.print(f"The run keeps the acts of {origin}; 'maskmime train text' would replace them with these clips'")
        return
    try:
        train_motion_model(library, run, None, options.seed, console)
    except InputError as error:
        console.print(f"warning: the captions are not prompts yet; 'maskmime train text' tries again: {error}")


def train_all(
    source: Path, run: Path, options: RunSettings, index: Path | None, console: Console, preset: Preset = "default"
) -> list[str]:
    """Train until the run has had `options.minutes` in all. Gives what was wrong with any files that it left out."""
    began = time.monotonic()
    body = load_body(options.body)
    check_device(options.device)
    if source.resolve() == run.resolve():
        raise InputError(f"{run}: holds the clips; train into another folder")
    with holding(run):
        blank = {"from": recorded_origin(run, options.origin, None), "preparing_minutes": 0.0}
        plan = checkpoint.load_plan(run, _PLAN, blank)
        first = recorded_origin(run, options.origin, plan)
        origin = first if first in (None, "pretrained") else str(run / first)
        _check_preset(body, run, origin, preset, options.device)
        recipe = _recipe(body, origin, options.device, preset)

        def charge(minutes: float) -> float:
            """Note time that no stage counts as its own, and give the run's total of that."""
            plan["preparing_minutes"] += round(max(0, minutes), 4)
            checkpoint.save_card(run, _PLAN, plan)
            return float(plan["preparing_minutes"])

        def prepare() -> tuple[str, list[str], bool, float]:
            library, problems = as_library(source, run, index, options.body, console.print)
            clips = list_library(library, split="train", kinds=options.kinds)
            only_expert = _is_for_expert_alone(recipe, run, options.minutes, clips)
            if origin and not only_expert:
                console.print("Recording takes of what the controller can do already")
                record_self_replay(options.body, weights_folder(origin, body), run)
            if origin and origin != "pretrained":
                for stage in ("text", "acts", "generator"):
                    if not has_stage(run, stage):
                        checkpoint.copy_weights(Path(origin), run, stage)
            return str(library), problems, only_expert, charge((time.monotonic() - began) / 60)

        library, problems, only_expert, preparing = distributed.on_main(prepare)
        if only_expert:
            console.print(f"In under {_LEAST_FOR_PRIOR} minutes, only the following of whole bodies is trained")
            recipe = {"tracker": (1.0, recipe["tracker"][1])}
        minutes = options.minutes - _EXPORT_MINUTES * len(recipe) - _EXPERT_MINUTES * only_expert
        shares = 1.0
        for name, (share, settings) in recipe.items():
            # What a stage takes beyond its share comes out of the later ones'. Each gets one update at least.
            budget = max(1e-4, (minutes - preparing) * share / shares)
            spent, exported = _standing(body, run, name)
            replaced = name == "controller" and checkpoint.checkpoint_path(run, "prior").exists()
            if replaced or (exported and spent >= budget):
                console.print(f"The {name} has had its share of the minutes")
            else:
                console.print(f"The {name}, for {budget:.1f} minutes")
                stage = stage_for(body, settings, run, origin)
                zero = time.monotonic() / 60 - spent
                train(stage, Path(library), run, replace(options, minutes=budget, origin=origin), console)
                spent = _standing(body, run, name)[0]
                preparing = distributed.on_main(partial(charge, time.monotonic() / 60 - zero - spent - _EXPORT_MINUTES))
            minutes -= spent
            shares -= share
        if only_expert:
            distributed.on_main(partial(renew_expert, run, weights_folder(origin, body), body))
        if origin and body.capabilities.text:
            distributed.on_main(partial(_learn_captions, Path(library), run, origin, options, console))
    return problems
