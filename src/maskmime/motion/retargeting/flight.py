"""Makes a motion agree with gravity: what bears weight is on the floor, and what does not falls freely."""

import numpy as np
from scipy import sparse
from scipy.ndimage import find_objects, label
from scipy.sparse.linalg import spsolve

from maskmime.body import CONTROL_HZ
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, norm
from maskmime.motion.retargeting.surface import Surface
from maskmime.motion.signals import smooth

_GRAVITY = 9.81 / CONTROL_HZ**2
"""In metres a frame, each frame."""
_TOUCHING = 0.03
_FLIGHT_FRAMES = (7, 36)
"""A shorter flight is a running step, which is near enough as it is. A longer one hangs from something."""
_MOST_RISE = 0.45
"""Metres. A flight that would have to be higher by more is in slow motion, and is left as it is."""
_HIGHEST_SUPPORT = 0.45
"""Metres above the floor at which a hand or a foot that bears weight may have been captured."""
_BALLISTIC_WEIGHT, _SMOOTH_WEIGHT, _STAY_WEIGHT, _FLOOR_WEIGHT = 300.0, 12.0, 1e-3, 10.0
"""Beside a weight of one for resting on the floor."""
_ROUNDS = 4


def gravity_shift(surface: Surface, centres: Array, mass_centre: Array) -> Array:
    """How to move the whole body [T, 3], given its spheres' centres [T, K, 3] and its centre of mass [T, 3]."""
    frames = np.arange(len(centres))
    gaps = np.where(surface.bears, centres[..., 2] - surface.radii, np.inf)
    lowest = gaps.argmin(1)
    gap = gaps[frames, lowest]

    # The floor pushes whenever the centre of mass is not in free fall, and it can push only on what is still.
    load = 1 + np.gradient(np.gradient(smooth(mass_centre[:, 2], 1))) / _GRAVITY
    speed = norm(np.gradient(centres, axis=0))[frames, lowest] * CONTROL_HZ
    resting = (gap < _TOUCHING) | ((load > 0.55) & (speed < 1.3) & (gap < _HIGHEST_SUPPORT))
    flights = label(~resting)[0]
    lengths = np.bincount(flights)[flights]
    flying = ~resting & (lengths >= _FLIGHT_FRAMES[0]) & (lengths <= _FLIGHT_FRAMES[1])
    for flight in find_objects(label(flying)[0]):
        # A parabola is this much higher than the chord across it.
        rise = _GRAVITY * (len(frames[flight]) + 1) ** 2 / 8
        heights = mass_centre[flight][:, 2]
        flying[flight] = rise - (heights.max() - (heights[0] + heights[-1]) / 2) < _MOST_RISE
    # The feet are planted already.
    rest_shift = (
        -gap * resting * np.where(surface.is_sole[lowest], smoothstep(np.abs(gap), _TOUCHING, 2 * _TOUCHING), 1)
    )
    if not (flying.any() or rest_shift.any()):
        return np.zeros_like(mass_centre)

    second = sparse.diags_array([1.0, -2, 1], offsets=[0, 1, 2], shape=(len(frames) - 2, len(frames)))
    ballistic = _BALLISTIC_WEIGHT * flying[1:-1]
    stiffness = second.T @ sparse.diags_array(ballistic + _SMOOTH_WEIGHT) @ second
    pull = second.T @ (ballistic[:, None] * ([0, 0, -_GRAVITY] - second @ mass_centre))
    weights = _STAY_WEIGHT + resting + 0.1 * (~resting & ~flying)
    shift = np.zeros_like(mass_centre)
    shift[:, :2] = spsolve((stiffness + sparse.diags_array(weights)).tocsc(), pull[:, :2])
    sunk = np.zeros(len(frames), bool)
    for _ in range(_ROUNDS):
        system = stiffness + sparse.diags_array(weights + _FLOOR_WEIGHT * sunk)
        shift[:, 2] = spsolve(system.tocsc(), pull[:, 2] + weights * rest_shift - _FLOOR_WEIGHT * sunk * gap)
        sunk |= ~resting & (gap + shift[:, 2] < 0)
    return shift
