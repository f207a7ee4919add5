"""A body as data: its MJCF, joint roles, parts, mirror map and gains."""

from maskmime.body.humanoid import humanoid
from maskmime.body.model import CONTROL_HZ, PHYSICS_HZ, Body

__all__ = ["CONTROL_HZ", "PHYSICS_HZ", "Body", "humanoid"]
