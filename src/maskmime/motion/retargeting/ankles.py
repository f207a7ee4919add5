"""Mends feet that a capture has turned over or backwards, as happens when a solver swaps a foot's markers."""

import numpy as np
from scipy.ndimage import minimum_filter1d

from maskmime.body import Body
from maskmime.geometry.easing import smoothstep
from maskmime.geometry.rotations import (
    Array,
    cross,
    inverse,
    matrix_to_quat,
    norm,
    rotvec_to_matrix,
    unit,
    wrap_angle,
)
from maskmime.motion.legs import leg_links
from maskmime.motion.signals import smooth

_TWIST = (1.3, 0.9)
"""Radians of roll about the foot's own length at which it is not believed at all, and at which it is wholly."""
_SWING = (2.0, 1.5)
"""The same, of the angle between the foot and where it points at rest."""


def mend_ankles(body: Body, rotations: Array) -> Array:
    """The links' world rotations [T, B, 3, 3], with each foot eased to rest wherever no ankle could turn as it does."""
    rotations = rotations.copy()
    for _, knee, ankle, toes in leg_links(body):
        along = unit(body.offsets[toes])
        local = inverse(rotations[:, knee]) @ rotations[:, ankle]
        quats = matrix_to_quat(local)
        twist = wrap_angle(2 * np.arctan2(quats[:, 1:] @ along, quats[:, 0]))
        pointing = local @ along
        normal = cross(np.broadcast_to(along, pointing.shape), pointing)
        swing = np.arctan2(norm(normal), pointing @ along)
        swing_trust = minimum_filter1d(smoothstep(swing, *_SWING), 3)
        trust = minimum_filter1d(smoothstep(np.abs(twist), *_TWIST), 3) * swing_trust
        if (trust == 1).all():
            continue
        angles = np.column_stack([unit(normal) * (swing * swing_trust)[:, None], twist * trust])
        doubt = smooth(1 - minimum_filter1d(trust, 5), 1, level_ends=True)[:, None]
        angles += doubt * (smooth(angles, 1.5, level_ends=True) - angles)
        mended = rotations[:, knee] @ rotvec_to_matrix(angles[:, :3]) @ rotvec_to_matrix(angles[:, 3:] * along)
        rotations[:, toes] = mended @ inverse(rotations[:, ankle]) @ rotations[:, toes]
        rotations[:, ankle] = mended
    return rotations
