"""Protocols on limbs that are adapted to clips: arms during any way of moving, and one leg's kick in mid-stride."""

import math
from collections.abc import Sequence
from itertools import cycle, product

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.commands import AdaptCommand, Command, SitCommand, SteerCommand
from maskmime.control.parts import pose_offsets
from maskmime.errors import InputError
from maskmime.evaluation.episodes import Episode, Rng, Rollout, seeded, walking_speed
from maskmime.evaluation.evaluator import Evaluator
from maskmime.evaluation.part_adaptation import excerpt, score_parts
from maskmime.evaluation.results import Result, Score
from maskmime.geometry.rotations import Array, norm
from maskmime.motion.clip import Clip
from maskmime.world import World
from maskmime.world.seats import SIZES, USUAL_HEIGHT, Seat

_START, _END = 4 * CONTROL_HZ, 9 * CONTROL_HZ
_KICK_HEIGHT = 0.35
"""Metres by which a kicking or lifted ankle is above the other."""
_BEFORE_PEAK, _AFTER_PEAK = 27, 21
NEAR_PEAK = 0.15
_PEAK_SLACK = 5


def on_the_move(evaluator: Evaluator, clips: Sequence[Clip], count: int) -> Result:
    """The arms, or the arms and the torso, for 5 s of a walk, a run, a strafe or sitting. They must be within 5 cm."""
    body = evaluator.body
    chair = Seat("chair", 1 + 20j, math.pi, USUAL_HEIGHT, 0, *SIZES["chair"])
    world = World(seats=(chair,))
    by_the_chair = body.placed(body.standing, np.eye(3), np.array([0, 20, 0]))

    def episode(activity: str, parts: tuple[str, ...], rng: Rng) -> Episode:
        activities: dict[str, Command] = {
            "walking": SteerCommand(0, _END, 0, walking_speed(body, rng)),
            "running": SteerCommand(0, _END, 0, rng.uniform(2.2, 3.4)),
            "strafing": SteerCommand(0, _END, rng.choice([-1, 1]) * math.pi / 2, rng.uniform(0.5, 1.2), 0),
            "sitting": SitCommand(0, _END, chair, False),
        }
        source = excerpt(clips[int(rng.integers(len(clips)))].qpos, _END - _START, rng)
        adapt = AdaptCommand.of_clip(body, _START, _END, parts, source)

        def score(rollout: Rollout) -> Score:
            tracked = score_parts(adapt.errors(rollout.positions, rollout.facings))
            return Score(bool(tracked.strict), tracked.figures)

        start = by_the_chair if activity == "sitting" else None
        name = f"{activity} {'+'.join(parts)}"
        return Episode(_END // CONTROL_HZ, [activities[activity], adapt], score, start, world=world, name=name)

    cases = product(("walking", "running", "strafing", "sitting"), (("arms",), ("arms", "torso")))
    return evaluator.run([episode(*case, rng) for case, rng in zip(cycle(cases), seeded(count))])


def find_kicks(body: Body, clips: Sequence[Clip]) -> list[tuple[int, Array]]:
    """Each kick or knee lift from one planted foot: its side, and the frames round its peak."""
    found = []
    for clip in clips:
        ankles = body.kinematics(clip.qpos)[0][:, body.indices(*body.joint_sets["feet"])] / body.scale
        for side, peak in product(range(2), range(_BEFORE_PEAK, len(ankles) - _AFTER_PEAK)):
            lifted, planted = ankles[peak - 8 : peak + 9, side], ankles[peak - 4 : peak + 5, 1 - side]
            peaks = lifted[8, 2] - planted[4, 2] > _KICK_HEIGHT and lifted[:, 2].argmax() == 8
            if peaks and norm(np.ptp(planted, axis=0)) < 0.1 and planted[4, 2] < 0.2:
                found.append((side, clip.qpos[peak - _BEFORE_PEAK : peak + _AFTER_PEAK + 1]))
    return found


def miss_of_peak(body: Body, rollout: Rollout, frame: int, peak: Array, side: int) -> float:
    """How near, about this frame, an ankle comes to the place beside the pelvis that it has in the pose `peak`."""
    frames = (frame + np.arange(-_PEAK_SLACK, _PEAK_SLACK + 1)).clip(0, len(rollout.qpos) - 1)
    offsets = pose_offsets(body, rollout.positions[frames], rollout.facings[frames], np.tile(peak, (len(frames), 1)))
    return float(norm(offsets[:, body.indices(*body.joint_sets["feet"])[side]]).min())


def kicks(evaluator: Evaluator, clips: Sequence[Clip], count: int) -> Result:
    """Begun at any point of a walk's stride. The ankle must come within 15 cm of its peak's place about the pelvis."""
    body = evaluator.body
    if not (found := find_kicks(body, clips)):
        raise InputError("the clips have no kick or knee lift to adapt a leg to")

    def episode(rng: Rng) -> Episode:
        side, source = found[rng.integers(len(found))]
        start = 2 * CONTROL_HZ + int(rng.integers(40))
        walk = SteerCommand(0, 8 * CONTROL_HZ, 0, walking_speed(body, rng))
        adapt = AdaptCommand.of_clip(body, start, start + len(source) - 1, [("left_leg", "right_leg")[side]], source)

        def score(rollout: Rollout) -> Score:
            miss = miss_of_peak(body, rollout, start + _BEFORE_PEAK, source[_BEFORE_PEAK], side)
            return Score(miss <= NEAR_PEAK, {"peak_error_cm": 100 * miss, "fell_%": 100 * rollout.down.any()})

        return Episode(8, [walk, adapt], score)

    return evaluator.run([episode(rng) for rng in seeded(count)])
