"""A run's card, and going on from a checkpoint: what has changed since, and whether that can be applied."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from maskmime.body import CONTROL_HZ, Body, load_body
from maskmime.control.inference.weights import FORMAT_VERSION
from maskmime.errors import InputError
from maskmime.learn.algorithms.base import Learner
from maskmime.learn.config import GeneratorSettings, RunSettings, StageSettings, StudentSettings
from maskmime.learn.utils import distributed
from maskmime.learn.utils.checkpoint import Card, Saved, Tensors, upgraded
from maskmime.motion.clip import Clip

_ACTORS = "--model.actors"
_SAMPLER = "env.sampler."
_SAVED_SAMPLER = "episodes.priorities."
"""Its name in a checkpoint."""
_PROGRESS = {
    "minutes": 0.0,
    "iterations": 0,
    "steps": 0,
    "earlier_minutes": 0.0,
    "skipped_updates": 0,
    "diverged_simulations": 0,
}


def recorded_origin(run: Path, origin: str | None, saved: Card | None) -> str | None:
    """`--from`, as a path from the run. A run that has begun keeps the one that it began with."""
    name = origin
    if origin not in (None, "pretrained"):
        name = str(Path(origin).resolve())
        # On Windows, no path leads to another drive.
        with suppress(ValueError):
            name = os.path.relpath(name, run.resolve())
    first = (saved or {}).get("from", name)
    if name not in (None, first):
        began = f"from {first}" if first else "without --from"
        raise InputError(f"{run}: was begun {began}; leave out --from {origin} to resume, or train into a new folder")
    return first


def describe_clips(clips: Sequence[Clip]) -> Card:
    """Those of all ranks."""
    lengths = {
        name: frames
        for own in distributed.all_gather({c.name: len(c.qpos) for c in clips})
        for name, frames in own.items()
    }
    names = "\n".join(f"{name} {lengths[name]}" for name in sorted(lengths, key=lambda name: Path(f"{name}.npz")))
    return {
        "clips": len(lengths),
        "hours": round(sum(lengths.values()) / CONTROL_HZ / 3600, 3),
        "digest": hashlib.sha256(names.encode()).hexdigest()[:16],
    }


def card_header(stage: str, body: Body, settings: Any) -> Card:
    return {
        "format_version": FORMAT_VERSION,
        "stage": stage,
        "body": {"name": body.name, "fingerprint": body.fingerprint},
        "versions": {package: version(package) for package in ("maskmime", "mujoco", "torch")},
        "settings": _plain(settings),
    }


def _plain(settings: Any) -> Card:
    """As they come back from a card."""
    return json.loads(json.dumps(asdict(settings)))


def new_card(
    stage: str,
    settings: StageSettings | StudentSettings | GeneratorSettings,
    options: RunSettings,
    run: Path,
    saved: Card | None,
) -> Card:
    """With the progress of the `saved` one."""
    card = card_header(stage, load_body(options.body), settings)
    card |= {
        "from": recorded_origin(run, options.origin, saved),
        "seed": options.seed,
        "device": options.device,
        "ranks": distributed.size(),
    }
    card |= {key: (saved or {}).get(key, zero) for key, zero in _PROGRESS.items()}
    # Machines may differ in how many workers they have room for.
    views = distributed.all_gather(
        [bool(saved), card["iterations"], options.minutes, _flags(card["settings"]) | {_ACTORS: 0}]
    )
    if any(view != views[0] for view in views):
        raise InputError(f"{run}: the ranks disagree; give them all the same command, and one shared folder")
    return card


def _flags(settings: dict[str, Any], prefix: str = "--") -> dict[str, Any]:
    flags: dict[str, Any] = {}
    for name, value in settings.items():
        flag = prefix + name.replace("_", "-")
        flags |= _flags(value, f"{flag}.") if isinstance(value, dict) else {flag: value}
    return flags


def changes(saved: Card, card: Card, usual: object) -> list[str]:
    """In words, each beginning with its flag. A setting that the saved card lacks had its value in `usual`."""
    old, new = (_flags(own["settings"] | {key: own[key] for key in ("seed", "device")}) for own in (saved, card))
    old = _flags(_plain(usual)) | old
    changed = [f"{flag} {new[flag]} (was {old[flag]})" for flag in new if old[flag] != new[flag]]
    return changed + ["other clips"] * (saved["data"]["digest"] != card["data"]["digest"])


def _samplers(tensors: Tensors) -> Tensors:
    """These are all that differs between ranks, since each has its own clips."""
    return {key: value for key, value in tensors.items() if key.startswith(_SAMPLER)}


def _key_of(rank: int, key: str) -> str:
    return key.replace(_SAMPLER, _SAVED_SAMPLER) + f".{rank}" * (rank > 0)


def snapshot(learner: Learner) -> Tensors:
    """The learner's state, with every rank's sampler."""
    tensors = learner.state_dict()
    samplers = enumerate(distributed.gathered(_samplers(tensors)))
    shared = {key: value for key, value in tensors.items() if not key.startswith(_SAMPLER)}
    return shared | {_key_of(rank, key): value for rank, own in samplers for key, value in own.items()}


def resume(learner: Learner, saved: Saved, card: Card, changed: list[str], run: Path) -> None:
    stored, before = saved
    own = learner.state_dict()
    tensors = {key: value for key, value in stored.items() if not key.startswith(_SAVED_SAMPLER)}
    same_share = before["data"] == card["data"] and before["ranks"] == card["ranks"]
    for key, blank in _samplers(own).items():
        kept = stored.get(_key_of(distributed.rank(), key), blank)
        tensors[key] = kept if same_share and kept.shape == blank.shape else blank
    try:
        learner.load_state_dict(upgraded(tensors, learner))
    except RuntimeError as error:
        raise InputError(
            f"{run}: was begun with another learner or other sizes, so it cannot go on with "
            f"{', '.join(changed) or 'these'}; repeat its settings, or train into a new folder"
        ) from error
    if idle := [change for change in changed if change.startswith(learner.idle_flags())]:
        raise InputError(f"{run}: {idle[0]} would change nothing in the rest of this run; repeat the old value")
