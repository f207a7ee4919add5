"""MaskAdapt's three compositions: the body follows one clip while some parts are adapted to another."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import AdaptCommand, TrackCommand
from maskmime.control.parts import chosen, links_of
from maskmime.control.rollout.runner import clip_starts
from maskmime.control.spec import BLEND_FRAMES
from maskmime.evaluation.adapted_limbs import NEAR_PEAK, miss_of_peak
from maskmime.evaluation.entropy import visitation
from maskmime.evaluation.episodes import Episode, Rng, Rollout, score_episodes, seeded
from maskmime.evaluation.evaluator import Evaluator
from maskmime.evaluation.part_adaptation import excerpt, score_parts
from maskmime.evaluation.results import Result, Score, summarise
from maskmime.geometry.rotations import Array, norm
from maskmime.motion.clip import Clip

_SECONDS = 8
_SHORTEST = 2 * CONTROL_HZ
_KEPT_TOLERANCE = 0.15
"""The mean error, in metres, that a strict success allows the joints that are not adapted."""
_LEAST_JUMP = 0.05
"""Metres by which the pelvis, both ankles and both toes are above their standing heights, all at once."""
_LEGS = ("left_leg", "right_leg")


class Composition(NamedTuple):
    """Clips are found by patterns for their captions, the best first."""

    kept: tuple[str, ...]
    adapted: tuple[str, ...]
    parts: tuple[str, ...]
    """Of several, the one whose tip goes highest in the clip is adapted."""


COMPOSITIONS = {
    "jump-and-kick": Composition(
        (r"^jump up and down", r"^jump", r"\bjump"), (r"^front kick", r"^kick", r"\bkick"), _LEGS
    ),
    "walk-and-circle": Composition(
        (r"^walk$", r"^walk"), (r"arm circles|(circl|rotat)\w* arms|windmill", r"swing\w* arms", r"\barms\b"), ("arms",)
    ),
    "aim-and-sneak": Composition(
        (r"^sneak(ing)?$", r"sneak|stealth|creep"), (r"\baim", r"shoot\w* a gun", r"\bgun\b|rifle|arrow"), ("arms",)
    ),
}


class Pairing(NamedTuple):
    """The two clips that a library has for a composition, and the part that is adapted."""

    name: str
    kept: Clip
    adapted: Clip
    part: str


def _nearest(clips: Sequence[Clip], patterns: Sequence[str]) -> Clip | None:
    """Of those that fit the best pattern that any does, the nearest in length to an episode."""
    for pattern in patterns:
        if found := [clip for clip in clips if re.search(pattern, (clip.caption or Path(clip.name).name).lower())]:
            return min(found, key=lambda clip: abs(len(clip.qpos) - _SECONDS * CONTROL_HZ))
    return None


def find_pairings(body: Body, library: Sequence[Clip]) -> list[Pairing]:
    """Those compositions for which the library has both clips, in either split."""
    clips = [clip for clip in library if clip.kind == "upright" and len(clip.qpos) > _SHORTEST]
    pairings = []
    for name, composition in COMPOSITIONS.items():
        if (kept := _nearest(clips, composition.kept)) and (adapted := _nearest(clips, composition.adapted)):
            tips = body.indices(*(body.parts[part][-1] for part in composition.parts))
            highest = int(body.kinematics(adapted.qpos)[0][:, tips, 2].max(0).argmax())
            pairings.append(Pairing(name, kept, adapted, composition.parts[highest]))
    return pairings


def _jumps_and_kicks(body: Body, rollout: Rollout, source: Array, side: int) -> Score:
    """The kick is the source's highest, and the jump must come within a second of it."""
    ankles = body.indices(*body.joint_sets["feet"])
    peak = BLEND_FRAMES + int(body.kinematics(source[BLEND_FRAMES:])[0][:, ankles[side], 2].argmax())
    miss = miss_of_peak(body, rollout, peak, source[peak], side)
    nearby = slice(max(0, peak - CONTROL_HZ), peak + CONTROL_HZ + 1)
    heights = rollout.positions[nearby, :, 2] - body.kinematics(body.standing)[0][:, 2]
    jump = heights[:, [0, *body.indices(*body.soles)]].min(1).max()
    return Score(miss <= NEAR_PEAK and jump >= _LEAST_JUMP, {"peak_error_cm": 100 * miss, "jump_cm": 100 * jump})


def compose(evaluator: Evaluator, pairing: Pairing, count: int) -> Result:
    body = evaluator.body
    seconds = min(_SECONDS, (len(pairing.kept.qpos) - 1) // CONTROL_HZ)
    frames = seconds * CONTROL_HZ
    adapted = links_of(body, chosen(body, [pairing.part]))
    kept = np.logical_not(adapted)

    def episode(rng: Rng) -> Episode:
        clip = excerpt(pairing.kept.qpos, frames, rng)
        source = excerpt(pairing.adapted.qpos, frames, rng)
        adapt = AdaptCommand.of_clip(body, 0, frames, [pairing.part], source)
        (qpos,), (qvel,) = clip_starts(body, [clip])

        def score(rollout: Rollout) -> Score:
            parts = score_parts(adapt.errors(rollout.positions, rollout.facings))
            error = norm(rollout.positions - body.kinematics(clip[: frames + 1])[0])[:, kept].mean()
            figures = {**parts.figures, "kept_error_mm": 1000 * error}
            strict = parts.strict and error <= _KEPT_TOLERANCE
            if pairing.part not in _LEGS:
                return Score(parts.success, figures, strict)
            both = _jumps_and_kicks(body, rollout, source[:frames], _LEGS.index(pairing.part))
            return Score(parts.success and both.success, {**figures, **both.figures}, strict)

        return Episode(seconds, [TrackCommand.of(body, clip, body.mask_of("full")), adapt], score, qpos, qvel)

    episodes = [episode(rng) for rng in seeded(count)]
    rollouts = list(evaluator.rollouts(episodes))
    entropies = {
        "adapted_entropy": visitation(body, rollouts, [pairing.adapted], adapted, BLEND_FRAMES),
        "kept_entropy": visitation(body, rollouts, [pairing.kept], kept, BLEND_FRAMES),
    }
    return summarise(score_episodes(episodes, rollouts)).adding(entropies)
