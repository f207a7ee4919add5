"""What the generator learns from: the clearest captured moments of each behaviour, closed into cycles of features."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.generator import ARM_BEHAVIOURS, BODY_BEHAVIOURS
from maskmime.geometry.rotations import Array, about_axis, heading, norm
from maskmime.learn.features.state import as_tensor
from maskmime.learn.models.flow import TRAVEL, Coordinates
from maskmime.learn.utils import distributed
from maskmime.motion.captions.arm_rules import WINDOW, shows
from maskmime.motion.captions.moments import RULES, LocalMotion, gesture_moments, manner_of, pace_moments
from maskmime.motion.captions.vocabulary import GESTURES, MANNERS, PACES
from maskmime.motion.captions.wordings import swap_sides
from maskmime.motion.clip import Clip
from maskmime.motion.editing import from_standing
from maskmime.motion.timing import interpolate

Cycles = dict[str, list[Array]]
"""By behaviour, motions [T, F] whose last frame leads to their first."""

HELD = tuple(name for name in ARM_BEHAVIOURS if name not in ("wave", "punch"))
"""The behaviours that are one pose."""
_AIMED = {"punch": 0.0, "point": 0.0, "hold out": -np.pi / 2}
"""The bearing to which the right arm's furthest reach is turned."""
_ON_THE_BODY = ("drink", "hand on hip", "cross arms")
"""These keep their pose against the chest; the others keep their direction in space."""
_HAND_SPEED = 3.4
_MOST_SLOWING = 1.4
"""m/s. A faster cycle is slowed, by up to this factor."""
_MANNER_FRAMES = 90
_CANDIDATES = 10
_UNMIRRORED = (
    *(manner.name for manner in MANNERS if manner.lopsided),
    *(pace.name for pace in PACES if pace.turn and pace.name == swap_sides(pace.name)),
)
_MERIT_SPREAD = 0.7
"""A gesture of the whole body is used if it comes this near the best."""


def features_of(coordinates: Coordinates, qpos: Array) -> Array:
    return coordinates.encode(as_tensor(qpos)).numpy()


def poses_of(coordinates: Coordinates, features: Array) -> Array:
    return coordinates.decode(as_tensor(features), as_tensor(coordinates.body.standing).repeat(2, 1)).numpy()


def _ends(features: Array, share: float) -> tuple[float, int, int]:
    """Of the stretches with at least that share of the frames, the one whose ends are most alike, after their gap."""
    state = np.concatenate([features[:, TRAVEL:], 4 * np.gradient(features[:, TRAVEL:], axis=0)], 1)
    frames = np.arange(len(features))
    gaps = np.where(frames - frames[:, None] >= share * frames[-1], norm(state[:, None] - state), np.inf)
    return float(gaps.min()), *divmod(int(gaps.argmin()), len(frames))


def closed(features: Array, share: float, blur: float = 1) -> Array:
    """A cycle with at least that share of the frames. The gap between its ends is spread over it."""
    _, first, last = _ends(features, share)
    spread = np.linspace(-0.5, 0.5, last - first, endpoint=False)[:, None] * (features[last] - features[first])
    return np.asarray(gaussian_filter1d(features[first:last] - spread, blur, 0, mode="wrap"))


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
    if name in HELD:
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
    """Stretches of a manner or a pace, with their merit: for a pace, the plainer the posture the better."""
    if (index := manner_of(clip)) is not None:
        for start in range(0, len(clip.qpos) - _MANNER_FRAMES, _MANNER_FRAMES // 2):
            qpos = clip.qpos[start : start + _MANNER_FRAMES]
            figure = LocalMotion(body, qpos[::15])
            speeds = np.diff(figure.place) * np.exp(-1j * figure.facing.mean()) * CONTROL_HZ / 15
            misfit = np.abs(speeds / MANNERS[index].speed - 1).mean() + abs(figure.facing[-1] - figure.facing[0])
            if misfit < 1:
                yield MANNERS[index].name, -misfit, qpos
        return
    at_ease = body.kinematics(body.standing)[0]
    upper = body.indices("head", "left_hand", "right_hand")
    for moment in pace_moments(body, clip):
        if moment.name in BODY_BEHAVIOURS:
            qpos = clip.qpos[moment.start : moment.end + 1]
            gait_cost = norm(LocalMotion(body, qpos[::4]).joints.mean(0) - at_ease)[upper].sum()
            yield moment.name, moment.merit - gait_cost, qpos


def _moments(body: Body, clips: Sequence[Clip], most: int) -> dict[str, list[tuple[float, Array]]]:
    """Of all ranks, by behaviour, the best first. Of two that are each other's mirror image, one holds both.

    Each rank gives the `most` best of a behaviour of the whole body.
    """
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
    own = [
        (qpos, (name, float(merit)))
        for name, moments in found.items()
        for merit, qpos in sorted(moments, key=lambda moment: -moment[0])[: None if name in ARM_BEHAVIOURS else most]
    ]
    best = defaultdict(list)
    for qpos, (name, merit) in sorted(distributed.pooled(own), key=lambda moment: -moment[1][1]):
        best[name].append((merit, qpos))
    return best


def _body_cycles(coordinates: Coordinates, name: str, moments: list[tuple[float, Array]], most: int) -> list[Array]:
    action = next((gesture.action for gesture in GESTURES if gesture.name == name), None)
    if action and not RULES[action].sustained:
        best = [qpos for merit, qpos in moments[:most] if merit > moments[0][0] - _MERIT_SPREAD]
        motions = [from_standing(coordinates.body, qpos, (len(qpos) - 40) // 3) for qpos in best]
        return [closed(features_of(coordinates, qpos), 1) for qpos in motions]
    pace = next((pace for pace in PACES if pace.name == name), PACES[0])
    speed = next((manner.speed for manner in MANNERS if manner.name == name), pace.forward)
    wanted = coordinates.scale[:TRAVEL].numpy() * (speed, pace.leftward, pace.turn)
    ranked = []
    for merit, qpos in moments[: _CANDIDATES * most]:
        features = features_of(coordinates, qpos)
        cycle = closed(features, 0.45)
        misfit = wanted - cycle[:, :TRAVEL].mean(0)
        if abs(misfit[0]) < 0.1 + 0.4 * abs(wanted[0]):
            # Left in, a slight turn or drift would be repeated for ever.
            cycle[:, :TRAVEL] += misfit * [not speed, not pace.leftward, 1]
            # A stretch that holds no whole stride has a wide gap, beside how much it moves.
            ranked.append((_ends(features, 0.45)[0] / (norm(cycle.std(0)) + 1e-3) - merit, cycle))
    return [cycle for _, cycle in sorted(ranked, key=lambda pair: pair[0])[:most]]


def find_cycles(coordinates: Coordinates, clips: Sequence[Clip], of_arms: int, of_body: int) -> Cycles:
    """Up to so many for each behaviour that the clips show, and their mirror images."""
    cycles: Cycles = defaultdict(list)
    for name, moments in _moments(coordinates.body, clips, _CANDIDATES * of_body).items():
        if name in ARM_BEHAVIOURS:
            own = [cycle for _, qpos in moments if (cycle := _arm_cycle(coordinates, name, qpos)) is not None][:of_arms]
        else:
            own = _body_cycles(coordinates, name, moments, of_body)
        for cycle in own:
            cycles[name].append(cycle)
            if name not in _UNMIRRORED:
                poses = poses_of(coordinates, np.concatenate([cycle[-1:], cycle]))
                cycles[swap_sides(name)].append(features_of(coordinates, coordinates.body.mirrored(poses)))
    return dict(cycles)
