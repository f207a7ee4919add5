"""Takes of what a controller can do already. Trained on beside new clips, they keep it from forgetting."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body, BodySource, load_body
from maskmime.control.offline import animate
from maskmime.control.text.features import HEIGHT, qpos_of
from maskmime.control.text.motion_model import load_models
from maskmime.geometry.rotations import Array
from maskmime.learn.utils import checkpoint
from maskmime.motion.captions.vocabulary import GESTURES, LOOP_FRAMES, MANNERS, PACES
from maskmime.motion.clip import Clip, save_clip
from maskmime.motion.editing import looped
from maskmime.motion.library import read_library

SELF_REPLAY = "rehearsal"
"""The name of their folder in a run, and of their split."""
_ROUNDS = 12
_SECONDS = 8
_ACT_FRAMES = {"upright": 15 * 60 * CONTROL_HZ, "floor": 10 * 60 * CONTROL_HZ}
"""Floor work is a small part of the acts, and the first to be forgotten."""
_OFF_FEET, _BRIEFLY = 0.45, 0.02
"""A take is on the floor if its pelvis is under so many metres for over this share of it."""
_Goal = dict[str, Any]


class _ReplayScene(NamedTuple):
    scene: dict[str, Any]
    caption: str = ""
    kind: str = "upright"


def _steering(rng: np.random.Generator, fastest: float, *, sideways: bool = False) -> list[_Goal]:
    directions = rng.normal(0, 70, _SECONDS // 2).cumsum()
    facings = directions + sideways * rng.uniform(-180, 180, len(directions))
    speeds = fastest * rng.uniform(0.3, 1, len(directions))
    return [
        {"from": 2 * leg, "to": 2 * leg + 2, "steer": {"direction": direction, "speed": speed, "facing": facing}}
        for leg, (direction, speed, facing) in enumerate(np.column_stack([directions, speeds, facings]).tolist())
    ]


def _ducking(rng: np.random.Generator) -> list[_Goal]:
    angles = rng.normal(0, 0.4, _SECONDS).cumsum()
    points = rng.uniform(0.4, 1) * np.column_stack([np.cos(angles), np.sin(angles)]).cumsum(0)
    return [{"path": {"points": [[0, 0], *points.tolist()], "head_height": rng.uniform(0.8, 1.45)}}]


def _reaching(rng: np.random.Generator) -> list[_Goal]:
    places = rng.uniform([-0.8, -0.8, 0.2], [0.8, 0.8, 1.9], (_SECONDS // 2, 3)).tolist()
    reaches = zip(cycle(("left_hand", "right_hand")), places)
    return [
        {"from": 2 * turn, "to": 2 * turn + 2, "reach": {"joint": hand, "position": place}}
        for turn, (hand, place) in enumerate(reaches)
    ]


def _walking_scenes() -> Iterator[_ReplayScene]:
    rng = np.random.default_rng(0)
    for _ in range(2 * _ROUNDS):
        walks = _steering(rng, 1.3), _steering(rng, 0.7, sideways=True), _reaching(rng)
        yield from (_ReplayScene({"seconds": _SECONDS, "goals": own}) for own in walks)


def _scenes() -> Iterator[_ReplayScene]:
    rng = np.random.default_rng(0)
    arms = [gesture.name for gesture in GESTURES if gesture.part != "whole"]
    for behaviour in (*PACES, *MANNERS, *GESTURES):
        yield _ReplayScene(
            {"seconds": 2 * LOOP_FRAMES / CONTROL_HZ, "goals": [{"text": behaviour.name}]}, behaviour.name
        )
    for height in (0.4, 0.45, 0.5):
        chair = {"name": "chair", "kind": "chair", "position": [-0.5, 0], "facing": 0, "seat_height": height}
        goals = [{"to": 6, "sit": "chair"}, {"from": 6, "to": 10, "steer": {"speed": 0.5}}]
        yield _ReplayScene({"objects": [chair], "goals": goals}, kind="seat")
    for _ in range(_ROUNDS):
        gesturing = [*_steering(rng, 1.4), {"text": str(rng.choice(arms))}]
        walks = _steering(rng, 1.6), _steering(rng, 3.2), _steering(rng, 1.0, sideways=True), gesturing
        yield from (
            _ReplayScene({"seconds": _SECONDS, "goals": own}) for own in (*walks, _ducking(rng), _reaching(rng))
        )


def record_self_replay(source: BodySource, weights: Path, run: Path) -> None:
    """Unless the run has it already. Takes with a fall are left out."""
    if (run / SELF_REPLAY).exists():
        return
    body = load_body(source)
    unfinished = run / f"{SELF_REPLAY}.unfinished"
    for seed, (scene, caption, kind) in enumerate(_scenes() if body.capabilities.text else _walking_scenes()):
        take = animate(scene, seed=seed, weights=weights, body=source)
        if take.report.fell_at is None:
            clip = Clip(take.qpos, caption=caption, split=SELF_REPLAY, kind=kind)
            save_clip(unfinished / f"{seed:03}.npz", clip, body)
    if unfinished.exists():
        checkpoint.rename(unfinished, run / SELF_REPLAY)


def act_takes(weights: str | Path | None) -> list[Clip]:
    """A fixed sample of the motion model's takes, which are the range of what the expert follows. A run's own lead."""
    rng = np.random.default_rng(0)
    entries = ((model, entry) for model in load_models(weights) for entry in rng.permutation(model.able.nonzero()[0]))
    takes, wanted = [], dict(_ACT_FRAMES)
    for features in (take for model, entry in entries for take in model.takes(entry)):
        kind = "upright" if np.mean(features[:, HEIGHT] < _OFF_FEET) < _BRIEFLY else "floor"
        if wanted[kind] > 0:
            wanted[kind] -= len(features)
            takes.append(Clip(qpos_of(features.astype(float)), split=SELF_REPLAY, kind=kind))
    return takes


def with_self_replay(body: Body, clips: Sequence[Clip], run: Path, more: Sequence[Clip] = ()) -> list[Clip]:
    """And the run's takes, if any, and `more`. Few clips are repeated, until they are about half of the whole."""
    found = read_library(run / SELF_REPLAY, body) if (run / SELF_REPLAY).is_dir() else []
    takes = [clip for clip in (*found, *more) if clip.split == SELF_REPLAY]
    new, old = (sum(len(clip.qpos) for clip in group) for group in (clips, takes))
    return [*clips] * max(1, old // new) + takes


def replayed_gestures(body: Body, clips: Sequence[Clip]) -> dict[int, Array]:
    """The second loop of each gesture's take, which is in step with the clock that the controller has learned."""
    takes = {clip.caption: clip.qpos for clip in clips if clip.split == SELF_REPLAY}
    return {
        index: looped(body, takes[gesture.name][LOOP_FRAMES:])
        for index, gesture in enumerate(GESTURES)
        if gesture.name in takes
    }


def replayed_manner(clip: Clip) -> int | None:
    return next((index for index, manner in enumerate(MANNERS) if manner.name == clip.caption), None)
