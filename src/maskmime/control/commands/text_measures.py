"""How closely a take kept to a clause's speed, turn, distance and count."""

import cmath
import math

import numpy as np

from maskmime.body import CONTROL_HZ
from maskmime.control.commands.acting import Acting
from maskmime.control.commands.measuring import TOLERANCES, Measure, SimulatedMotion, runs
from maskmime.control.text.quantities import Quantities
from maskmime.control.text.reading import Reading
from maskmime.control.text.repetition import rises
from maskmime.control.text.travel import Travel
from maskmime.geometry.frames import to_heading_frame
from maskmime.geometry.rotations import Array, norm
from maskmime.motion.captions.vocabulary import Gesture

_SETTLING = 3 * CONTROL_HZ // 2
"""Frames that are left unmeasured, for getting up to speed."""
_SHORTEST = CONTROL_HZ // 2
"""The fewest frames in which a pace can be judged."""
_PACE_TOLERANCE = 0.25
"""Where a sentence gives no number, its speed and its turn may be off by this share."""
_METRES, _DEGREES = 0.25, 15.0
"""The tolerances of a distance and an angle that it gives."""
_SWINGING, _PLANTED = 0.8, 0.2
"""A foot's speeds in m/s."""


def travel_measures(travel: Travel, numbers: Quantities, led: Array, motion: SimulatedMotion) -> list[Measure]:
    """`led` holds the frames in which the clause said where to go."""
    frames = max(runs(led), key=len)
    if len(frames) < _SHORTEST and not numbers.given:
        return []
    measures = _turn(travel, numbers, frames, motion) if travel.turn or numbers.degrees else []
    if travel.metres:
        measures += _distance(travel, numbers, frames, motion)
    if travel.velocity and (numbers.speed or not travel.metres):
        last = len(frames) if travel.seconds is None else round(travel.seconds * CONTROL_HZ) - _SETTLING
        measures += _speed(travel, numbers, frames[_SETTLING : max(0, last)], motion)
    return measures


def _speed(travel: Travel, numbers: Quantities, frames: Array, motion: SimulatedMotion) -> list[Measure]:
    if len(frames) < _SHORTEST:
        return []
    steps = motion.places[frames + 1] - motion.places[frames]
    speeds = (steps * np.exp(-1j * (motion.facings[frames] + cmath.phase(travel.velocity)))).real * CONTROL_HZ
    speed = numbers.speed or min(abs(travel.velocity), motion.body.capabilities.top_speed)
    tolerance = max(TOLERANCES["m/s"], _PACE_TOLERANCE * speed * (not numbers.speed))
    mean = Measure("speed", abs(speeds.mean() - speed), "m/s", tolerance)
    if mean.met:
        return [mean, *(check for check in motion.final_speed(frames, speeds, speed) if not check.met)]
    why = motion.obstacle(frames) or f"it went at {speeds.mean():.1f} m/s"
    return [mean._replace(detail=f"{str(travel)!r} was not done: {why}")]


def _turn(travel: Travel, numbers: Quantities, frames: Array, motion: SimulatedMotion) -> list[Measure]:
    radians = travel.radians or abs(travel.turn) * min(len(frames) / CONTROL_HZ, travel.seconds or math.inf)
    wanted = math.degrees(travel.bearing + math.copysign(radians, travel.turn))
    facings = np.unwrap(motion.facings[frames[0] : frames[-1] + 2])
    turned = math.degrees(facings[-1] - facings[0])
    exact = (numbers.degrees or numbers.repeats) and not travel.velocity
    tolerance = _DEGREES if exact else max(TOLERANCES["degrees"], _PACE_TOLERANCE * abs(wanted) * (not numbers.degrees))
    why = f"{str(travel)!r} was not done: it turned {turned:.0f} degrees of {wanted:.0f}"
    return [
        Measure("turn", abs(turned - wanted), "degrees", tolerance, "" if abs(turned - wanted) <= tolerance else why)
    ]


def _distance(travel: Travel, numbers: Quantities, frames: Array, motion: SimulatedMotion) -> list[Measure]:
    places = motion.places[frames[0] : frames[-1] + 2]
    gone = float(
        np.abs(np.diff(np.append(places[::_SHORTEST], places[-1]))).sum()
        if travel.turn
        else abs(places[-1] - places[0])
    )
    wanted = travel.metres or 0
    why = motion.obstacle(frames) or f"it went {gone:.1f} m of {wanted:.1f}"
    measures = [Measure("distance", abs(gone - wanted), "m", _METRES + 0.03 * wanted, why)]
    # Sideways, the controller shuffles, so only the distance says anything.
    if numbers.steps and travel.velocity.real:
        ankles = motion.positions[frames[0] : frames[-1] + 2, motion.body.indices(*motion.body.joint_sets["feet"]), :2]
        swings = sum(len(rises(speeds, _PLANTED, _SWINGING)) for speeds in norm(np.diff(ankles, axis=0)).T * CONTROL_HZ)
        # One more brings the feet together.
        steps = swings - (swings > numbers.steps)
        measures.append(Measure("steps", abs(steps - numbers.steps), "times", numbers.steps / 4, f"it took {steps}"))
    return [measure._replace(detail="") if measure.met else measure for measure in measures]


def _gesture_count(gesture: Gesture, joints: Array, motion: SimulatedMotion) -> int:
    body = motion.body
    side = "left" if gesture.mirrored else "right"
    offsets = dict(
        zip(body.names, (joints - body.kinematics(body.standing)[0]).swapaxes(0, 1) / body.scale, strict=True)
    )
    signal, low, high = {
        "jump": (offsets["pelvis"][:, 2], 0.03, 0.11),
        "squat": (-offsets["pelvis"][:, 2], 0.12, 0.25),
        "bow": (-offsets["head"][:, 2], 0.08, 0.16),
        "pick": (-offsets["head"][:, 2], 0.15, 0.4),
        "kick": (offsets[f"{side}_ankle"][:, 2], 0.12, 0.3),
        "punch": (offsets[f"{side}_hand"][:, 0], 0.38, 0.48),
    }.get(gesture.action, (norm(offsets[f"{side}_hand"]) + norm(offsets[f"{side}_elbow"]), 0.25, 0.33))
    return len(rises(signal, low, high))


def count_measure(reading: Reading, acting: Acting | None, frames: Array, motion: SimulatedMotion) -> list[Measure]:
    """Of an act or a gesture, where repetitions of it can be told apart."""
    positions = motion.positions[frames]
    joints = to_heading_frame(positions, positions[:, 0, :2], motion.facings[frames])
    joints[..., 2] -= motion.world.terrain.under(positions[:, 0])[:, None]
    if acting and motion.body.capabilities.text:
        done = acting.repetitions(joints)
    elif reading.gesture and reading.gesture.action != "dance":
        done = _gesture_count(reading.gesture, joints, motion)
    else:
        return []
    off = abs(done - (reading.repeats or 0))
    return [Measure("count", off, "times", 0, f"it was done {done} times of {reading.repeats}" * bool(off))]
