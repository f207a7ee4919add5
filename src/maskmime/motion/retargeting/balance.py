"""Keeps a standing figure over its feet. Marker sets often put the ankles a hand's width from where they were."""

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import Array, dot, norm, rotate, unit
from maskmime.motion.signals import smooth

_GRAVITY = 9.81
_BEHIND, _AHEAD, _ASIDE = 0.0, 0.085, 0.025
"""Where weight rests on a foot, in metres from its ankle."""
_MOST = 0.15
_FRAMES = 7
"""Only what lasts longer than this is an error; the rest is the push of a step."""


def balancing_shift(
    body: Body, positions: Array, rotations: Array, ankles: Array, forwards: Array, contacts: Array
) -> Array:
    """The slow shift of the body [T, 2] that keeps its zero-moment point on its feet.

    `ankles` and `forwards` are [2, T, 3], and `contacts` is [2, T].
    """
    centre = np.average(positions + rotate(rotations, body.mass_centres), 1, body.masses)
    acceleration = np.gradient(np.gradient(smooth(centre, 2), axis=0), axis=0) * CONTROL_HZ**2
    load = np.maximum(_GRAVITY + acceleration[:, 2:], 0.3 * _GRAVITY)
    pressure = centre[:, :2] - centre[:, 2:] * acceleration[:, :2] / load

    forward = unit(forwards[..., :2])
    left = forward[..., ::-1] * [-1, 1]
    offset = pressure - ankles[..., :2]
    along, across = dot(offset, forward).clip(_BEHIND, _AHEAD), dot(offset, left).clip(-_ASIDE, _ASIDE)
    first, second = ankles[..., :2] + along[..., None] * forward + across[..., None] * left
    # The nearest point between the two feet, as far as each of them bears weight.
    bearing = contacts / (contacts.max(0) + 1e-9)
    share = dot(pressure - first, second - first) / (dot(second - first, second - first) + 1e-9)
    excess = pressure - first - share.clip(1 - bearing[0], bearing[1])[:, None] * (second - first)

    # Someone far off their feet, or low, is leaning or sitting on something.
    weights = (contacts.max(0) * smoothstep(norm(excess), 0.3, 0.2) * smoothstep(positions[:, 0, 2], 0.65, 0.8))[
        :, None
    ]
    # Accelerations cannot be trusted at a clip's ends.
    frames = np.arange(len(weights))[:, None]
    weights *= smoothstep(np.minimum(frames, frames[::-1]) + 1, min(3, len(frames) / 8), min(8, len(frames) / 4))
    shift = (
        -1.11 * smooth(excess * weights, _FRAMES, level_ends=True) / (smooth(weights, _FRAMES, level_ends=True) + 0.06)
    )
    return np.asarray(shift * np.minimum(1, _MOST / (norm(shift) + 1e-9))[:, None])
