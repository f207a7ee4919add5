"""Keeps a character that follows a clip on its feet: a route for the pelvis when the clip gives only the feet, and
fewer joints to follow while it stumbles."""

import numpy as np

from maskmime.body import CONTROL_HZ, Body
from maskmime.control.spec import PLANAR
from maskmime.control.trajectory import RootState
from maskmime.geometry.rotations import Array, norm, quat_to_matrix

_SWAY = np.exp(-np.abs(np.arange(-40, 41)) / 7)
"""An inverted pendulum's mass is over the mean of its past and future supports, weighted so by the frames between."""
_AHEAD_OF_ANKLE = 0.025
_CAPTURE = 0.3
"""Seconds for which an error in the pelvis's velocity is taken to last."""


def feet_alone(body: Body, mask: Array) -> bool:
    """Whether a mask [3, B] gives both ankles whole, and nothing above the legs."""
    legs = body.indices(*body.parts["legs"])
    return bool(mask[:, body.indices(*body.joint_sets["feet"])].all() and mask[:, legs].sum() == mask.sum())


def _swayed(values: Array, *, trending: bool) -> Array:
    side = len(_SWAY) // 2
    padded = np.pad(values, side, "reflect", reflect_type="odd") if trending else np.pad(values, side)
    return np.convolve(padded, _SWAY / _SWAY.sum(), "valid")


def route_over_feet(ankles: Array, forwards: Array) -> Array:
    """The pelvis's x, y and heading [T, 3], from the ankles' positions and forward axes [T, 2, 3]."""
    speeds = norm(np.diff(ankles, axis=0, append=ankles[-1:])) * CONTROL_HZ
    # The lower and slower foot bears the weight.
    bearing = 1 / (1 + np.exp(np.clip(np.diff(10 * ankles[..., 2] + speeds)[:, 0], -20, 20)))
    places, pointing = ankles[..., :2] @ [1, 1j], forwards[..., :2] @ [1, 1j]
    supports = places + _AHEAD_OF_ANKLE * pointing
    middle = places.mean(1)
    support = supports[:, 0] + bearing * (supports[:, 1] - supports[:, 0])
    pelvis = _swayed(middle, trending=True) + _swayed(support - middle, trending=False)
    return np.column_stack([pelvis.real, pelvis.imag, np.angle(_swayed(pointing.sum(1), trending=False))])


class Balance:
    """The aids for one placed clip, given its mask [3, B], positions [T, B, 3] and rotations [T, B, 4]."""

    def __init__(self, body: Body, mask: Array, positions: Array, quats: Array) -> None:
        ankles = body.indices(*body.joint_sets["feet"])
        headset = body.mask_of("vr")
        self.route = None
        if feet_alone(body, mask):
            self.route = route_over_feet(positions[:, ankles], quat_to_matrix(quats[:, ankles])[..., 0])
        self.mask = mask
        self.pelvis = positions[:, 0]
        self.stumbling = False
        self.limits = body.capabilities.stumble_limits
        binding = mask[PLANAR, [0, *ankles]].all() and mask[PLANAR, headset[PLANAR]].all()
        self.loosened = mask & headset if binding else None

    def shown(self, frame: int, actual: RootState) -> Array:
        """The mask for this frame. During a stumble it is a headset's, which leaves the character its own footwork."""
        if self.loosened is None:
            return self.mask
        (x, y, _), (next_x, next_y, _) = self.pelvis[frame : frame + 2].tolist()
        velocity = complex(next_x - x, next_y - y) * CONTROL_HZ
        miss = complex(x, y) - actual.position + _CAPTURE * (velocity - actual.velocity)
        begins, ends = self.limits
        self.stumbling = abs(miss) > (ends if self.stumbling else begins)
        return self.loosened if self.stumbling else self.mask

    def root(self, frame: int, shift: complex) -> RootState | None:
        if self.route is None:
            return None
        x, y, facing = self.route[frame].tolist()
        return RootState(complex(x, y) + shift, 0j, facing)
