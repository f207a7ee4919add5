"""What a click in the picture lands on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maskmime.geometry.rotations import Array, norm
from maskmime.studio.selection import Selected
from maskmime.studio.session import Session
from maskmime.studio.staging import solids

_REACH = np.linspace(0, 60, 3001)
"""The distances at which a ray is tried."""
_NEAR_JOINT = 0.16


class Hit(NamedTuple):
    """Where a ray first meets something."""

    point: Array
    target: Selected | None
    """None is the ground."""


def pick(session: Session, origin: Sequence[float], direction: Sequence[float]) -> Hit | None:
    """At the playhead. The chosen character is seen through, so that the ground behind it can be clicked."""
    simulation = session.simulation
    points = np.array(origin, float) + _REACH[:, None] * np.array(direction, float)
    inside: dict[Selected | None, Array] = {None: points[:, 2] <= simulation.world.terrain.under(points)}
    for name, joints in zip(session.document.names, session.body.kinematics(session.poses())[0], strict=True):
        if name != session.who:
            inside[Selected("character", name)] = norm(points[:, None] - joints).min(1) < _NEAR_JOINT
    for name, parts in solids(simulation, simulation.frames[session.playhead].qpos).items():
        inside[Selected("object", name)] = np.min([part.distance(points) for part in parts], 0) < 0
    firsts = {target: int(rows.argmax()) for target, rows in inside.items() if rows.any() and not rows[0]}
    if not firsts:
        return None
    target = min(firsts, key=firsts.__getitem__)
    return Hit(points[firsts[target]], target)
