"""What the generator learns from: the clearest captured moments of each behaviour, closed into cycles of features."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.generator import ARM_BEHAVIOURS, BODY_BEHAVIOURS
from maskmime.evaluation.gestures import WINDOW, shows
from maskmime.geometry.rotations import Array, about_axis, heading, norm
from maskmime.learn.generator import TRAVEL, Coordinates
from maskmime.learn.state import as_tensor
from maskmime.motion.captions.moments import RULES, Figure, gesture_moments, manner_of, pace_moments
from maskmime.motion.captions.vocabulary import GESTURES, MANNERS, PACES
from maskmime.motion.captions.wordings import swap_sides
from maskmime.motion.clip import Clip
from maskmime.motion.editing import from_standing
from maskmime.motion.timing import interpolate

Cycles = dict[str, list[Array]]
"""By behaviour, motions [T, F] whose last frame leads to their first."""

_AIMED = {"punch": 0.0, "point": 0.0, "hold out": -np.pi / 2}
"""The bearing to which the right arm's furthest reach is turned."""
_ON_THE_BODY = ("drink", "hand on hip", "cross arms")
"""These keep their pose against the chest; the others keep their direction in space."""
_HAND_SPEED, _MOST_SLOWING = 3.4, 1.4
"""m/s. A faster cycle is slowed, by up to this factor."""
_MANNER_FRAMES = 75
_MERIT_SPREAD = 0.7
"""A gesture of the whole body is used if it comes this near the best."""


def features_of(coordinates: Coordinates, qpos: Array) -> Array:
    return coordinates.encode(as_tensor(qpos)).numpy()


def poses_of(coordinates: Coordinates, features: Array) -> Array:
    return coordinates.decode(as_tensor(features), as_tensor(coordinates.body.standing).repeat(2, 1)).numpy()


def closed(features: Array, share: float, blur: float = 1) -> Array:
    """The stretch, of at least that share of the frames, whose ends are most alike, with their gap spread over it."""
    state = np.concatenate([features[:, TRAVEL:], 4 * np.gradient(features[:, TRAVEL:], axis=0)], 1)
    frames = np.arange(len(features))
    gaps = np.where(frames - frames[:, None] >= share * frames[-1], norm(state[:, None] - state), np.inf)
    first, last = np.unravel_index(gaps.argmin(), gaps.shape)
    cycle = features[first:last] - np.linspace(-0.5, 0.5, last - first + 1)[:-1, None] * (
        features[last] - features[first]
    )
    return np.asarray(gaussian_filter1d(cycle, blur, 0, mode="wrap"))


def _on_a_standing_body(body: Body, name: str, qpos: Array) -> Array:
    """The arms alone, on a body that stands at ease."""
    arms = body.quat_address[body.indices(*body.parts["arms"])]
    calm = np.tile(body.standing, (len(qpos), 1))
    calm[:, arms] = qpos[:, arms]
    if name in _ON_THE_BODY:
        return calm
    positions, captured = body.kinematics(qpos)
    limb = body.indices(*body.parts["right_arm"][1:])
    facing = heading(captured[:, 0])
    if name in _AIMED:
        reach = (positions[:, limb[-1], :2] - positions[:, limb[0], :2]) @ [1, 1j]
        facing = np.full(len(qpos), np.angle(reach[len(reach) // 2]) - _AIMED[name])
    rotations = body.kinematics(calm)[1]
    rotations[:, limb] = about_axis(2, -facing)[:, None] @ captured[:, limb]
    return body.qpos_from(calm[:, :3], rotations)


def _arm_cycle(coordinates: Coordinates, name: str, qpos: Array) -> Array | None:
    """Both arms doing what the right does, if that still shows the behaviour."""
    body = coordinates.body
    qpos = _on_a_standing_body(body, name, qpos)
    left = coordinates.arms[: len(coordinates.arms) // 2].numpy()
    if name != "cross arms":
        links = body.quat_address[body.indices(*body.parts["left_arm"])]
        qpos[:, links] = body.mirrored(qpos)[:, links]
    cycle = closed(features_of(coordinates, qpos), 0.9 if name == "punch" else 0.4)
    if name not in ("wave", "punch"):
        # A pose that is held keeps a little of its sway, or a short cycle would twitch.
        cycle = cycle.mean(0) + 0.3 * (cycle - cycle.mean(0))
    hand = body.kinematics(poses_of(coordinates, cycle))[0][:, body.index("right_hand")]
    frames = round(len(cycle) * max(1, norm(np.diff(hand, axis=0)).max() * CONTROL_HZ / _HAND_SPEED))
    if frames > _MOST_SLOWING * len(cycle):
        return None
    cycle = interpolate(np.concatenate([cycle, cycle[:1]]), np.arange(frames) * len(cycle) / frames)
    if name == "punch":
        cycle[:, left] = np.roll(cycle[:, left], frames // 2, 0)
    looped = poses_of(coordinates, np.resize(cycle, (2 * WINDOW, cycle.shape[1])))
    return cycle if shows(body, name, looped, ["arms"], settling=0) else None


def _gaits(body: Body, clip: Clip) -> Iterator[tuple[str, float, Array]]:
    """Stretches of a manner or a pace, with their merit: for a pace, the plainer the carriage the better."""
    if (index := manner_of(clip)) is not None:
        for start in range(0, len(clip.qpos) - _MANNER_FRAMES, _MANNER_FRAMES // 2):
            qpos = clip.qpos[start : start + _MANNER_FRAMES]
            figure = Figure(body, qpos[::15])
            speeds = np.diff(figure.place) * np.exp(-1j * figure.facing.mean()) * CONTROL_HZ / 15
            misfit = np.abs(speeds / MANNERS[index].speed - 1).mean() + abs(figure.facing[-1] - figure.facing[0])
            if misfit < 1:
                yield MANNERS[index].name, -misfit, qpos
        return
    at_ease, upper = body.kinematics(body.standing)[0], body.indices("head", "left_hand", "right_hand")
    for moment in pace_moments(body, clip):
        if moment.name in BODY_BEHAVIOURS:
            qpos = clip.qpos[moment.start : moment.end + 1]
            oddness = norm(Figure(body, qpos[::4]).joints.mean(0) - at_ease)[upper].sum()
            yield moment.name, moment.merit - oddness, qpos


def _moments(body: Body, clips: Sequence[Clip]) -> dict[str, list[tuple[float, Array]]]:
    """By behaviour, the best first. Of two that are each other's mirror image, one holds both."""
    names = {gesture.action: gesture.name for gesture in GESTURES if not gesture.mirrored}
    names |= {action: name for name, actions in ARM_BEHAVIOURS.items() for action in actions}
    found = defaultdict(list)
    for clip in clips:
        for moment in gesture_moments(body, clip):
            qpos = clip.qpos[moment.start : moment.end + 1]
            found[names[moment.name]].append((moment.merit, body.mirrored(qpos) if moment.mirrored else qpos))
        for name, merit, qpos in _gaits(body, clip):
            found[min(name, swap_sides(name))].append(
                (merit, qpos if name <= swap_sides(name) else body.mirrored(qpos))
            )
    return {name: sorted(moments, key=lambda moment: -moment[0]) for name, moments in found.items()}


def _body_cycles(coordinates: Coordinates, name: str, moments: list[tuple[float, Array]]) -> Iterator[Array]:
    action = next((gesture.action for gesture in GESTURES if gesture.name == name), None)
    for merit, qpos in moments:
        if action and merit < moments[0][0] - _MERIT_SPREAD:
            return
        if action and not RULES[action].sustained:
            yield closed(features_of(coordinates, from_standing(coordinates.body, qpos, (len(qpos) - 40) // 3)), 1)
            continue
        cycle = closed(features_of(coordinates, qpos), 0.4)
        # Left in, a slight turn or drift would be repeated for ever.
        pace = next((pace for pace in PACES if pace.name == name), PACES[0])
        travel, wanted = cycle[:, :TRAVEL], coordinates.scale[:TRAVEL].numpy() * pace[1:4]
        travel += (wanted - travel.mean(0)) * [bool(action), not pace.leftward, 1]
        yield cycle


def find_cycles(coordinates: Coordinates, clips: Sequence[Clip], most: int) -> Cycles:
    """Up to `most` for each behaviour that the clips show, and their mirror images."""
    cycles: Cycles = defaultdict(list)
    for name, moments in _moments(coordinates.body, clips).items():
        if name in ARM_BEHAVIOURS:
            own = [cycle for _, qpos in moments if (cycle := _arm_cycle(coordinates, name, qpos)) is not None][:most]
        else:
            own = list(_body_cycles(coordinates, name, moments[:most]))
        for cycle in own:
            cycles[name].append(cycle)
            if not any(manner.lopsided and manner.name == name for manner in MANNERS):
                poses = poses_of(coordinates, np.concatenate([cycle[-1:], cycle]))
                cycles[swap_sides(name)].append(features_of(coordinates, coordinates.body.mirrored(poses)))
    return dict(cycles)
